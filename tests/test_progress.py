from contextlib import nullcontext

from anchorkit import check_labels
from anchorkit.progress import shown_by, tracked


def test_check_labels_reports_each_decoded_image(shapes):
    shares = []
    images = check_labels(shapes, "val", progress=shares.append).images
    assert shares == [done / images for done in range(1, images + 1)]


def test_only_a_slow_or_long_loop_is_shown():
    shown = []
    with shown_by(lambda: nullcontext(lambda done, text: shown.append((done, text)))):
        assert list(tracked("ab", "quick")) == ["a", "b"]
        assert list(tracked((letter for letter in "ab"), "slow", slow=True, total=2)) == ["a", "b"]
    assert shown == [(0, "slow"), (0.5, "slow")]
