"""What is legal in a cfg, but probably not what its author meant."""

from collections.abc import Iterator
from difflib import get_close_matches
from itertools import combinations
from typing import NamedTuple

import numpy as np

from anchorkit.errors import AnchorkitError
from anchorkit.network.cfg import Section
from anchorkit.network.graph import Network
from anchorkit.network.heads import Head, RegionHead, YoloHead

_ANY_LAYER = """
    learning_rate stopbackward onlyforward dont_update burnin_update train_only_bn dontload dontloadscales
    dontsave clip stream wait_stream smooth truth"""
# The keys that Darknet's forks read, by section.
_KEYS = {
    "net": """
        batch subdivisions width height channels inputs momentum decay angle aspect saturation exposure hue
        burn_in max_batches policy power steps scales step scale gamma seq_scales sgdr_cycle sgdr_mult adam
        b1 b2 eps learning_rate_min flip blur gaussian_noise mixup cutmix mosaic mosaic_bound letter_box
        resize_step ema_alpha max_crop min_crop max_ratio min_ratio center label_smooth_eps loss_scale
        use_cuda_graph optimized_memory dynamic_minibatch adversarial_lr attention max_chart_loss
        try_fix_nan track time_steps augment_speed""",
    "convolutional": """
        filters size stride stride_x stride_y pad padding groups dilation activation batch_normalize
        antialiasing assisted_excitation grad_centr reverse binary xnor bin_output flipped cbn coordconv""",
    "maxpool": "size stride stride_x stride_y padding maxpool_depth out_channels antialiasing",
    "route": "layers groups group_id",
    "shortcut": "from activation alpha beta weights_type weights_normalization",
    "upsample": "stride scale",
    "region": """
        anchors classes num max jitter resize random focal_loss map thresh coords softmax rescore bias_match
        absolute log sqrt classfix coord_scale object_scale noobject_scale class_scale mask_scale""",
    "yolo": """
        anchors classes num max jitter resize random focal_loss map thresh mask ignore_thresh truth_thresh
        iou_thresh iou_thresh_kind scale_x_y new_coords iou_loss iou_normalizer obj_normalizer
        cls_normalizer delta_normalizer max_delta nms_kind beta_nms objectness_smooth label_smooth_eps
        counters_per_class show_details""",
}


class Mistake(NamedTuple):
    line: int | None
    message: str


def likely_mistakes(network: Network) -> list[Mistake]:
    """Return the likely mistakes in a network's cfg, in the order of their lines."""
    found = [mistake for head in network.heads for mistake in _in_head(head, network)]
    found += _between_heads([head for head in network.heads if isinstance(head, YoloHead)])
    found += (mistake for part in network.sections for mistake in _unknown_keys(part))
    try:
        found += _in_schedule(network.sections[0])
    except AnchorkitError as error:
        found.append(Mistake(error.line, f"{error.message}. {error.remedy}"))
    return sorted(found, key=lambda mistake: mistake.line or 0)


def _at(part: Section, key: str, message: str) -> Mistake:
    return Mistake(part.key_lines.get(key, part.line), message)


def _in_head(head: Head, network: Network) -> Iterator[Mistake]:
    part = head.section
    shares = head.all_anchors / head.input_size
    if isinstance(head, RegionHead) and np.median(shares) > 1.2:
        message = "these anchors are larger than the input: [region] takes grid cells, so divide pixels by"
        yield _at(part, "anchors", f"{message} {head.mean_stride:g}")
    elif shares.max() > 2.5:
        message = "an anchor is far larger than the input: was it measured on source images?"
        yield _at(part, "anchors", message)
    elif shares.max() * max(head.input_size) <= 1:
        yield _at(part, "anchors", "these anchors are under a pixel: they look like fractions of the image")
    elif isinstance(head, YoloHead) and (head.all_anchors <= max(head.input_size) / 32 * 1.3).all():
        message = "these anchors are small enough to be grid cells: [yolo] takes input pixels"
        yield _at(part, "anchors", message)
    if len(head.listed_anchors) > head.num:
        yield _at(part, "num", f"only the first {len(head.all_anchors)} anchors are used, as num says")
    if not head.new_coords and head.feeder.activation != "linear":
        message = f"the convolution before a head has activation {head.feeder.activation}, not linear"
        yield _at(head.feeder.section, "activation", message)
    if isinstance(head, RegionHead) and not head.softmax:
        message = "without softmax=1, Darknet's forks score classes differently; σ is used here"
        yield _at(part, "softmax", message)
    if (head.stride % 1).any():
        yield _at(network.sections[0], "width", f"the input does not divide into layer {head.index}'s cells")


def _between_heads(heads: list[YoloHead]) -> Iterator[Mistake]:
    if odd := [head for head in heads if not np.array_equal(head.all_anchors, heads[0].all_anchors)]:
        message = f"this anchor list differs from that of layer {heads[0].index}: every [yolo] needs the same"
        yield _at(odd[0].section, "anchors", message)
    elif heads:
        uses = np.bincount(
            [index for head in heads for index in head.mask], minlength=len(heads[0].all_anchors)
        )
        for index in np.flatnonzero(uses != 1):
            unused = "is in no mask: a box that it fits best may not be learnt"
            what = "is in several masks" if uses[index] else unused
            yield _at(heads[-1].section, "mask", f"anchor {index} {what}")
    for fine, coarse in combinations(sorted(heads, key=lambda head: head.mean_stride), 2):
        larger = fine.anchors.prod(1).min() > coarse.anchors.prod(1).max()
        if larger and fine.mean_stride < coarse.mean_stride:
            yield _at(fine.section, "mask", f"this finer head has larger anchors than layer {coarse.index}")


def _unknown_keys(part: Section) -> Iterator[Mistake]:
    known = f"{_KEYS.get(part.name)} {_ANY_LAYER}".split()
    for key in part.options if part.name in _KEYS else ():
        if key not in known:
            hint = "".join(f"; is it {close}?" for close in get_close_matches(key, known, 1, 0.8))
            yield _at(part, key, f"[{part.name}] has no key {key!r}, so it is ignored{hint}")


def _in_schedule(net: Section) -> Iterator[Mistake]:
    batch = net.integer("batch", 1)
    end = net.integer("max_batches", 0, least=0, most=2**31)
    if batch % net.integer("subdivisions", 1):
        yield _at(net, "subdivisions", "subdivisions does not divide batch")
    if len(net.numbers("steps")) != len(net.numbers("scales")):
        yield _at(net, "steps", "steps and scales differ in length")
    if end and max(net.numbers("steps"), default=0) >= end:
        yield _at(net, "steps", f"a step lies past max_batches={end}, so the rate never falls there")
    if end and net.number("burn_in", 0) >= end:
        message = f"burn_in lasts past max_batches={end}, so the rate never reaches its value"
        yield _at(net, "burn_in", message)
