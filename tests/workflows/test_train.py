import csv
import logging
import shutil
import signal
import subprocess
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

import anchorkit
from anchorkit import AnchorkitError, Detector, evaluate, load_model, read_dataset
from anchorkit.data.demo import write_demo_dataset
from anchorkit.duration import parse_duration
from anchorkit.media.images import fit, read_image
from anchorkit.training.losses.yolo import YoloLoss
from anchorkit.workflows import train as workflow
from tests.helpers import need, run_onnx, small_detector, write, yolo_folder

FILES = [
    "checkpoint.safetensors",
    "metrics.csv",
    "model.cfg",
    "model.names",
    "model.onnx",
    "model.weights",
    "report.html",
]


@pytest.fixture
def train(shapes, small_cfg, tmp_path):
    def run(data=shapes, out="run", **options):
        return anchorkit.train(
            data, tmp_path / out, **{"model": small_cfg, "epochs": 1, "device": "cpu", **options}
        )

    return run


def listing(folder):
    return sorted(path.name for path in folder.iterdir())


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def signal_once(number):
    """A `progress` function that sends a signal after the first step, so that the second is the last."""
    pending = [number]
    return lambda now: pending and signal.raise_signal(pending.pop())


def test_a_run_learns_and_its_folder_is_the_model(trained, shapes):
    assert listing(trained.folder) == FILES
    assert trained.epochs == 120
    assert trained.map50 > 0.4
    for model in (trained, trained.folder / "model.cfg", trained.folder / "model.onnx"):
        assert evaluate(model, shapes).map == pytest.approx(trained.map, abs=1e-4)


def test_anchors_are_designed_from_the_training_split_unless_kept(trained, train, shapes):
    designed = anchorkit.design_anchors(read_dataset(shapes, "train"), 2, size="96x64")
    assert load_model(trained).anchors.shapes.tolist() == designed.shapes.tolist()
    assert load_model(train(anchors="keep")).anchors.shapes.tolist() == [[16, 32], [40, 24]]


def test_starting_weights_bring_neither_their_step_nor_their_anchors(trained, train, tmp_path):
    data = bytearray((trained.folder / "model.weights").read_bytes())
    data[12:20] = (32_000_000).to_bytes(8, "little")
    anchors = anchorkit.Anchors([[9, 15], [20, 14]], trained.model.resize)
    run = train(model=trained.folder, weights=write(tmp_path / "old.weights", bytes(data)), anchors=anchors)
    assert (load_model(run).seen, load_model(run).anchors.shapes.tolist()) == (48, [[9, 15], [20, 14]])
    assert run.map50 > 0.2


def test_the_default_model_takes_its_size_from_the_data_unless_given_one(train, shapes, caplog):
    few, options = read_dataset(shapes, "train").sample(2), {"model": "yolov3-mobile", "pretrained": False}
    with caplog.at_level(logging.INFO):
        chosen = train(few, "a", batch=2, **options).model.resize.size
    assert chosen != (416, 416)
    assert f"Chose {chosen}" in caplog.text
    given = train(few, "b", size="96x64", **options).model
    assert given.resize.size == (96, 64)
    assert train(few, "c", anchors=given.anchors, **options).model.resize.size == (96, 64)


def test_the_same_seed_gives_the_same_weights(train):
    first, again, other = (
        train(out=out, seed=seed).folder / "model.weights" for out, seed in zip("abc", (0, 0, 1), strict=True)
    )
    assert first.read_bytes() == again.read_bytes() != other.read_bytes()


def test_the_schedule_is_fitted_to_the_time(train, monkeypatch):
    clock, shares = [0.0], []

    def tick(now):
        clock[0] += 10
        shares.append(now.done)

    monkeypatch.setattr("anchorkit.training.detection.monotonic", lambda: clock[0])
    monkeypatch.setattr(time, "monotonic", lambda: clock[0] + 1e-9 * len(shares) + next(nudges))
    monkeypatch.setattr(workflow, "monotonic", lambda: clock[0])
    nudges = iter((np.arange(1, 1e5) * 1e-9).tolist())
    train(epochs=None, time="2m", progress=tick)
    assert shares == pytest.approx([min(1, 10 * step / 116) for step in range(13)], abs=1e-3)


def test_validation_leaves_out_a_shared_image_but_is_refused_if_most_are(train, shapes, tmp_path, caplog):
    data = shutil.copytree(shapes, tmp_path / "data")
    shutil.copy(data / "images/train/0007.jpg", data / "images/val/0003.jpg")
    assert train(data, "one").metrics.images == 11
    assert "1 of the 12 images in 'val' are also trained on" in caplog.text
    for number in range(12):
        shutil.copy(data / f"images/train/{number:04}.jpg", data / "images/val")
    run = train(data, "all")
    assert (run.map50, run.map) == (None, None)
    assert "was not validated" in (run.folder / "report.html").read_text()


def test_the_test_split_is_not_touched_unasked_and_changes_no_weight(train, shapes, tmp_path):
    data = shutil.copytree(shapes, tmp_path / "data")
    write(data / "data.yaml", (shapes / "data.yaml").read_text().replace("val:", "test:"))
    unasked, asked = train(data, "a"), train(data, "b", val_split="test")
    assert (unasked.metrics, asked.metrics.images) == (None, 12)
    assert (unasked.folder / "model.weights").read_bytes() == (asked.folder / "model.weights").read_bytes()


def test_ctrl_c_leaves_a_whole_run(train, shapes):
    handler = signal.getsignal(signal.SIGINT)
    run = train(epochs=999, progress=lambda now: now.epoch == 1 and signal.raise_signal(signal.SIGINT))
    assert run.interrupted
    assert run.epochs < 2
    assert listing(run.folder) == FILES
    assert len(Detector(run)(shapes / "images/val/0000.jpg", threshold=0))
    assert signal.getsignal(signal.SIGINT) is handler


def test_a_diverging_run_stops_and_keeps_its_last_good_weights(train, tmp_path, monkeypatch):
    loss = YoloLoss.__call__
    monkeypatch.setattr(YoloLoss, "__call__", lambda *given: (loss(*given)[0] / (given[-1] <= 24), 1))
    with pytest.raises(AnchorkitError, match="diverged at step 4"):
        train()
    assert load_model(tmp_path / "run").seen == 24


def test_an_error_in_a_progress_function_is_not_taken_for_divergence(train, tmp_path):
    with pytest.raises(ZeroDivisionError):
        train(progress=lambda now: 1 / 0)
    assert load_model(tmp_path / "run").seen > 0


def test_an_earlier_run_is_replaced_only_when_told(train, tmp_path):
    notes = write(tmp_path / "run" / "notes.txt", "mine")
    with pytest.raises(AnchorkitError, match="not empty"):
        train()
    train(overwrite=True)
    assert listing(train(overwrite=True).folder) == sorted([*FILES, notes.name])


def test_a_second_run_cannot_write_to_the_same_folder(train, tmp_path):
    refusals = []

    def rival(_):
        refusals.append(ThreadPoolExecutor(1).submit(train, overwrite=True, seed=1).exception())

    run = train(progress=rival)
    assert {error.message for error in refusals} == {"another anchorkit command is writing here"}
    assert contents(run.folder)["model.weights"] == contents(train(out="alone").folder)["model.weights"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_overwriting_keeps_the_old_model_until_the_new_one_is_finished(train, number):
    folder = train().folder
    old = {name: content for name, content in contents(folder).items() if name in FILES[2:]}
    options = {"seed": 1, "epochs": 2}
    for start in ({"overwrite": True}, {"resume": True}):
        stopped = train(**options, **start, progress=signal_once(number))
        assert (stopped.interrupted, stopped.folder) == (True, folder / "unfinished")
        assert old.items() <= contents(folder).items()
    assert load_model(stopped).seen == 32
    assert (load_model(train(**options, resume=True)).seen, listing(folder)) == (96, FILES)


def test_a_run_cannot_replace_the_model_that_it_starts_from(train):
    before = contents(folder := train().folder)
    with pytest.raises(AnchorkitError, match="would replace an input"):
        train(model=folder, overwrite=True)
    assert contents(folder) == before


def test_resuming_a_finished_run_changes_nothing(train):
    first = train()
    write(first.folder / "model.names", "renamed\nby\nme\n")
    before = contents(first.folder)
    again = train(resume=True)
    assert (contents(first.folder), again.epochs) == (before, first.epochs)
    assert again.map50 == pytest.approx(first.map50, abs=1e-4)


def test_a_finished_run_whose_model_is_lost_gets_it_back_from_the_checkpoint(train):
    before = contents(folder := train().folder)
    (folder / "model.weights").unlink()
    assert contents(train(resume=True).folder)["model.weights"] == before["model.weights"]


def test_a_checkpoint_with_one_wrong_bit_is_refused(train):
    stopped = train(progress=signal_once(signal.SIGINT))
    content = bytearray(contents(stopped.folder)["checkpoint.safetensors"])
    content[len(content) // 2] ^= 1
    write(stopped.folder / "checkpoint.safetensors", bytes(content))
    with pytest.raises(AnchorkitError, match="not a whole checkpoint"):
        train(resume=True)


def test_many_images_without_labels_need_a_choice_that_the_report_counts(train, tmp_path):
    data = yolo_folder(tmp_path / "data", {"a": "0 .5 .5 .4 .4", "b": "", "c": None, "d": None})
    with pytest.raises(AnchorkitError, match="2 of the 4 images have no label file"):
        train(data)
    for choice, images, fate in (("skip", 2, "left out"), ("background", 4, "learnt as background")):
        run = train(data, choice, unlabelled=choice, batch=1, anchors="keep")
        assert run.model.seen == images
        assert f"2 images, {fate}" in (run.folder / "report.html").read_text()
        assert train(data, choice, resume=True).epochs == 1


def test_steps_get_half_the_time_however_long_loading_takes(train, monkeypatch, caplog):
    clock, shares = [1000.0], []

    def tick(now):
        clock[0] += 10
        shares.append(now.done)

    nudges = iter((np.arange(1, 1e5) * 1e-9).tolist())
    monkeypatch.setattr(time, "monotonic", lambda: clock[0] + next(nudges))
    monkeypatch.setattr(workflow, "monotonic", lambda: 0)
    train(epochs=None, time="2m", progress=tick)
    assert shares == pytest.approx([step / 6 for step in range(7)], abs=1e-3)
    assert "will outlast its --time" in caplog.text
    assert "--time allowed only 7 steps" in caplog.text


@pytest.mark.parametrize("kind", ["region", "yolo"])
def test_greyscale_letterboxed_training(train, tmp_path, kind):
    cfg = write(tmp_path / "grey.cfg", small_detector(kind, channels=1, options="random=1"))
    model = load_model(train(model=cfg, resize="letterbox", flip=False))
    assert (model.resize.mode, model.network.flip, model.network.classes) == ("letterbox", False, 3)


def assert_same_boxes(run, photo, corners, scores):
    """Another reader's A×4 corners and A×classes scores, beside ours before NMS."""
    ours = Detector(run, threshold=0.1, iou=1, clip=False)(fit(read_image(photo), run.model.resize))
    slots, class_ids = np.nonzero(scores > 0.1)
    order = np.argsort(-scores[slots, class_ids])
    assert 0 < len(ours) == len(order)
    assert np.sort(corners[slots], axis=0) == pytest.approx(np.sort(ours.xyxy, axis=0), abs=0.05)
    assert scores[slots, class_ids][order] == pytest.approx(ours.scores, abs=1e-3)


def corners_of(rows, size):
    return np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2]) * np.tile(size, 2)


def test_a_trained_model_gives_the_same_boxes_in_both_opencvs(trained, shapes, opencv4):
    photo, folder = shapes / "images/val/0000.jpg", trained.folder
    images = fit(read_image(photo), trained.model.resize).transpose(2, 0, 1)[None].astype(np.float32) / 255
    (rows,) = opencv4(folder / "model.cfg", folder / "model.weights", images)
    assert_same_boxes(trained, photo, corners_of(rows, trained.model.resize.size), rows[:, 5:])
    net = cv2.dnn.readNetFromONNX(str(folder / "model.onnx"))
    net.setInput(images)
    assert_same_boxes(trained, photo, *(output[0] for output in net.forward(["boxes", "scores"])))


def test_yolov2_fits_eight_images_and_loads_in_darknet(train, darknet, tmp_path):
    need(shutil.which("darknet"), "Debian's darknet")
    write_demo_dataset(tmp_path / "eight", train=8, val=0)
    data = read_dataset(tmp_path / "eight")
    run = train(data, model="yolov2", size="128x96", epochs=80, augment=False)
    fitted = evaluate(run, data).map50
    print(f"AP50 on the eight images: {fitted:.3f}")
    assert fitted > 0.9

    photo = data.images[0].path
    images = fit(read_image(photo), run.model.resize).transpose(2, 0, 1)[None].astype(np.float32) / 255
    (ours,) = run_onnx(run.model, images)
    assert np.abs(darknet(run.folder / "model.cfg", images) - ours.ravel()).max() < 1e-3 * np.abs(ours).max()
    rows = darknet(run.folder / "model.cfg", images, boxes=True).reshape(-1, 7)
    assert_same_boxes(run, photo, corners_of(rows, (128, 96)), rows[:, 4:])
    settings = write(tmp_path / "obj.data", f"classes=3\nnames={run.folder / 'model.names'}\n")
    command = [
        "darknet",
        "detector",
        "test",
        settings,
        run.folder / "model.cfg",
        run.folder / "model.weights",
        photo,
    ]
    done = subprocess.run(
        [*command, "-thresh", ".1", "-out", tmp_path / "drawn"],
        cwd="/usr/share/darknet",
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0
    assert any(f"{name}: " in done.stdout for name in data.names)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("kind", ["region", "yolo"])
def test_cuda_learns(train, tmp_path, kind):
    cfg = write(tmp_path / "a.cfg", small_detector(kind, width=96))
    assert train(model=cfg, device="cuda", epochs=120, learning_rate=0.01).map50 > 0.2


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("10M", 600), ("1h30m", 5400), ("1.5 minutes", 90), (7, 7)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["10", "0m", "-1m", "soon", "", "5ms", float("nan")])
def test_bad_durations(text):
    with pytest.raises(AnchorkitError, match="not a length of time"):
        parse_duration(text)


def test_given_anchors_bring_their_letterbox_to_the_default_model(train, shapes):
    few = read_dataset(shapes, "train").sample(2)
    resize = anchorkit.Resize((96, 64), "letterbox")
    anchors = anchorkit.Anchors([[40, 40], [20, 20], [9, 9]], resize, ((0,), (1,), (2,)))
    assert train(few, model="yolov3-mobile", pretrained=False, anchors=anchors).model.resize == resize


@pytest.mark.parametrize(("options", "flips"), [({"augment": False}, True), ({"flip": False}, False)])
def test_only_no_flip_stops_later_runs_mirroring(train, options, flips):
    assert load_model(train(**options)).network.flip == flips


@pytest.mark.parametrize("kind", ["yolo", "region"])
def test_a_batch_may_be_one_image_with_no_box(train, tmp_path, kind):
    data = yolo_folder(tmp_path / "data", {"a": "0 .5 .5 .4 .4", "b": ""})
    run = train(data, model=write(tmp_path / "a.cfg", small_detector(kind)), batch=1, augment=False)
    with (run.folder / "metrics.csv").open() as file:
        rows = [
            {key: float(row[key]) for key in row if key.endswith("_loss")} for row in csv.DictReader(file)
        ]
    assert np.isfinite([list(row.values()) for row in rows]).all()
    assert sorted(row["class_loss"] > 0 for row in rows) == [False, True]


def test_resuming_accepts_what_the_run_took_by_default(train):
    first = train()
    assert train(resume=True, size="96x64", resize="Stretch", amp=False).epochs == first.epochs
    with pytest.raises(AnchorkitError, match="with size 96x64, not 64x64"):
        train(resume=True, size=64)


def test_the_optimiser_steps_within_four_calls_of_train(train):
    stacks = []
    hook = register_optimizer_step_pre_hook(lambda *_: stacks.append(traceback.extract_stack()))
    try:
        train()
    finally:
        hook.remove()
    package = str(Path(anchorkit.__file__).parent)
    assert [frame.name for frame in stacks[0] if frame.filename.startswith(package)] == [
        "train",
        "fit",
        "step",
    ]
