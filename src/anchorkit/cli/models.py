"""`anchorkit models`"""

from dataclasses import asdict
from json import dumps
from typing import TYPE_CHECKING

import anchorkit
from anchorkit.cli import options
from anchorkit.cli.output import say, say_table
from anchorkit.models.downloads import models_folder

if TYPE_CHECKING:
    from anchorkit.workflows.models import NamedModel


def models(*, json: options.Json = False) -> None:
    """Nothing is downloaded."""
    listed = anchorkit.list_models()
    if json:
        print(dumps([asdict(model) for model in listed], default=str))
        return
    trained = [model for model in listed if model.url]
    say_table(
        ("trained model", "classes", "input", "parameters", "GFLOPs", "download", "here", "licence"),
        [
            (
                model.name,
                f"{model.classes} {model.dataset}",
                *_size_and_cost(model),
                f"{(model.file_bytes or 0) / 1e6:.1f} MB",
                "yes" if model.here else "no",
                model.licence,
            )
            for model in trained
        ],
    )
    say(f"\nEach is downloaded into {models_folder()} when it is first used, from its authors:")
    for source in dict.fromkeys(model.source for model in trained):
        say(f"  {source}: {', '.join(model.name for model in trained if model.source == source)}")
    say()
    say_table(
        ("network to train", "task", "input", "parameters", "GFLOPs"),
        [(model.name, model.task, *_size_and_cost(model)) for model in listed if not model.url],
    )


def _size_and_cost(model: "NamedModel") -> tuple[str, str, str]:
    return str(model.size), f"{model.parameters / 1e6:.2f} M", f"{model.flops / 1e9:.2f}"
