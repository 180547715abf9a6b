"""Label more images that the model is least sure of, or random ones, and compare the AP after training."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import anchorkit
from benchmarks.common import DATA, processor
from benchmarks.planted import write

FIRST_SHARE = ADDED_SHARE = 0.1


def trial(name, folder, seed, pictures):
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
    found = anchorkit.Detector(start, threshold=0.1).batch([truth.path_of(index) for index in rest])
    # This is how many of an image's boxes the model expects to have got wrong.
    doubt = np.array([np.minimum(one.scores, 1 - one.scores).sum() for one in found])
    results = {}
    for title, added in {"doubtful": rest[np.argsort(-doubt)[:count]], "random": rest[:count]}.items():
        run = trained(title, [*first, *added])
        results[title] = anchorkit.evaluate(run, DATA / name).map, np.isin(truth.image_ids, added).sum()
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=["aquarium", "cable", "signatures"])
    parser.add_argument("--pictures", type=int, default=1600, help="that each training sees")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    arguments = parser.parse_args()
    print(processor())
    gains = []
    for seed in arguments.seeds:
        for name in arguments.datasets:
            with tempfile.TemporaryDirectory() as scratch:
                results = trial(name, Path(scratch), seed, arguments.pictures)
            gains.append(results["doubtful"][0] - results["random"][0])
            sides = (f"{title} AP {ap:.3f} with {boxes} more boxes" for title, (ap, boxes) in results.items())
            print(f"{name}, seed {seed}: {'; '.join(sides)}", flush=True)
    print(f"Mean gain {np.mean(gains):+.3f}; ahead in {np.greater(gains, 0).sum()} of {len(gains)}")


if __name__ == "__main__":
    main()
