"""`anchorkit detect`"""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from anchorkit.cli import options
from anchorkit.cli.output import say
from anchorkit.errors import AnchorkitError, notices
from anchorkit.files import check_free, staged, write_file
from anchorkit.inference.selection import Selection


def detect(
    model: options.ModelPath,
    sources: Annotated[list[Path], Argument(metavar="SOURCE...", help="Images, or folders of them.")],
    threshold: options.Threshold = Selection.threshold,
    out: Annotated[
        Path | None,
        Option(
            metavar="PATH", help="A folder or picture for the drawn boxes, or a .jsonl file for the results."
        ),
    ] = None,
    weights: options.Weights = None,
    names: options.Names = None,
    size: options.InputSize = None,
    resize: options.ResizeMode = None,
    resample: options.Resample = "opencv",
    iou: options.Iou = Selection.iou,
    max_detections: options.MaxDetections = Selection.max_detections,
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Find objects in images."""
    from anchorkit.inference.detector import Detector
    from anchorkit.media.draw import draw_detections
    from anchorkit.media.images import encode_image, read_image, size_of
    from anchorkit.workflows.detect import JSON_SUFFIXES, find_images, json_line, picture_paths

    images = find_images(sources)
    results = out if out and out.suffix.lower() in JSON_SUFFIXES else None
    if results:
        check_free(results, overwrite)
    pictures = picture_paths(images, out, overwrite) if out and not results else {}
    detector = Detector(
        model,
        weights=weights,
        names=names,
        size=size,
        resize=resize,
        resample=resample,
        threshold=threshold,
        iou=iou,
        max_detections=max_detections,
        threads=threads,
    )
    notices.info(f"Detecting at {detector.resize}.")
    unreadable = 0
    with ExitStack() as stack:
        lines = stack.enter_context(stack.enter_context(staged(results)).open("w")) if results else None
        for path in images:
            try:
                image = read_image(path)
            except AnchorkitError as error:
                if len(images) == 1:
                    raise
                notices.warning(f"error: {error}")
                unreadable += 1
                continue
            found = detector(image)
            line = json_line(path, size_of(image), found, detector.names)
            if lines:
                print(line, file=lines)
            if pictures:
                drawn = draw_detections(image, found, detector.names)
                write_file(pictures[path], encode_image(drawn, pictures[path].suffix))
            if json:
                print(line)
                continue
            say(f"{path}: {len(found)} found")
            for box, score, class_id in zip(found.xyxy, found.scores, found.class_ids, strict=True):
                say(f"  {detector.names[class_id]}  {score:.2f}  {' '.join(f'{side:.0f}' for side in box)}")
    if unreadable:
        notices.warning(f"{unreadable:,} of {len(images):,} images could not be read.")
        raise Exit(2)
