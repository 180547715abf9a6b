"""`anchorkit inspect`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

import anchorkit
from anchorkit.cli import options
from anchorkit.cli.declared import takes
from anchorkit.cli.output import costs, say, say_json, say_table
from anchorkit.errors import counted
from anchorkit.inference.options import ModelOptions

if TYPE_CHECKING:
    from anchorkit.network.layers import Layer
    from anchorkit.workflows.inspect import Inspection

_SHOWN = ("size", "stride", "groups", "group_id", "dilation", "activation")
_Model = Annotated[Path, Argument(metavar="MODEL", help="A named model, a run folder, a .cfg or an export.")]


@takes(ModelOptions)
def inspect(model: _Model, *, json: options.Json = False, **given: Any) -> None:
    found = anchorkit.inspect_model(model, **given)
    (_say_json if json else _say_text)(found)


def _say_json(found: "Inspection") -> None:
    network = found.network
    say_json(
        parameters=found.parameters,
        flops=found.flops,
        file_bytes=found.file_bytes,
        activation_bytes=found.activation_bytes,
        precision=found.precision,
        size=network.resize.size,
        resize=network.resize.mode,
        classes=network.classes,
        seen=found.seen,
        layers=[
            {
                "type": layer.section.name,
                "line": layer.section.line,
                "inputs": layer.inputs,
                **layer.shape._asdict(),
                "parameters": layer.parameters,
                "flops": layer.flops,
            }
            for layer in network.layers
        ],
        heads=[
            {
                "layer": head.index,
                "type": head.section.name,
                "grid": head.grid.tolist(),
                "stride": head.stride.tolist(),
                "mask": head.mask,
                "anchors": head.anchors.round(4).tolist(),
                "cells": (head.anchors / head.stride).round(5).tolist(),
            }
            for head in network.heads
        ],
        mistakes=[mistake._asdict() for mistake in found.mistakes],
    )


def _say_text(found: "Inspection") -> None:
    from anchorkit.network.cfg import format_pairs

    network = found.network
    rows = [
        (_described(layer), str(layer.shape), f"{layer.parameters:,}", f"{layer.flops / 1e6:,.1f}")
        for layer in network.layers
    ]
    say_table(("layer", "output", "parameters", "MFLOPs"), rows)
    say(f"\nInput {network.resize}, channels {network.channels}; {counted(network.classes, 'class')}.")
    say(f"{found.parameters:,} parameters; {found.flops / 1e9:,.3f} GFLOPs an image.")
    say(f"In {found.precision}: {costs(found.file_bytes, found.activation_bytes).lower()}")
    if found.seen is not None:
        say(f"The weights fit, and have seen {found.seen:,} images.")
    for head in network.heads:
        grid = f"{head.grid[0]}x{head.grid[1]}"
        say(f"\nLayer {head.index}, [{head.section.name}]: {grid} cells of {head.mean_stride:g} pixels")
        say(f"  anchors in pixels: {format_pairs(head.anchors, 2)}")
        say(f"  anchors in cells:  {format_pairs(head.anchors / head.stride, 4)}")
    say("\nLikely mistakes:" if found.mistakes else "\nNo likely mistakes.")
    for line, message in found.mistakes:
        say(f"  line {line}: {message}" if line else f"  {message}")


def _described(layer: "Layer") -> str:
    given = layer.section.options
    shown = [key for key in _SHOWN if key in given and (given[key] != "1" or key == "group_id")]
    words = [f"{key}={given[key]}" for key in shown]
    if layer.inputs != (layer.index - 1,):
        words.insert(0, f"of {','.join(map(str, layer.inputs))}")
    return " ".join([f"{layer.index:3} {layer.section.name}", *words])
