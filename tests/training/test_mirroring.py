"""Finding the classes that mirroring confuses, on generated figures whose symmetry is known."""

import string
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from anchorkit import read_dataset
from anchorkit.training import mirroring
from anchorkit.training.mirroring import MirrorConflict, mirror_conflict
from benchmarks.generated import arrow, letter, seven_segment, turn_sign, write_arrows, write_figures
from tests.helpers import write, yolo_folder

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ARROWS = {"east": arrow(), "west": arrow()[:, ::-1]}
CAPITALS = {key: letter(key) for key in "ABCEFGHKMOPRTUVWXY"}
SIDES = {"left": (0.1, 0.45), "right": (0.55, 0.9)}


def figures(folder, masks, images=40, **options):
    return read_dataset(write_figures(folder, masks, [("train", images)], **options)).cleaned()


def flat_discs(folder, place, colours=("white", "white")):
    """Thirty black pictures with a disc of each class. `place` gives the two centres' x from a generator."""
    rng = np.random.default_rng(0)
    (folder / "images").mkdir()
    for number in range(30):
        image = Image.new("RGB", (200, 100))
        rows = []
        for class_id, x in enumerate(place(rng)):
            radius = int(rng.integers(8, 14))
            ImageDraw.Draw(image).circle((x, 50), radius, colours[class_id])
            rows.append(
                f"{class_id} {(x + 0.5) / 200} 0.505 {(2 * radius + 1) / 200} {(2 * radius + 1) / 100}"
            )
        image.save(folder / "images" / f"{number}.png")
        write(folder / "labels" / f"{number}.txt", "\n".join(rows))
    write(folder / "classes.txt", "one\ntwo\n")
    return read_dataset(folder).cleaned()


@pytest.fixture(scope="module")
def arrows(tmp_path_factory):
    return read_dataset(write_arrows(tmp_path_factory.mktemp("arrows"), [("train", 120)])).cleaned()


def test_arrows_conflict_whatever_they_are_called(arrows):
    assert mirror_conflict(arrows) == MirrorConflict(("east", "west"), "direction", 160, 160)
    assert mirror_conflict(replace(arrows, names=("cat", "dog"))).names == ("cat", "dog")


def test_a_few_pictures_are_enough(arrows):
    assert mirror_conflict(arrows.sample(8)).names == ("east", "west")


@pytest.mark.parametrize(
    ("masks", "options", "pairs"),
    [
        ({key: letter(key) for key in string.ascii_lowercase}, {"images": 150}, ["b d", "p q"]),
        ({str(digit): seven_segment(digit) for digit in range(10)}, {"images": 60}, ["2 5"]),
        ({"right": turn_sign(), "left": turn_sign()[:, ::-1]}, {}, ["right left"]),
        (CAPITALS | ARROWS, {"images": 200, "shares": [3] * 18 + [1, 1]}, ["east west"]),
        ({"F": letter("F"), "back": letter("F")[:, ::-1]}, {"images": 90, "tilt": 180}, ["F back"]),
    ],
    ids=["letters", "seven segments", "turn signs", "a rare pair in twenty", "any rotation"],
)
def test_the_pair_of_mirror_images_is_named(tmp_path, masks, options, pairs):
    conflict = mirror_conflict(figures(tmp_path, masks, **options))
    assert " ".join(conflict.names) in pairs
    assert conflict.cue == "direction"


@pytest.mark.parametrize(
    ("masks", "options"),
    [
        ({"east": arrow().T[::-1], "west": arrow().T}, {}),
        (dict.fromkeys("abc", arrow()), {}),
        (dict.fromkeys("abc", letter("O")), {}),
        ({key: letter(key) for key in "acefgk"}, {}),
        ({"left": arrow(), "right": letter("O")}, {"spans": SIDES}),
        (dict.fromkeys(SIDES, letter("O")), {"spans": dict.fromkeys(SIDES, SIDES["left"])}),
    ],
    ids=[
        "up and down",
        "equal arrows",
        "equal rings",
        "no mirror images",
        "unlike, on two sides",
        "one side",
    ],
)
def test_safe_classes_give_no_alarm(tmp_path, masks, options):
    dataset = figures(tmp_path, masks, 60, **options)
    assert [mirror_conflict(dataset, seed) for seed in range(2)] == [None, None]


def test_the_demo_may_be_mirrored(shapes):
    assert mirror_conflict(read_dataset(shapes).cleaned()) is None


def test_classes_that_face_both_ways_give_no_alarm(arrows):
    shuffled = np.random.default_rng(0).permutation(arrows.class_ids)
    assert mirror_conflict(replace(arrows, class_ids=shuffled)) is None


def test_repeated_frames_do_not_hide_a_conflict(arrows):
    few = arrows.sample(12)
    repeated = replace(
        few,
        images=few.images * 3,
        sizes=np.tile(few.sizes, (3, 1)),
        faulty=np.tile(few.faulty, 3),
    )
    for copy in (1, 2):
        repeated = repeated.with_boxes_of(replace(few, image_ids=few.image_ids + copy * len(few)))
    assert mirror_conflict(repeated).names == ("east", "west")


def test_mirrored_copies_in_a_class_of_their_own_conflict(tmp_path):
    """The pictures are random, so only each one's copy shows that the classes are mirror images."""
    yolo_folder(tmp_path, {str(number): f"{number % 2} 0.5 0.5 1 1" for number in range(40)})
    paths = sorted((tmp_path / "images").iterdir(), key=lambda path: int(path.stem))
    assert mirror_conflict(read_dataset(tmp_path).cleaned()) is None
    for original, copy in zip(paths[::2], paths[1::2], strict=True):
        with Image.open(original) as image:
            ImageOps.mirror(image).save(copy)
    assert mirror_conflict(read_dataset(tmp_path).cleaned()).names == ("cat", "dog")


def test_equal_figures_on_two_sides_conflict(tmp_path):
    masks = {"right": letter("O"), "left": letter("O"), "other": letter("X")}
    conflict = mirror_conflict(figures(tmp_path, masks, spans=SIDES))
    assert (conflict.names, conflict.cue) == (("left", "right"), "side")


def test_a_pair_of_eyes_conflicts_anywhere_in_the_picture(tmp_path):
    dataset = flat_discs(tmp_path, lambda rng: (rng.integers(20, 140) + np.array([35, 0])).tolist())
    assert mirror_conflict(dataset) == MirrorConflict(("two", "one"), "side", 30, 30)


def test_sides_do_not_matter_where_colour_tells_the_classes_apart(tmp_path):
    assert mirror_conflict(flat_discs(tmp_path, lambda rng: (40, 160), ("red", "blue"))) is None


def test_the_seed_alone_chooses_a_bounded_sample(arrows, monkeypatch):
    read = []
    monkeypatch.setattr(
        mirroring,
        "read_reduced",
        lambda path, _: read.append(path) or (np.zeros((240, 320, 3), "u1"), (320, 240)),
    )
    monkeypatch.setattr(mirroring, "_CROPS", 24)
    samples = []
    for seed in (0, 0, 1):
        assert mirror_conflict(arrows, seed) is None
        samples.append(sorted(read))
        read.clear()
    assert samples[0] == samples[1] != samples[2]
    assert len(set(samples[0])) == len(samples[0]) <= 24


def test_nothing_is_decoded_without_two_classes(arrows, monkeypatch):
    monkeypatch.delattr(mirroring, "read_reduced")
    assert mirror_conflict(arrows.select_boxes(arrows.class_ids == 1)) is None
    assert mirror_conflict(arrows.select_boxes(arrows.class_ids < 0)) is None
    assert mirror_conflict(arrows.sample(2)) is None


def test_boxes_of_under_a_pixel_or_the_whole_image_are_compared(tmp_path):
    labels = dict.fromkeys("abcd", "0 0.5 0.5 1 1\n1 0.999 0.999 0.002 0.002\n1 0.001 0.001 0.002 0.002")
    assert mirror_conflict(read_dataset(yolo_folder(tmp_path, labels)).cleaned()) is None


def test_a_conflict_reads_as_a_sentence():
    assert str(MirrorConflict(("b", "d"), "direction", 25, 26)) == (
        "Mirroring would confuse 'b' and 'd': "
        "25 of 26 sampled boxes look like the other class when they are mirrored."
    )
    assert str(MirrorConflict(("near", "far"), "side", 1990, 2000)) == (
        "Mirroring would confuse 'near' and 'far': they look alike, "
        "and 'near' is on the left or 'far' on the right in 1,990 of 2,000 sampled images."
    )
