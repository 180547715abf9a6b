"""`anchorkit anchors`"""

from typing import Annotated, Any

from typer import Option

import anchorkit
from anchorkit.anchors.options import StudyOptions, TrialOptions
from anchorkit.cli import options
from anchorkit.cli.declared import takes
from anchorkit.cli.output import say
from anchorkit.data.options import DataOptions
from anchorkit.errors import notices
from anchorkit.options import Options

_K = Annotated[
    str | None, Option("-k", metavar="N|auto", help="How many anchors.  [default: the target's, or 5]")
]
_Trial = Annotated[bool, Option("--trial", help="Find out whether they help, by short paired trainings.")]


@takes(StudyOptions)
@takes(TrialOptions, without=("cfg", "seed", "skip_bad"))
@takes(DataOptions)
def anchors(
    data: options.Data, k: _K = None, trial: _Trial = False, json: options.Json = False, **given: Any
) -> None:
    """The anchors are designed for the dataset's training split."""
    from anchorkit.cli.anchors_output import say_study, say_study_json

    def part(kind: type[Options]) -> dict[str, Any]:
        return {one.name: given.get(one.name) for one in kind.declared()}

    TrialOptions.parse(**part(TrialOptions))  # a mistake in these should not wait for the study to end
    dataset = anchorkit.read_dataset(data, **part(DataOptions))
    study = anchorkit.study_anchors(dataset, k, **part(StudyOptions))
    if not json:
        say_study(study)
    tried = anchorkit.trial_anchors(study, dataset, **part(TrialOptions)) if trial else None
    if json:
        notices.info(f"{study.basis}.")
        say_study_json(study, tried)
    elif tried:
        say(f"\n{tried.verdict}")
    for path in filter(None, (given.get("write"), given.get("report"))):
        notices.info(f"Wrote {path}")
