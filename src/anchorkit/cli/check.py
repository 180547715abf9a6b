"""`anchorkit check`"""

from typer import Exit

from anchorkit.cli import options
from anchorkit.cli.output import say, say_json
from anchorkit.errors import counted, notices


def check(
    data: options.Data,
    split: options.Split = None,
    format: options.Format = None,
    images: options.Images = None,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """List every problem in a dataset. Exits with 1 if any is an error."""
    from anchorkit.workflows.check import check_labels

    found = check_labels(data, split, format=format, images=images, report=report, overwrite=overwrite)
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
        totals = (
            counted(found.images, "image"),
            counted(found.boxes, "box"),
            counted(len(found.classes), "class"),
        )
        say(f"{', '.join(totals)}: {counted(found.errors, 'error')}, {counted(found.warnings, 'warning')}.")
    if report:
        notices.info(f"Wrote {report}")
    if found.errors:
        raise Exit(1)
