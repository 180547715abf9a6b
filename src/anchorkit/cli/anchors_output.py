"""An anchor study, as text or as JSON."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from anchorkit.anchors.grid import GridAnchors
from anchorkit.anchors.study import Study
from anchorkit.cli.output import say, say_json, say_table
from anchorkit.network.heads import CELL_DECIMALS

if TYPE_CHECKING:
    from anchorkit.workflows.trial import Trial

_CLASSES_SHOWN = 8


def say_study(study: Study) -> None:
    say(f"Mean IoU {study.score.mean_iou:.2%} with k = {len(study.anchors)}, on {study.basis}.")
    for sentence in filter(None, (study.ceiling_text, study.why_k)):
        say(sentence)
    say(f"\n{study.target.where}:\n" if study.target.where else "")
    say(study.paste)
    if study.curve:
        say()
        rows = [(str(p.k), f"{p.mean_iou:.1%}", f"{p.head_parameters:,}") for p in study.curve]
        say_table(("k", "mean IoU", "head parameters"), rows)
    say()
    _say_comparison(study)
    say(f"\n{study.verdict}\n")
    heads = [
        (f"stride {head.stride:g}", f"{head.boxes / study.score.boxes:.1%}", f"{head.collisions:,}")
        for head in study.load.heads
    ]
    say_table(("head", "boxes", "collisions"), heads)
    for note in study.head_notes:
        say(note)


def _say_comparison(study: Study) -> None:
    sets = study.contenders
    rows = [
        ["anchors", *(str(len(one.anchors)) for one in sets)],
        ["best possible recall", *(f"{one.score.recall:.1%}" for one in sets)],
        ["ratio fitness", *(f"{one.score.fitness:.1%}" for one in sets)],
        ["mean IoU", *(f"{one.score.mean_iou:.1%}" for one in sets)],
    ]
    if sets[0].validation:
        rows.append(["  on validation", *(f"{one.held_out.mean_iou:.1%}" for one in sets)])
    for size, fit in study.score.by_size.items():
        cells = [f"{one.score.by_size[size].mean_iou:.1%}" for one in sets]
        rows.append([f"  {size} ({fit.boxes:,})", *cells])
    classes = sorted(study.score.by_class.items(), key=lambda item: item[1].mean_iou)
    for name, fit in classes[:_CLASSES_SHOWN]:
        cells = [f"{one.score.by_class[name].mean_iou:.1%}" for one in sets]
        rows.append([f"  {name} ({fit.boxes:,})", *cells])
    say_table(["", *(one.name for one in sets)], rows)
    if len(classes) > _CLASSES_SHOWN:
        say(f"  (the {_CLASSES_SHOWN} worst-fitted of {len(classes)} classes; --json and --report have all)")


def say_study_json(study: Study, trial: "Trial | None") -> None:
    anchors = study.anchors
    target = study.target
    more: dict[str, object] = {}
    if len(target.strides) == 1:
        more["cells"] = anchors.cells(target.strides[0]).round(CELL_DECIMALS).tolist()
    if isinstance(anchors, GridAnchors):
        more |= {"sizes": anchors.sizes, "ratios": anchors.ratios}
    if study.curve:
        more["curve"] = [point._asdict() for point in study.curve]
    if trial:
        more["trial"] = {**vars(trial), "gain": trial.gain, "margin": trial.margin, "verdict": trial.verdict}
    optional = {"ceiling": study.ceiling, "why_k": study.why_k, "unbanded_iou": study.unbanded_iou}
    say_json(
        anchors=anchors.shapes.round(4).tolist(),
        masks=anchors.masks,
        **asdict(study.score),
        images=study.images,
        size=anchors.resize.size,
        resize=anchors.resize.mode,
        paste=study.paste,
        verdict=study.verdict,
        good_enough=study.good_enough,
        compared={
            one.name: {
                "anchors": one.anchors.shapes.round(4).tolist(),
                **asdict(one.score),
                "validation": one.validation and asdict(one.validation),
            }
            for one in study.contenders
        },
        **asdict(study.load),
        **more,
        **{key: value for key, value in optional.items() if value is not None},
    )
