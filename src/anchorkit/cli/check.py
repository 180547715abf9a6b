"""`anchorkit check`"""

from typing import Any

from typer import Exit

import anchorkit
from anchorkit.cli import options
from anchorkit.cli.declared import takes
from anchorkit.cli.output import say, say_json
from anchorkit.data.options import CheckOptions
from anchorkit.errors import counted, notices


@takes(CheckOptions)
def check(data: options.Data, *, json: options.Json = False, **given: Any) -> None:
    """It exits with 1 if any problem is an error."""
    found = anchorkit.check_labels(data, **given)
    if json:
        keys = "line", "severity", "message", "kind", "remedy", "count"
        problems = [{"file": str(p.file), **{key: getattr(p, key) for key in keys}} for p in found.problems]
        say_json(images=found.images, boxes=found.boxes, classes=found.classes, problems=problems)
    else:
        for (severity, kind), group in found.by_kind.items():
            say(f"{severity}: {kind} ({sum(problem.count for problem in group):,})")
            for problem in group:
                say(f"  {problem}")
            for remedy in dict.fromkeys(problem.remedy for problem in group if problem.remedy):
                say(f"  Remedy: {remedy}")
            say()
        totals = f"{counted(found.images, 'image')}, {counted(found.boxes, 'box')}"
        faults = f"{counted(found.errors, 'error')}, {counted(found.warnings, 'warning')}"
        say(f"{totals}, {counted(len(found.classes), 'class')}: {faults}.")
    if report := given.get("report"):
        notices.info(f"Wrote {report}")
    if found.errors:
        raise Exit(1)
