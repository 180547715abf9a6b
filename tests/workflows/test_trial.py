import shutil
from types import SimpleNamespace

import pytest

import anchorkit
from anchorkit import AnchorkitError
from anchorkit.workflows import trial
from anchorkit.workflows.trial import Trial
from tests.helpers import write


@pytest.fixture
def trainings(monkeypatch):
    """What each training is given. None is run, and each scores the same."""
    calls, metrics = [], SimpleNamespace(classes_ap={"disc": 0.1, "pillar": 0.2, "wedge": 0.6})
    done = SimpleNamespace(interrupted=False, epochs=1, metrics=metrics)
    monkeypatch.setattr(
        trial, "train", lambda data, out, **given: calls.append({"data": data, **given}) or done
    )
    return calls


@pytest.mark.parametrize(
    ("new", "margin", "verdict"),
    [
        ((0.31, 0.42, 0.53), 0.0248, "within noise"),
        ((0.34, 0.45, 0.56), 0.0248, "anchors help"),
        ((0.2, 0.3, 0.4), 0, "anchors hurt"),
    ],
)
def test_a_trials_verdict_by_hand(new, margin, verdict):
    trial = Trial("a", "416x416", 1, "stock", new, (0.3, 0.4, 0.5))
    assert (trial.margin, verdict in trial.verdict) == (pytest.approx(margin, abs=1e-4), True)


def test_the_same_anchors_tie_in_a_trial(cli, shapes, trained):
    found = cli(
        "anchors",
        shapes,
        "--cfg",
        trained.folder,
        "--trial",
        "--trial-time",
        "1s",
        "--trial-pairs",
        2,
        "--json",
    ).json
    assert (found["trial"]["new"], "within noise" in found["trial"]["verdict"]) == (
        found["trial"]["old"],
        True,
    )


@pytest.mark.parametrize("name", ["a.yaml", "A.YML"])
def test_a_yamls_anchors_stay_with_their_heads(shapes, tmp_path, trainings, name):
    cfg, data = (
        write(tmp_path / name, "anchors: [[10,300], [40,40], [99,99]]"),
        anchorkit.read_dataset(shapes),
    )
    anchorkit.trial_anchors(anchorkit.study_anchors(data, cfg=cfg), data, cfg=cfg)
    old = trainings[-1]["anchors"]
    assert [old.shapes[list(mask)].tolist() for mask in old.masks] == [[[99, 99]], [[40, 40]], [[10, 300]]]


@pytest.mark.parametrize(
    ("classes", "class_ids", "ap"),
    [(None, {0, 1, 2}, 0.3), ("pillar", {1}, 0.2), ("pillar,wedge", {1, 2}, 0.4)],
)
def test_only_the_chosen_classes_are_learnt_and_scored(shapes, trainings, classes, class_ids, ap):
    data = anchorkit.read_dataset(shapes)
    tried = anchorkit.trial_anchors(anchorkit.study_anchors(data, classes=classes), data)
    assert (set(trainings[-1]["data"].class_ids.tolist()), tried.new) == (class_ids, pytest.approx([ap] * 3))


def test_validation_must_have_a_chosen_class(shapes, tmp_path, trainings):
    for path in (shutil.copytree(shapes, tmp_path / "data") / "labels/val").iterdir():
        write(path, "0 .5 .5 .2 .2")
    data = anchorkit.read_dataset(tmp_path / "data")
    with pytest.raises(AnchorkitError, match="with boxes of its classes"):
        anchorkit.trial_anchors(anchorkit.study_anchors(data, classes="wedge"), data)
    assert not trainings


def test_skip_bad_covers_the_validation_split(cli, shapes, small_cfg, tmp_path):
    data = shutil.copytree(shapes, tmp_path / "data")
    write(data / "labels/val/0000.txt", "0 .5 .5 wide .2")
    command = (
        "anchors",
        data,
        "--cfg",
        small_cfg,
        "--trial",
        "--trial-time",
        "1s",
        "--trial-pairs",
        2,
        "--json",
    )
    assert "0000.txt" in cli(*command).err
    assert len(cli(*command, "--skip-bad").json["trial"]["new"]) == 2


@pytest.mark.parametrize(
    ("target", "model"),
    [("yolov2", "yolov2-mobile"), ("yolov5", "yolov3-mobile"), ("yolov3-tiny", "yolov3-tiny")],
)
def test_a_target_is_tried_on_the_built_in_model_with_its_heads(shapes, trainings, target, model):
    data = anchorkit.read_dataset(shapes)
    assert anchorkit.trial_anchors(anchorkit.study_anchors(data, target=target), data).model == model
