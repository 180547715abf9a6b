"""Train on the images that a ranking chooses, or on random ones, and compare the AP."""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np

import anchorkit
from anchorkit.media.images import read_image
from benchmarks.common import DATA, processor
from benchmarks.planted import write

FIRST_SHARE = ADDED_SHARE = 0.1


def doubtful(paths, found, count):
    """The images with the most boxes that the model expects to have got wrong."""
    doubt = np.array([np.minimum(one.scores, 1 - one.scores).sum() for one in found])
    return np.argsort(-doubt)[:count]


def varied(paths, found, count):
    """The most central image of each cluster, by the colours and by the classes that the model finds."""
    colours = np.array(
        [cv2.resize(read_image(path), (4, 4), interpolation=cv2.INTER_AREA).ravel() for path in paths]
    )
    classes = np.sqrt([np.bincount(one.class_ids, one.scores, len(one.names)) for one in found])
    points = np.hstack([part / np.sqrt(part.var(axis=0).sum()) for part in (colours, classes)]).astype("f4")
    cv2.setRNGSeed(0)
    _, clusters, centres = cv2.kmeans(
        points, count, None, (cv2.TERM_CRITERIA_MAX_ITER, 30, 0), 3, cv2.KMEANS_PP_CENTERS
    )
    nearest_first = np.argsort(np.linalg.norm(points - centres[clusters.ravel()], axis=1))
    return nearest_first[np.unique(clusters[nearest_first], return_index=True)[1]]


RANKINGS = {"doubtful": doubtful, "varied": varied}


def trial(name, folder, seed, pictures, ranking):
    """Train on a tenth, and add a tenth in each order. Returns the AP and the boxes added, by order."""
    truth = anchorkit.read_dataset(DATA / name, "train")
    shuffled = np.random.default_rng(seed).permutation(len(truth))
    first, rest = np.split(shuffled, [round(FIRST_SHARE * len(truth))])
    count = round(ADDED_SHARE * len(truth))

    def trained(title, images):
        write(truth.select_images(np.isin(np.arange(len(truth)), images)), folder / title)
        epochs = round(pictures / len(images))
        return anchorkit.train(
            folder / title, folder / f"{title}-run", epochs=epochs, size=320, seed=seed, flip=True
        )

    start = trained("first", first)
    paths = [truth.path_of(index) for index in rest]
    chosen = RANKINGS[ranking](paths, anchorkit.Detector(start, threshold=0.1).batch(paths), count)
    results = {}
    for title, added in {ranking: rest[chosen], "random": rest[:count]}.items():
        run = trained(title, [*first, *added])
        results[title] = anchorkit.evaluate(run, DATA / name).map, np.isin(truth.image_ids, added).sum()
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=["aquarium", "cable", "signatures"])
    parser.add_argument("--pictures", type=int, default=1600, help="that each training sees")
    parser.add_argument("--ranking", choices=RANKINGS, default="doubtful")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    arguments = parser.parse_args()
    print(processor())
    gains = []
    for seed in arguments.seeds:
        for name in arguments.datasets:
            with tempfile.TemporaryDirectory() as scratch:
                results = trial(name, Path(scratch), seed, arguments.pictures, arguments.ranking)
            gains.append(results[arguments.ranking][0] - results["random"][0])
            sides = (f"{title} AP {ap:.3f} with {boxes} more boxes" for title, (ap, boxes) in results.items())
            print(f"{name}, seed {seed}: {'; '.join(sides)}", flush=True)
    print(f"Mean gain {np.mean(gains):+.3f}; ahead in {np.greater(gains, 0).sum()} of {len(gains)}")


if __name__ == "__main__":
    main()
