// Draws one of `steps.frames` on log axes, as the slider chooses.
const [stage, slider, play, caption] = ["stage", "step", "play", "caption"].map(id => document.getElementById(id));
const sides = steps.dots.flat().filter(side => side > 0);
const [low, high] = [Math.log2(Math.min(...sides)) - 0.4, Math.log2(Math.max(...sides)) + 0.4];
const along = side => 450 * Math.min(1, Math.max(0, (Math.log2(side) - low) / (high - low)));
const place = ([width, height]) => ({cx: 60 + along(width), cy: 455 - along(height)});
const colour = index => `hsl(${(20 + 137.5 * index) % 360} 65% 45%)`;

function add(name, attributes, text = "") {
  const element = stage.appendChild(document.createElementNS(stage.namespaceURI, name));
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
}

function draw() {
  const frame = steps.frames[slider.value];
  const label = {"font-size": 13, "text-anchor": "middle", fill: "#56606e"};
  stage.replaceChildren();
  for (let power = Math.ceil(low); power <= high; power++) {
    const {cx, cy} = place([2 ** power, 2 ** power]);
    add("path", {d: `M${cx} 5V455M60 ${cy}H510`, stroke: "#e6e8eb"});
    add("text", {...label, x: cx, y: 472}, 2 ** power);
    add("text", {...label, x: 40, y: cy + 4}, 2 ** power);
  }
  add("text", {...label, x: 285, y: 494}, "width in input pixels");
  add("text", {...label, transform: "translate(13 230) rotate(-90)"}, "height in input pixels");
  steps.dots.forEach((dot, index) => add("circle", {...place(dot), r: 3, opacity: 0.45, fill: colour(frame.owners[index])}));
  frame.centres.forEach((centre, index) =>
    add("circle", {...place(centre), class: "centre", r: 8, fill: colour(index), stroke: "#1c2430", "stroke-width": 2}));
  caption.textContent = frame.caption;
}

let timer;
function stop() {
  timer = clearInterval(timer);
  play.textContent = "Play";
}
slider.addEventListener("input", () => { stop(); draw(); });
play.addEventListener("click", () => {
  if (timer) return stop();
  if (slider.value === slider.max) slider.value = 0;
  play.textContent = "Pause";
  draw();
  timer = setInterval(() => {
    slider.stepUp();
    draw();
    if (slider.value === slider.max) stop();
  }, 600);
});
draw();
