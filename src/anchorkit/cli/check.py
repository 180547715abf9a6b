"""`anchorkit check`"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from typer import Exit

import anchorkit
from anchorkit.cli import options
from anchorkit.cli.declared import takes
from anchorkit.cli.output import say, say_json
from anchorkit.errors import counted, notices
from anchorkit.inference.measuring_options import CheckOptions

if TYPE_CHECKING:
    from anchorkit.evaluation.suspects import Suspect

_LISTED = 20


@takes(CheckOptions)
def check(data: options.Data, *, json: options.Json = False, **given: Any) -> None:
    """It exits with 1 if any problem is an error."""
    found = anchorkit.check_labels(data, **given)
    if json:
        keys = "line", "severity", "message", "kind", "remedy", "count"
        problems = [{"file": str(p.file), **{key: getattr(p, key) for key in keys}} for p in found.problems]
        ranked = {"suspects": list(map(_as_json, found.suspects))} if "model" in given else {}
        say_json(images=found.images, boxes=found.boxes, classes=found.classes, problems=problems, **ranked)
    else:
        for (severity, kind), group in found.by_kind.items():
            say(f"{severity}: {kind} ({sum(problem.count for problem in group):,})")
            for problem in group:
                say(f"  {problem}")
            for remedy in dict.fromkeys(problem.remedy for problem in group if problem.remedy):
                say(f"  Remedy: {remedy}")
            say()
        if "model" in given:
            _say_suspects(found.suspects)
        totals = f"{counted(found.images, 'image')}, {counted(found.boxes, 'box')}"
        faults = f"{counted(found.errors, 'error')}, {counted(found.warnings, 'warning')}"
        say(f"{totals}, {counted(len(found.classes), 'class')}: {faults}.")
    if report := given.get("report"):
        notices.info(f"Wrote {report}")
    if found.errors:
        raise Exit(1)


def _as_json(suspect: "Suspect") -> dict[str, object]:
    label = suspect.label
    prediction = suspect.prediction
    return {
        "image": str(suspect.image),
        "kind": suspect.kind,
        "box": _rounded(suspect.box),
        "score": round(suspect.score, 6),
        "label": label and {"name": label.name, "file": str(label.file), "line": label.line},
        "prediction": prediction
        and {"name": prediction.name, "box": _rounded(prediction.box), "score": round(prediction.score, 6)},
    }


def _rounded(box: Sequence[float]) -> list[float]:
    return [round(side, 2) for side in box]


def _say_suspects(suspects: Sequence["Suspect"]) -> None:
    say(f"suspect boxes ({len(suspects):,}), likeliest first")
    for one in suspects[:_LISTED]:
        corners = " ".join(f"{side:.0f}" for side in one.box)
        say(f"  {one.score:.2f}  {one.image}: {one.summary}, at {corners}")
    if len(suspects) > _LISTED:
        say("  --report draws them, and --json lists them all.")
    say()
