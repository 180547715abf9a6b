// Draws `facts`. Every number of a decode was computed by the detector, and is only shown here.
const byId = id => document.getElementById(id);
const [stage, slider, showRemoved, list] = ["stage", "threshold", "removed", "boxes"].map(byId);
const fixed = (value, decimals = 3) => value.toFixed(decimals).replace("-", "−");
const brief = value => String(Number(value.toFixed(2)));
const titleOf = box => `${facts.names[box.class_id]} ${fixed(box.score, 2)}`;
const isRemoved = box => box.winner >= 0;
// The view is a head, and in it either a chosen box or just a cell.
const view = {head: 0, cell: null, box: null};

function add(parent, name, attributes = {}, text = "") {
  const element = parent.appendChild(document.createElementNS(parent.namespaceURI, name));
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return element;
}

function outline(parent, [x0, y0, x1, y1], attributes) {
  return add(parent, "rect", {x: x0, y: y0, width: x1 - x0, height: y1 - y0, ...attributes});
}

function cellBox(head, [column, row]) {
  const [across, down] = head.stride;
  return [column * across, row * down, (column + 1) * across, (row + 1) * down];
}

function centreOf([x0, y0, x1, y1]) {
  return [(x0 + x1) / 2, (y0 + y1) / 2];
}

function overThreshold() {
  return facts.decodes.filter(box => box.score > Number(slider.value) && box.inside);
}

function shownBoxes() {
  return overThreshold().filter(box => showRemoved.checked || !isRemoved(box));
}

function drawGrid() {
  const head = facts.heads[view.head];
  const grid = byId("grid");
  const [width, height] = facts.size;
  grid.replaceChildren();
  head.objectness.forEach((cells, row) => cells.forEach((anchors, column) => {
    const best = Math.max(...anchors);
    if (best >= 0.01) outline(grid, cellBox(head, [column, row]), {class: "heat", fill: "#ff2200", opacity: 0.75 * best});
  }));
  const upright = Array.from({length: head.grid[0] + 1}, (_, column) => `M${column * head.stride[0]} 0V${height}`);
  const level = Array.from({length: head.grid[1] + 1}, (_, row) => `M0 ${row * head.stride[1]}H${width}`);
  for (const [stroke, opacity, thickness] of [["#000", 0.25, 1.8], ["#fff", 0.6, 0.7]]) {
    add(grid, "path", {d: [...upright, ...level].join(""), stroke, opacity, "stroke-width": thickness});
  }
  byId("heads").elements[view.head].checked = true;
}

function drawBoxes() {
  const over = overThreshold();
  const removed = over.filter(isRemoved).length;
  byId("level").textContent = fixed(Number(slider.value), 2);
  byId("counts").textContent =
    `Over the threshold: ${over.length}. Removed by NMS: ${removed}. Detections: ${over.length - removed}.`;
  byId("outlines").replaceChildren();
  list.replaceChildren();
  for (const box of shownBoxes()) {
    const look = isRemoved(box)
      ? {class: "removed", stroke: "#ff6b6b", "stroke-dasharray": "4 3"}
      : {class: "kept", stroke: "#00B4FF", "stroke-width": 2};
    outline(byId("outlines"), box.input_box, look);
    const button = add(list, "button", {type: "button", class: look.class}, titleOf(box));
    button.box = box;
    button.addEventListener("click", () => chooseBox(box));
  }
}

function drawChoice() {
  const head = facts.heads[view.head];
  const layer = byId("chosen");
  const box = view.box;
  layer.replaceChildren();
  for (const button of list.children) button.setAttribute("aria-pressed", button.box === box);
  for (const id of ["heading", "story", "decode", "fate"]) byId(id).replaceChildren();
  if (!view.cell) {
    byId("story").textContent = "Choose a box or a cell.";
    return;
  }
  const cell = cellBox(head, view.cell);
  const [x, y] = centreOf(cell);
  outline(layer, cell, {class: "cell", stroke: "#fff", "stroke-width": 2});
  head.anchors.forEach(([width, height], index) => {
    if (box && index !== box.anchor) return;
    const corners = [x - width / 2, y - height / 2, x + width / 2, y + height / 2];
    outline(layer, corners, {class: "anchor", stroke: "#ffd400", "stroke-width": 2, "stroke-dasharray": "6 4"});
  });
  if (!box) return describeCell(head, view.cell);
  const [cx, cy] = centreOf(box.input_box);
  outline(layer, box.input_box, {class: "box", stroke: "#39ff88", "stroke-width": 3});
  add(layer, "path", {d: `M${cx} ${cy}h0`, stroke: "#39ff88", "stroke-width": 7, "stroke-linecap": "round"});
  describeBox(head, box);
}

function addRow(id, what, formula, working, result) {
  const row = add(byId("decode"), "tr", {id});
  add(row, "td", {}, what);
  add(add(row, "td", {}, formula), "small", {}, working);
  add(row, "td", {}, result);
}

function describeCell(head, [column, row]) {
  byId("heading").textContent = `Column ${column}, row ${row}`;
  byId("story").textContent = "Every cell of this head starts from the same anchors. None of this cell's boxes is shown at this threshold.";
  head.anchors.forEach((shape, index) => addRow(`anchor${index}`, `Anchor ${index + 1}`,
    `${shape.map(brief).join(" × ")} pixels`, "objectness σ(to)", fixed(head.objectness[row][column][index])));
}

function describeBox(head, box) {
  const shape = head.anchors[box.anchor];
  const centre = centreOf(box.input_box);
  // With new_coords the network has applied σ itself, so only its results are known.
  const sigma = (name, index) =>
    (head.new_coords ? "" : `${name} = ${fixed(box.raw[index])}, so `) + `σ(${name}) = ${fixed(box.squashed[index], 4)}`;
  byId("heading").textContent = `The decode of ${titleOf(box)}`;
  byId("story").textContent =
    `The cell in column cx = ${box.cell[0]} and row cy = ${box.cell[1]} started from anchor ${box.anchor + 1} of ${head.anchors.length}, ` +
    `which is pw × ph = ${shape.map(brief).join(" × ")} pixels. σ squeezes a number to between 0 and 1` +
    (head.scale === 1 ? ", so the centre stays in the cell." : `. This head's scale_x_y of ${brief(head.scale)} lets the centre leave the cell.`);
  ["x", "y"].forEach((axis, index) => {
    const widened = head.scale === 1 ? `σ(t${axis})` : `${brief(head.scale)} σ(t${axis}) − ${brief((head.scale - 1) / 2)}`;
    addRow(`b${axis}`, `Centre ${axis}`, `(${widened} + c${axis}) × ${brief(head.stride[index])}`, sigma(`t${axis}`, index), fixed(centre[index], 1));
  });
  [["w", "Width"], ["h", "Height"]].forEach(([axis, what], index) => {
    const side = box.input_box[index + 2] - box.input_box[index];
    const factor = head.new_coords ? `4 σ(t${axis})²` : `exp(t${axis})`;
    const given = head.new_coords ? sigma(`t${axis}`, index + 2) : `t${axis} = ${fixed(box.raw[index + 2])}`;
    addRow(`b${axis}`, what, `p${axis} × ${factor}`, `${given}, so ${brief(shape[index])} × ${fixed(side / shape[index])}`, fixed(side, 1));
  });
  addRow("score", "Score", `σ(to) × the class's ${head.softmax ? "softmax" : "probability"}`,
    `${sigma("to", 4)}; ${facts.names[box.class_id]}: ${fixed(box.probability)}`, fixed(box.score));
  const last = add(byId("decode"), "tr", {id: "corners"});
  add(last, "td", {}, "Box");
  const corners = add(last, "td", {colspan: 2}, box.box.map(side => fixed(side, 2)).join(", "));
  add(corners, "small", {}, "Left, top, right and bottom in the original picture");
  const victims = overThreshold().filter(other => facts.decodes[other.winner] === box).length;
  byId("fate").textContent = isRemoved(box)
    ? `NMS removed it: its IoU with the better ${titleOf(facts.decodes[box.winner])} is ${fixed(box.overlap, 2)}, over the limit of ${facts.iou}.`
    : `NMS kept it, and removed ${victims} worse ${victims === 1 ? "box" : "boxes"} whose IoU with it is over ${facts.iou}.`;
}

function show(head, cell, box) {
  Object.assign(view, {head, cell, box});
  drawGrid();
  drawChoice();
}

function chooseBox(box) {
  show(box.head, box.cell, box);
}

function chooseCell(cell) {
  const within = cell.map((place, axis) => Math.max(0, Math.min(place, facts.heads[view.head].grid[axis] - 1)));
  const own = shownBoxes().find(box => box.head === view.head && String(box.cell) === String(within));
  show(view.head, within, own ?? null);
}

function refresh() {
  drawBoxes();
  const shown = shownBoxes();
  if (view.cell && (!view.box || !shown.length)) chooseCell(view.cell);
  else if (shown.length) chooseBox(shown.includes(view.box) ? view.box : shown[0]);
  else show(view.head, null, null);
}

slider.addEventListener("input", refresh);
showRemoved.addEventListener("change", refresh);
byId("heads").addEventListener("change", ({target}) => show(Number(target.value), null, null));
stage.addEventListener("click", event => {
  const {x, y} = new DOMPoint(event.clientX, event.clientY).matrixTransform(stage.getScreenCTM().inverse());
  chooseCell([x, y].map((place, axis) => Math.floor(place / facts.heads[view.head].stride[axis])));
});
stage.addEventListener("keydown", event => {
  const step = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1]}[event.key];
  if (!step) return;
  event.preventDefault();
  chooseCell(view.cell ? view.cell.map((place, axis) => place + step[axis]) : [0, 0]);
});
refresh();
