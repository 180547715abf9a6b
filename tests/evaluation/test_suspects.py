from dataclasses import replace

import numpy as np
import pytest

from anchorkit import AnchorkitError, Detections, check_labels, convert, evaluate, read_dataset
from anchorkit.evaluation.suspects import rank_suspects
from benchmarks.planted import plant
from benchmarks.suspects import found_among
from tests.helpers import snapshot, voc_folder

CAT = ("cat", 10, 10, 30, 30)
DOG = ("dog", 60, 10, 90, 40)


def ranked(folder, images, crowd=False):
    """Each image is its labels, and its predictions as a name, corners and a score."""
    labels = {f"{number:02}": own for number, (own, _) in enumerate([*images, ([CAT, DOG], None)])}
    truth = read_dataset(voc_folder(folder, labels))
    truth = replace(truth, crowd=truth.crowd | crowd)
    predictions = [*(own for _, own in images), [(*CAT, 0.9), (*DOG, 0.9)]]
    tables = [np.reshape([(name == "dog", *rest) for name, *rest in own], (-1, 6)) for own in predictions]
    return rank_suspects(truth, [Detections(one[:, 1:5], one[:, 0].astype(int), one[:, 5]) for one in tables])


@pytest.mark.parametrize(
    ("labels", "predictions", "expected"),
    [
        ([CAT], [("cat", 11, 10, 30, 31, 0.8)], []),
        ([], [], []),
        ([CAT], [(*CAT, 0.9), (*DOG, 0.9)], [("missing", DOG[1:], "dog has no label")]),
        ([], [(*DOG, 0.9), ("cat", *DOG[1:], 0.6)], [("missing", DOG[1:], "dog has no label")]),
        ([CAT], [("dog", *CAT[1:], 0.9), (*CAT, 0.05)], [("class", CAT[1:], "cat looks like dog")]),
        ([CAT], [("cat", 18, 10, 38, 30, 0.9)], [("box", CAT[1:], "cat is badly placed")]),
        ([CAT, DOG], [(*CAT, 0.9)], [("spurious", DOG[1:], "no dog is seen")]),
        # Two cats overlap, and each has its own prediction.
        ([CAT, ("cat", 18, 10, 38, 30)], [(*CAT, 0.9), ("cat", 18, 10, 38, 30, 0.9)], []),
    ],
)
def test_each_kind_by_hand(tmp_path, labels, predictions, expected):
    assert [(one.kind, one.box, one.summary) for one in ranked(tmp_path, [(labels, predictions)])] == expected


def test_a_crowd_excuses_what_is_in_it(tmp_path):
    assert ranked(tmp_path, [([("cat", 0, 0, 100, 50)], [(*CAT, 0.9)])], crowd=True) == ()


def test_a_crowded_image_does_not_drown_the_rest(tmp_path):
    crowded = [], [("dog", x, 0, x + 4, 4, 0.95) for x in range(0, 100, 5)]
    suspects = ranked(tmp_path, [crowded, *[([], [(*DOG, 0.7)])] * 3])
    assert len(suspects) == 23
    assert {one.image.stem for one in suspects[:6]} == {"00", "01", "02", "03"}


@pytest.fixture(scope="module")
def faulty(shapes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faulty")
    return folder, plant(read_dataset(shapes), folder, share=0.1)


def test_the_command_ranks_planted_faults_first(cli, faulty, shapes_model):
    folder, faults = faulty
    before = snapshot(folder)
    suspects = cli("check", folder, "--model", shapes_model, "--json").json["suspects"]
    assert len(found_among(faults, [(one["image"], one["box"]) for one in suspects])) >= 0.75 * len(faults)
    assert [one["score"] for one in suspects] == sorted((one["score"] for one in suspects), reverse=True)
    assert {one["kind"] for one in suspects} == {"missing", "class", "box", "spurious"}
    assert f"suspect boxes ({len(suspects)})" in cli("check", folder, "--model", shapes_model).out
    assert "suspects" not in cli("check", folder, "--json").json
    assert snapshot(folder) == before
    with pytest.raises(AnchorkitError, match="Give --model"):
        check_labels(folder, size=320)


def test_a_class_that_the_model_lacks_is_named_and_not_compared(cli, shapes, shapes_model, tmp_path):
    convert(shapes, tmp_path / "data", to="yolo", rename="disc=dsic")
    done = cli("check", tmp_path / "data", "--model", shapes_model, "--json")
    assert "the model lacks them: 'dsic'" in done.err
    assert "dsic" not in {one["label"]["name"] for one in done.json["suspects"] if one["label"]}


def test_images_that_are_damaged_or_not_yet_labelled_are_passed_over(shapes, shapes_model, tmp_path):
    plant(read_dataset(shapes), tmp_path)
    for label in sorted((tmp_path / "labels/train").iterdir())[24:]:
        label.unlink()
    (tmp_path / "images/train/0000.jpg").write_bytes(b"no picture")
    shares = []
    found = check_labels(tmp_path, model=shapes_model, progress=shares.append)
    assert found.errors == 1
    assert {int(one.image.stem) for one in found.suspects} <= set(range(1, 24))
    assert shares == sorted(shares)
    assert shares[-1] == 1


@pytest.mark.parametrize("width", [360, 1280])
def test_the_page_by_mouse_and_keyboard(open_page, faulty, shapes_model, tmp_path, width):
    suspects = check_labels(faulty[0], model=shapes_model, report=tmp_path / "check.html").suspects
    page = open_page(tmp_path / "check.html")
    page.set_viewport_size({"width": width, "height": 800})
    assert page.inner_text("h1") == f"Check of {faulty[0].name} against small"

    def shown():
        return [
            text.partition(". ")[2] for text in page.locator("#suspects strong:visible").all_inner_texts()
        ]

    assert shown() == [one.summary for one in suspects]
    assert page.locator("#suspects img").count() == 2 * len(suspects)
    page.get_by_label("Missing").click()
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    assert shown() == [one.summary for one in suspects if one.kind in ("box", "spurious")]
    assert page.locator("h3").all_inner_texts() == ["disc", "pillar", "wedge"]
    assert page.locator(".examples img").count() == 18
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_an_evaluation_names_its_model_and_data_and_has_ticks(open_page, shapes, shapes_model, tmp_path):
    evaluate(shapes_model, shapes).write_report(tmp_path / "eval.html")
    page = open_page(tmp_path / "eval.html")
    assert page.inner_text("h1") == f"Evaluation of small on {shapes.name}"
    assert set(page.locator("#curves text").all_text_contents()) == {"0", "0.5", "1", "recall", "precision"}
