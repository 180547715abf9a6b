"""`detector train`, and the usual tutorial."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from anchorkit import Network, convert, read_dataset
from anchorkit.network.cfg import section
from anchorkit.training.darknet.pictures import Pictures
from anchorkit.training.darknet.schedule import Schedule
from anchorkit.training.darknet.trainer import CfgTrainer
from anchorkit.training.data.batches import Targets
from tests.helpers import cfg_text, random_model, small_detector, write


@pytest.mark.parametrize(
    ("options", "rates"),
    [
        ({"burn_in": 10}, {5: 1 / 16, 10: 1}),
        ({"policy": "steps", "steps": "-1,50,80", "scales": ".1,10,.5"}, {1: 0.1, 49: 0.1, 50: 1, 80: 0.5}),
        ({"policy": "poly", "power": 2}, {50: 0.25, 100: 0}),
        ({"policy": "step", "step": 10, "scale": 0.5}, {9: 1, 25: 0.25}),
        ({"policy": "exp", "gamma": 0.5}, {3: 0.125}),
        ({"policy": "sigmoid", "gamma": np.log(3), "step": 10}, {10: 0.5, 11: 0.25}),
        ({"policy": "sgdr", "sgdr_cycle": 10, "learning_rate_min": 0}, {5: 0.5, 10: 0, 20: 0.5}),
    ],
)
def test_learning_rates_by_hand(options, rates):
    schedule = Schedule(section("net", batch=2, max_batches=100, learning_rate=1, **options))
    assert {step: schedule.rate(step) for step in rates} == pytest.approx(rates)


def test_two_iterations_by_hand():
    """Black pictures and no targets: only the objectness bias has a gradient, −σ(b) in each of 4 cells."""
    net = "batch=4 subdivisions=2 max_batches=9 learning_rate=.1 momentum=.5 decay=.2"
    model = random_model(
        cfg_text("conv filters=6 activation=linear", "yolo classes=1 anchors=1,1", width=2, height=2, net=net)
    )
    trainer = CfgTrainer(model, Schedule(model.network.sections[0]), torch.device("cpu"))
    nothing = Targets(np.empty((0, 4)), np.empty(0, int), np.empty(0, int))
    bias, kernel, speeds = float(model.weights[0].bias[4]), 1, np.zeros(2)
    for _ in range(2):
        sure = 1 / (1 + np.exp(-bias))
        assert trainer.step([(np.zeros((2, 2, 2, 3), np.uint8), nothing)] * 2) == pytest.approx(4 * sure**2)
        speeds = 0.5 * speeds + (-4 * sure, -0.2 * kernel)
        bias, kernel = (bias, kernel) + 0.1 * speeds
    learnt = trainer.model()
    assert (learnt.seen, learnt.weights[0].bias[4]) == (8, pytest.approx(bias))
    assert learnt.weights[0].kernel == pytest.approx(kernel * model.weights[0].kernel)


@pytest.mark.parametrize("net", ["", "mosaic=1", "letter_box=1 mosaic=1 hue=.1", "flip=0"])
def test_boxes_follow_their_objects(tmp_path, net):

    image = np.zeros((60, 120, 3), np.uint8)
    image[20:40, 20:50] = 255
    Image.fromarray(image).save(write(tmp_path / "a.png", ""))
    write(tmp_path / "a.txt", f"0 {35 / 120} .5 .25 {1 / 3}")
    network = Network.from_cfg(small_detector(options="jitter=.1 resize=1.2", width=96, net=net))
    pixels, targets = Pictures(read_dataset(tmp_path), network, np.random.default_rng(0)).draw(40)
    painted = np.zeros(pixels.shape[:3], bool)
    for image_id, (x0, y0, x1, y1) in zip(targets.image_ids, targets.xyxy.round().astype(int), strict=True):
        painted[image_id, y0:y1, x0:x1] = True
    white = pixels.min(axis=3) > 127
    assert (painted & white).sum() > 0.97 * (painted | white).sum()
    assert (targets.centres[:, 0] > 48).any() == (net != "flip=0")


def test_multi_scale_starts_and_ends_at_the_largest(shapes):
    network = Network.from_cfg(small_detector(options="random=1", width=416, height=416))
    pictures = Pictures(read_dataset(shapes), network, np.random.default_rng(0))
    sizes = [pictures.size.width for left in range(3000, 0, -1) if pictures.choose_size(left)]
    assert (len(sizes), sizes[0], set(sizes[-9:]), set(sizes)) == (300, 608, {608}, set(range(320, 609, 32)))


def test_preparing_pictures_ahead_changes_none(shapes):
    network = Network.from_cfg(
        small_detector(options="random=1", net="batch=4 subdivisions=2 max_batches=12")
    )
    schedule, dataset = Schedule(network.sections[0]), read_dataset(shapes)

    def drawn(ahead):
        iterations = Pictures(dataset, network, np.random.default_rng(0)).iterations(
            12, schedule, ahead=ahead
        )
        return [(size, [pixels.tobytes() for pixels, _ in parts]) for size, parts in iterations]

    assert len(drawn(True)) == 12
    assert drawn(True) == drawn(False)


@pytest.fixture
def project(shapes, tmp_path, monkeypatch):
    convert(shapes, tmp_path / "set", to="darknet")
    monkeypatch.chdir(tmp_path / "set")

    def train(cli, net, *more, kind="yolo"):
        write(Path("a.cfg"), small_detector(kind, classes=3, width=96, net=net))
        return cli("detector", "train", "obj.data", "a.cfg", *more)

    return train


def iterations(done):
    return [
        int(number) for number in re.findall(r"^ (\d+): [\d.]+, [\d.]+ avg loss, [\d.]+ rate", done.out, re.M)
    ]


@pytest.mark.parametrize("kind", ["yolo", "region"])
def test_it_learns(cli, project, kind):
    done = project(
        cli,
        "batch=8 max_batches=400 learning_rate=.01 burn_in=20 policy=steps steps=320 scales=.1",
        "-map",
        kind=kind,
    )
    # Seeds and processors give from 0.4 to 0.6, and a model that has learnt nothing gives about 0.
    assert float(re.findall(r"mean_average_precision .* = (\S+)", done.out)[-1]) > 0.15
    assert {path.name for path in Path("backup").iterdir()} == {
        f"a_{end}.weights" for end in ("last", "best", "final")
    }
    assert Path("chart.png").exists()


def test_resuming_and_starting_again(cli, project):
    assert iterations(project(cli, "batch=2 max_batches=2")) == [1, 2]
    assert iterations(project(cli, "batch=2 max_batches=3", "backup/a_last.weights")) == [3]
    assert iterations(project(cli, "batch=2 max_batches=4", "backup/a_last.weights", "-clear")) == [
        1,
        2,
        3,
        4,
    ]
    done = project(cli, "batch=2 max_batches=2", "backup/a_last.weights")
    assert (iterations(done), "starts at iteration 0" in done.err) == ([1, 2], True)


def test_a_batch_of_one_becomes_a_sound_one(cli, project):
    done = project(cli, "batch=1 max_batches=1")
    assert ("batch=64" in done.err, "64 images" in done.out) == (True, True)


def test_divergence_stops_and_keeps_earlier_weights(cli, project):
    write(Path("backup/a_last.weights"), "earlier")
    done = project(cli, "batch=2 max_batches=50 learning_rate=1e12")
    assert (done.code, "diverged" in done.err, "nan" in done.out) == (2, True, False)
    assert Path("backup/a_last.weights").read_text() == "earlier"


def test_the_tutorial_on_bccd(cli, shared, tmp_path, monkeypatch):
    convert(shared / "bccd", tmp_path / "bccd", to="darknet")
    monkeypatch.chdir(tmp_path / "bccd")
    start = shared / "models" / "yolo-fastest-1.1" / "yolo-fastest-1.1"

    def run(command):
        done = cli(*command.split())
        assert done.code == 0, done.err
        return done.out

    assert "avg IoU = 8" in run("detector calc_anchors obj.data -num_of_clusters 6 -width 160 -height 160")
    text = Path(f"{start}.cfg").read_text().replace("filters=255", "filters=24")
    changes = {
        "anchors": Path("anchors.txt").read_text(), "classes": 3, "width": 160, "height": 160, "batch": 8,
        "subdivisions": 1, "max_batches": 150, "burn_in": 10, "learning_rate": 0.001, "random": 0,
    }  # fmt: skip
    for key, value in changes.items():
        text = re.sub(rf"(?m)^{key} ?=.*", f"{key}={value}", text)
    text = re.sub(r"(?m)^steps=.*", "steps=110,140", text).replace("[yolo]", "[yolo]\nmax_delta=5")
    write(Path("obj.cfg"), text)
    assert cli("partial", f"{start}.cfg", f"{start}.weights", "start.conv.109", 109).code == 0
    run("detector train obj.data obj.cfg start.conv.109 -dont_show -mjpeg_port 8090")
    model = "obj.data obj.cfg backup/obj_final.weights"
    score = float(re.search(r"\(mAP@0.50\) = ([\d.]+)", run(f"detector map {model}"))[1])
    print(f"mAP {score}")
    assert score > 0.15  # seeds and processors give about 0.37
    run(f"detector valid {model}")
    again = cli("eval", "--detections", "results", "obj.data", "--protocol", "voc12", "--json").json
    assert again["map50"] == pytest.approx(score, abs=0.1)
    assert "BC: " in run(f"detector test {model} obj/BloodImage_00000.jpg -ext_output -thresh 0.1")


def test_a_new_run_keeps_a_copy_of_the_weights_that_it_replaces(cli, project):
    project(cli, "batch=2 max_batches=2")
    first = Path("backup/a_final.weights").read_bytes()
    assert project(cli, "batch=2 max_batches=1", "backup/a_final.weights", "-clear").code == 0
    assert Path("backup/a_final.weights.1.bak").read_bytes() == first
    project(cli, "batch=2 max_batches=2", "backup/a_last.weights")
    assert [path.name for path in Path("backup").glob("a_last*.bak")] == ["a_last.weights.1.bak"]


def test_a_resumed_run_must_beat_the_earlier_best(cli, project, monkeypatch):
    scores = iter([0.5, 0.5, 0.4])  # the first run's, the same again, and the resumed run's
    monkeypatch.setattr("anchorkit.darknet.train.measure", lambda *_: (next(scores), ""))
    project(cli, "batch=2 max_batches=1", "-map")
    best = Path("backup/a_best.weights").read_bytes()
    assert project(cli, "batch=2 max_batches=2", "backup/a_last.weights", "-map").code == 0
    assert Path("backup/a_best.weights").read_bytes() == best


def test_a_backup_folder_that_cannot_be_made_is_blamed(cli, project):
    write(
        Path("obj.data"), "backup=obj.names/weights\n" + re.sub("backup.*", "", Path("obj.data").read_text())
    )
    done = project(cli, "batch=2 max_batches=1")
    assert (done.code, "Set `backup`" in done.err, "--out" in done.err) == (2, True, False)


def test_many_images_without_labels_need_a_choice(cli, project):
    for line in Path("train.txt").read_text().splitlines()[8:]:
        Path(line).with_suffix(".txt").unlink()
    assert "40 of the 48 images have no label file" in project(cli, "batch=2 max_batches=1").err
    assert "with 8 images" in project(cli, "batch=2 max_batches=1", "--unlabelled", "skip").err
