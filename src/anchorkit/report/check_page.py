"""The page that `anchorkit check --report` writes."""

from pathlib import Path

import numpy as np

from anchorkit.data.checks import Checkup
from anchorkit.errors import Problem
from anchorkit.report.page import box_url, render

_LISTED, _DRAWN = 200, 24  # of each kind


def check_page(checkup: Checkup, path: Path) -> str:
    groups = [
        {
            "severity": severity,
            "kind": kind,
            "count": sum(problem.count for problem in problems),
            "remedies": list(dict.fromkeys(problem.remedy for problem in problems if problem.remedy)),
            "listed": problems[:_LISTED],
            "drawn": [(url, problem) for problem in problems[:_DRAWN] if (url := _picture(problem))],
        }
        for (severity, kind), problems in checkup.by_kind.items()
    ]
    return render("check.html", title=f"Check of {path.resolve().name}", checkup=checkup, groups=groups)


def _picture(problem: Problem) -> str | None:
    return box_url(problem.image, np.array(problem.box)) if problem.box else None
