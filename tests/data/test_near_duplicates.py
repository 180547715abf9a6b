import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance

from anchorkit import AnchorkitError, check_labels, convert, read_dataset
from anchorkit.data.near_duplicates import near_duplicate_groups, read_fingerprints
from anchorkit.geometry.groups import joined
from anchorkit.media.likeness import FINGERPRINT_LENGTH
from tests.helpers import picture, write


def altered(path, out):
    """A smaller, darker and more compressed copy."""
    image = Image.open(path)
    ImageEnhance.Brightness(image.resize((image.width * 3 // 5, image.height * 3 // 5))).enhance(0.8).save(
        out, quality=50
    )
    return out


def labelled(path):
    write(path.with_suffix(".txt"), "0 0.5 0.5 0.2 0.2")
    return path


@given(st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19)), max_size=25))
def test_joining_gives_connected_components(pairs):
    expected = list(range(20))
    for first, second in pairs:
        low, high = sorted((expected[first], expected[second]))
        expected = [low if group == high else group for group in expected]
    assert joined(np.arange(20), *np.array(pairs, int).reshape(-1, 2).T).tolist() == expected


def test_like_fingerprints_are_found_among_many():
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((6000, FINGERPRINT_LENGTH))
    vectors[5000:] = vectors[:1000] + 0.25 * vectors[5000:]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    assert near_duplicate_groups(list(vectors)).tolist() == [*range(5000), *range(1000)]


@pytest.mark.parametrize("name", ["bccd", "signatures", "aquarium"])
def test_real_photos_are_like_their_altered_copies_and_few_others(shared, tmp_path, name):
    originals = read_dataset(shared / name, "train").sample(40).image_paths
    copies = [altered(path, tmp_path / path.name) for path in originals]
    groups = near_duplicate_groups(list(read_fingerprints(originals + copies, "")))
    assert groups[:40].tolist() == groups[40:].tolist()
    assert len(set(groups.tolist())) >= 38


def test_check_reports_those_in_two_splits(open_page, tmp_path):
    data = tmp_path / "data"
    first, second = (labelled(picture(data / f"train/{seed}.jpg", seed=seed)) for seed in range(2))
    labelled(altered(first, data / "train/also.jpg"))
    labelled(picture(data / "val/other.jpg", seed=3))
    labelled(write(data / "val/copy.jpg", first.read_bytes()))
    leaked = labelled(altered(second, data / "val/leaked.jpg"))
    for blank in ("train/white.jpg", "val/grey.jpg"):
        Image.new("RGB", (64, 64), blank[:-4].partition("/")[2]).save(labelled(data / blank))
    found = check_labels(data, report=tmp_path / "check.html").by_kind
    assert [(one.file, one.image) for one in found["warning", "near-duplicates in two splits"]] == [
        (leaked, second)
    ]
    assert len(found["warning", "images in two splits"]) == 1
    assert open_page(tmp_path / "check.html").get_by_alt_text("One of the pair").count() == 2


@pytest.mark.parametrize("seed", range(3))
def test_a_new_split_keeps_them_on_one_side(tmp_path, seed):
    for number in range(10):
        original = labelled(picture(tmp_path / f"in/{number}.jpg", seed=number))
        labelled(altered(original, tmp_path / f"in/{number}b.jpg"))
    done = convert(tmp_path / "in", tmp_path / "out", to="yolo", val_share=0.3, seed=seed)
    assert done.splits == {"train": 14, "val": 6}
    assert len({image.name[0] for image in read_dataset(tmp_path / "out", "val").images}) == 3


def test_images_that_are_all_alike_are_split_only_when_asked(tmp_path):
    labelled(altered(labelled(picture(tmp_path / "in/a.jpg")), tmp_path / "in/b.jpg"))
    with pytest.raises(AnchorkitError, match="--no-group-similar"):
        convert(tmp_path / "in", tmp_path / "out", to="yolo", val_share=0.5)
    done = convert(tmp_path / "in", tmp_path / "out", to="yolo", val_share=0.5, group_similar=False)
    assert done.splits == {"train": 1, "val": 1}
