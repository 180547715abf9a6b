"""Small datasets and models, made on the spot."""

import os
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from anchorkit import Model, Network
from anchorkit.backends.onnx_edits import append_decode
from anchorkit.backends.onnx_graph import raw_graph
from anchorkit.backends.onnx_runtime import OnnxRunner
from anchorkit.network.weights import ConvWeights, random_weights


def need(present, what):
    """Skip without something outside the checkout, except in CI, where it must be there."""
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def picture(path, size=(100, 50), seed=0, orientation=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    coarse = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), dtype=np.uint8)
    exif = Image.Exif()
    if orientation:
        exif[0x0112] = orientation
    Image.fromarray(coarse).resize(size).save(path, exif=exif)
    return path


def yolo_folder(root, labels, size=(100, 50), names="cat\ndog\n"):
    """`labels` maps each image's stem to its label text, or to None for no file."""
    for seed, (stem, text) in enumerate(labels.items()):
        picture(root / "images" / f"{stem}.jpg", size, seed)
        if text is not None:
            write(root / "labels" / f"{stem}.txt", text)
    if names:
        write(root / "classes.txt", names)
    return root


def voc_xml(objects, size=(100, 50), filename="a.jpg"):
    """An object is (name, x0, y0, x1, y1), then any further XML. Object i is on line 4 + i."""
    rows = [
        f"<object><name>{name}</name>{''.join(more)}<bndbox><xmin>{x0}</xmin><ymin>{y0}</ymin>"
        f"<xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object>\n"
        for name, x0, y0, x1, y1, *more in objects
    ]
    return (
        f"<annotation>\n<filename>{filename}</filename>\n"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>\n{''.join(rows)}</annotation>\n"
    )


def voc_folder(root, objects, size=(100, 50), images=True):
    """`objects` maps each image's stem to its list for `voc_xml`."""
    for seed, (stem, rows) in enumerate(objects.items()):
        write(root / "Annotations" / f"{stem}.xml", voc_xml(rows, size, f"{stem}.jpg"))
        if images:
            picture(root / "JPEGImages" / f"{stem}.jpg", size, seed)
    return root


def cfg_text(*layers, width=64, height=64, channels=3, net=""):
    """Each layer is a section on one line, such as `maxpool size=2 stride=2`."""
    sections = [f"net width={width} height={height} channels={channels} {net}", *layers]
    return "".join(
        f"[{name}]\n" + "".join(f"{o}\n" for o in rest) for name, *rest in map(str.split, sections)
    )


def small_detector(kind="yolo", classes=2, options="", **net):
    """A cfg of stride 16 with two anchors, of 16×32 and 40×24 pixels."""
    body = [
        f"convolutional filters={filters} size=3 stride=2 pad=1 batch_normalize=1 activation=leaky"
        for filters in (8, 16, 32, 32)
    ]
    anchors = "anchors=1,2,2.5,1.5 softmax=1 bias_match=1" if kind == "region" else "anchors=16,32,40,24"
    output = f"convolutional filters={2 * (classes + 5)} size=1 activation=linear"
    return cfg_text(*body, output, f"{kind} {options} num=2 classes={classes} {anchors}", **net)


def layout(network):
    """Everything about each layer that reading its section settles."""
    return [
        (
            type(layer),
            {
                key: np.asarray(value).tolist()
                for key, value in vars(layer).items()
                if key not in ("section", "feeder")
            },
        )
        for layer in network.layers
    ]


def random_model(network, seed=0):
    """Weights that keep the signal alive, with batch-norm statistics that matter."""
    network = Network.from_cfg(network) if isinstance(network, str) else network
    rng = np.random.default_rng(seed)
    weights = {}
    for index, layer in random_weights(network, rng).items():
        bias, scale, mean, variance = rng.uniform(-0.2, 0.2, (4, len(layer.bias))).astype(np.float32)
        norm = None if layer.norm is None else np.stack([1 + scale, mean, 1 + variance])
        weights[index] = ConvWeights(layer.kernel, bias, norm)
    return Model(network, weights, tuple(f"class {index}" for index in range(network.classes)))


def constant_model(cfg, slot_values):
    """A model whose every cell outputs the same values, a row an anchor."""
    model = random_model(cfg)
    index = model.network.heads[0].index - 1
    output = ConvWeights(0 * model.weights[index].kernel, np.array(slot_values, np.float32).ravel())
    return replace(model, weights={**model.weights, index: output})


def run_onnx(model, images, raw=True):
    proto = raw_graph(model)
    if not raw:
        append_decode(proto, model.network)
    return OnnxRunner(proto.SerializeToString())(images)


def noise(network, batch=1):
    width, height = network.resize.size
    return np.random.default_rng(1).random((batch, network.channels, height, width), dtype=np.float32)


def csv_dataset(folder, wh, size=(416, 416)):
    """A CSV with one image for each box."""
    rows = [
        f"{i}.jpg,{size[0]},{size[1]},thing,0,0,{w},{h}\n" for i, (w, h) in enumerate(np.asarray(wh).tolist())
    ]
    return write(folder / "boxes.csv", "filename,width,height,class,xmin,ymin,xmax,ymax\n" + "".join(rows))


def coco_document():
    """Three 100×50 images: a person; a brush and a crowd of them; nothing."""
    boxes = [(70, 90, [10, 10, 20, 20], 0), ("4", 1, [1, 2, 30, 40], 0), (70, 90, [50, 0, 50, 50], 1)]
    return {
        "info": {},
        "images": [
            {"id": number, "file_name": f"{stem}.jpg", "width": 100, "height": 50}
            for number, stem in ((70, "b"), (4, "a"), (71, "c"))
        ],
        "categories": [
            {"id": number, "name": name} for number, name in ((90, "brush"), (1, "person"), (3, "car"))
        ],
        "annotations": [
            {
                "id": number,
                "image_id": image,
                "category_id": category,
                "bbox": box,
                "iscrowd": crowd,
                "segmentation": [[1, 2]],
            }
            for number, (image, category, box, crowd) in enumerate(boxes, 1)
        ],
    }


def box_table(dataset):
    """Each box as its image's file name, its class's name and its corners, in sorted order."""
    rows = zip(dataset.image_ids, dataset.class_ids, dataset.xyxy.round(3).tolist(), strict=True)
    files = [image.path.name if image.path else image.name for image in dataset.images]
    return sorted((files[image], dataset.names[name], box) for image, name, box in rows)


def snapshot(folder):
    """The content of every file below a folder."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
