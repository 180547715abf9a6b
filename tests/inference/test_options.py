import pydoc

import pytest

from anchorkit import AnchorkitError, Detector, evaluate


def test_help_explains_each_parameter_of_the_detector():
    text = pydoc.render_doc(Detector, renderer=pydoc.plaintext)
    names = ["model", "weights", "names", "size", "resize", "resample", "threshold", "iou", "max_detections"]
    names += ["clip", "tile", "tile_size", "tile_overlap", "runtime", "threads", "images", "runner"]
    assert [name for name in names if f" {name}: " not in text] == []


def test_a_misspelt_option_is_refused(shapes_model):
    with pytest.raises(TypeError, match="treshold"):
        Detector(shapes_model, treshold=0.5)


def test_evaluate_hands_its_options_to_the_detector_and_reports_progress(shapes_model, shapes):
    shares = []
    scores = evaluate(shapes_model, shapes, max_detections=1, progress=shares.append)
    assert max(map(len, scores.detections)) == 1
    assert shares == [done / scores.images for done in range(1, scores.images + 1)]


def test_evaluate_refuses_options_that_it_would_ignore(shapes_model, shapes):
    with pytest.raises(TypeError, match="threshold"):
        evaluate(shapes_model, shapes, threshold=0.5)
    with pytest.raises(AnchorkitError, match="its own options"):
        evaluate(Detector(shapes_model), shapes, iou=0.5)
