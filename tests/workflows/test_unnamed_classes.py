"""Classes without names are told from classes named by digits, in every file that holds a model."""

from dataclasses import replace

import pytest

from anchorkit import AnchorkitError, Detector, read_dataset, train
from anchorkit.data.names import are_numbered, class_numbers
from anchorkit.evaluation.classes import match_classes
from anchorkit.runs import RunFolder
from anchorkit.training.checkpoint import find_checkpoint
from tests.helpers import picture, write, yolo_folder

LABELS = dict.fromkeys("ab", "0 .3 .5 .2 .4\n1 .7 .5 .3 .6")


@pytest.mark.parametrize("listed", ["", "0\n1"])
def test_a_run_and_its_export_remember_whether_classes_had_names(tmp_path, small_cfg, listed):
    data = read_dataset(yolo_folder(tmp_path / "data", LABELS, names=listed))
    run = train(data, tmp_path / "run", model=small_cfg, epochs=1, device="cpu")
    pets = replace(data, names=("cat", "dog"))
    saved = [Detector(path).names for path in (run.folder, run.folder / "model.onnx")]
    for names in (*saved, find_checkpoint(RunFolder(run.folder)).config.names):
        assert names == ("0", "1")
        assert are_numbered(names) == (not listed)
        assert match_classes(names, pets).tolist() == [0, 1]


def test_labels_named_by_digits_match_by_name_and_unnamed_ones_by_position(tmp_path):
    digits = read_dataset(yolo_folder(tmp_path / "digits", LABELS, names="0\n1"))
    assert match_classes(["1", "plate", "0"], digits).tolist() == [1, -1, 0]
    unnamed = read_dataset(yolo_folder(tmp_path / "unnamed", LABELS, names=""))
    assert match_classes(["cat", "dog"], unnamed).tolist() == [0, 1]
    picture(tmp_path / "keras/a.jpg")
    assert are_numbered(read_dataset(write(tmp_path / "keras/train.txt", "a.jpg 1,1,9,9,1")).names)


def test_a_stored_model_whose_names_are_only_their_positions_matches_by_position(tmp_path, caplog):
    data = read_dataset(yolo_folder(tmp_path, {"a": "1 .5 .5 .2 .2"}))
    assert match_classes(("0", "1"), data).tolist() == [0, 1]
    assert "matched by position" in caplog.text
    with pytest.raises(AnchorkitError, match="the model lacks"):
        match_classes(("1", "0"), data)


@pytest.mark.parametrize(("classes", "positions"), [([0], [0]), ("0", [2]), ("PLATE,1", [0, 1]), ("2", [2])])
def test_an_integer_is_a_position_and_text_is_first_a_name(classes, positions):
    assert class_numbers(("plate", "1", "0"), classes) == positions
