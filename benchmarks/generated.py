"""Datasets that are made on the spot."""

import cv2
import numpy as np

from anchorkit.files import write_file
from anchorkit.media.images import encode_image, read_image


def write_crops(dataset, folder):
    """A classifier's folders: each box of a dataset, with some of its surroundings."""
    for number, entry in enumerate(dataset.images):
        image, boxes = read_image(entry.path), dataset.boxes(number)
        for row, (corners, class_id) in enumerate(
            zip(boxes.xyxy.reshape(-1, 2, 2), boxes.class_ids, strict=True)
        ):
            reach = max(8, 0.7 * np.ptp(corners, axis=0).max())
            (x0, y0), (x1, y1) = np.maximum(corners.mean(axis=0) + np.array([[-reach], [reach]]), 0).astype(
                int
            )
            write_file(
                folder / dataset.names[class_id] / f"{number}-{row}.jpg",
                encode_image(image[y0:y1, x0:x1], ".jpg"),
            )
    return folder


def write_needles(folder, counts=(("train", 300), ("val", 100))):
    """A YOLO dataset of shapes that no stock anchor is like: long thin bars, and threads."""
    rng = np.random.default_rng(0)
    for split, count in counts:
        for number in range(count):
            image, rows = cv2.resize(rng.integers(20, 140, (9, 9, 3), dtype=np.uint8), (416, 416)), []
            for class_id in rng.integers(3, size=rng.integers(3, 8)).tolist():
                long, thin = (
                    (rng.integers(120, 340), rng.integers(7, 14))
                    if class_id < 2
                    else (rng.integers(60, 110), rng.integers(4, 7))
                )
                wh = np.array([long, thin] if class_id == 0 else [thin, long])
                low = rng.integers(416 - wh)
                image[low[1] : low[1] + wh[1], low[0] : low[0] + wh[0]] = rng.integers(130, 256, 3)
                rows.append(" ".join(map(str, [class_id, *((low + wh / 2) / 416), *(wh / 416)])))
            write_file(folder / split / "images" / f"{number}.jpg", encode_image(image, ".jpg"))
            write_file(folder / split / "labels" / f"{number}.txt", "\n".join(rows))
    write_file(folder / "classes.txt", "beam\npole\nthread\n")
    return folder


def write_arrows(folder, counts=(("train", 300), ("val", 100)), **options):
    """A YOLO dataset of arrows named `east` and `west`, so that mirroring swaps the two classes."""
    return write_figures(folder, {"east": arrow(), "west": arrow()[:, ::-1]}, counts, **options)


def write_figures(folder, figures, counts=(("train", 300),), *, seed=0, shares=None, spans=None, tilt=10):
    """A YOLO dataset of figures in any colour and size, on mottled and noisy grounds.

    Args:
        folder: Where to write.
        figures: Each class's name, and its figure as a mask from 0 to 255.
        counts: Each split's name and number of images.
        seed: Seeds every random choice.
        shares: How common each class is. By default all are equally common.
        spans: For some class names, the range of the centre's x as shares of the picture's width.
        tilt: The largest rotation, in degrees.
    """
    rng = np.random.default_rng(seed)
    names = list(figures)
    chances = None if shares is None else np.divide(shares, sum(shares))
    size = np.array([320, 240])
    for split, count in counts:
        for number in range(count):
            image = cv2.resize(rng.integers(40, 216, (6, 8, 3), dtype=np.uint8), size).astype(np.float32)
            rows = []
            # Each figure has a third of the height to itself, so that none hides another.
            for top in rng.choice([0, 80, 160], rng.integers(1, 4), replace=False):
                class_id = rng.choice(len(names), p=chances)
                cover = _posed(figures[names[class_id]], tilt, rng)
                wh = np.array(cover.shape[1::-1])
                x = rng.uniform(*(spans or {}).get(names[class_id], (0.1, 0.9))) * size[0]
                low = np.clip([int(x - wh[0] / 2), top + rng.integers(81 - wh[1])], 0, size - wh)
                patch = image[low[1] : low[1] + wh[1], low[0] : low[0] + wh[0]]
                colour = (patch.mean(axis=(0, 1)) + rng.uniform(50, 206, 3)) % 256
                patch += cover * (colour - patch)
                rows.append(" ".join(map(str, [class_id, *((low + wh / 2) / size), *(wh / size)])))
            image += rng.uniform(0, 12) * rng.standard_normal(image.shape, np.float32)
            pixels = image.clip(0, 255).astype(np.uint8)
            write_file(folder / split / "images" / f"{number}.jpg", encode_image(pixels, ".jpg"))
            write_file(folder / split / "labels" / f"{number}.txt", "\n".join(rows))
    write_file(folder / "classes.txt", "\n".join(names))
    return folder


def _posed(figure, tilt, rng):
    """Rotate, stretch and scale a mask. The result is H×W×1, from 0 to 1, and at most 78 pixels a side."""
    padded = np.pad(figure, 30)
    turn = cv2.getRotationMatrix2D(np.divide(padded.shape[::-1], 2), rng.uniform(-tilt, tilt), 1)
    turned = cv2.warpAffine(padded, turn, padded.shape[::-1])
    x, y, width, height = cv2.boundingRect(turned)
    wh = np.array([width, height]) * rng.uniform(0.85, 1.15, 2)
    wh = np.ceil(wh / wh.max() * rng.uniform(22, 77)).astype(int)
    return (
        cv2.resize(turned[y : y + height, x : x + width], wh, interpolation=cv2.INTER_AREA)[..., None] / 255
    )


def arrow():
    """The mask of an arrow that points to the right."""
    corners = [(0, 40), (60, 40), (60, 20), (99, 50), (60, 80), (60, 60), (0, 60)]
    return cv2.fillPoly(np.zeros((100, 100), np.uint8), [np.array(corners)], 255)


def letter(character):
    """The mask of a printed character."""
    return cv2.putText(
        np.zeros((120, 120), np.uint8), character, (15, 85), cv2.FONT_HERSHEY_SIMPLEX, 3, 255, 5
    )


def seven_segment(digit):
    """The mask of a digit as a seven-segment display shows it."""
    lit = ["abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg"][digit]
    corners = [(25, 50), (25, 10), (75, 10), (75, 50), (75, 90), (25, 90), (25, 50), (75, 50)]
    mask = np.zeros((100, 100), np.uint8)
    for segment, start, end in zip("fabcdeg", corners, corners[1:], strict=False):
        if segment in lit:
            cv2.line(mask, start, end, 255, 9)
    return mask


def turn_sign():
    """The mask of a round sign with an arrow that turns to the right."""
    mask = cv2.circle(np.zeros((101, 101), np.uint8), (50, 50), 50, 255, cv2.FILLED)
    cv2.polylines(mask, [np.array([(40, 78), (40, 42), (62, 42)])], False, 0, 9)
    return cv2.fillPoly(mask, [np.array([(60, 28), (78, 42), (60, 56)])], 0)
