import pytest

from tests.helpers import write


@pytest.mark.parametrize("protocol", ["coco", "voc07", "voc12", "darknet"])
def test_a_model_scores_as_its_saved_detections_do(cli, shapes_model, shapes, tmp_path, protocol):
    lines = cli("detect", shapes_model, shapes / "images", "--threshold", 0.001, "--json").out
    direct = cli("eval", shapes_model, shapes, "--protocol", protocol, "--json").json
    saved = cli(
        "eval", "--detections", write(tmp_path / "a.jsonl", lines), shapes, "--protocol", protocol, "--json"
    ).json
    assert saved["classes"] == pytest.approx(direct["classes"], abs=2e-3)
    assert (direct["protocol"], "map" in direct) == (protocol, protocol == "coco")


def test_the_report(cli, open_page, shapes_model, shapes, tmp_path):
    found = cli("eval", shapes_model, shapes, "--report", tmp_path / "eval.html", "--json").json
    page = open_page(tmp_path / "eval.html")
    assert page.locator("#curves strong").all_inner_texts() == list(found["classes"])
    cells = [int(text) for text in page.locator("#confusion td.number").all_inner_texts() if text]
    assert sorted(cells) == sorted(entry["count"] for entry in found["confusion"])
    assert (
        page.evaluate("[...document.images].filter(image => image.naturalWidth).length")
        == len(found["worst"])
        > 0
    )


@pytest.mark.parametrize(
    "arguments", ["data", "model data --detections a.json", "data --detections a.json --size 320"]
)
def test_a_model_and_detections_do_not_mix(cli, arguments):
    done = cli("eval", *arguments.split())
    assert done.code == 2
    assert "detections" in done.err
