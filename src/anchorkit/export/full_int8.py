"""LiteRT's INT8, which has no float layer to fall back on."""

from collections.abc import Callable

from anchorkit.backends.litert.equalise import equalised
from anchorkit.backends.litert.graph import Graph
from anchorkit.backends.litert.int8 import int8_graph
from anchorkit.backends.litert.statistics import measure
from anchorkit.errors import AnchorkitError
from anchorkit.export.calibration import read_calibration
from anchorkit.export.formats import Exported
from anchorkit.export.int8_report import Quantisation, budget_for, timed_outcomes
from anchorkit.export.options import ExportOptions
from anchorkit.inference.detector import Detector
from anchorkit.models.device_file import DeviceFile
from anchorkit.network import Model
from anchorkit.progress import tracked

_BUDGET_FACTOR = 4  # over ONNX's, which may keep its most fragile layers in float


def quantise_fully(
    model: Model,
    options: ExportOptions,
    graph: Graph,
    float_file: DeviceFile,
    encode: Callable[[Graph], DeviceFile],
) -> Exported:
    """Return the INT8 file, provided that it keeps to the budget.

    Args:
        model: The float model.
        options: The export's options, with `calibrate` and `budget`.
        graph: The model's float32 graph.
        float_file: That graph's file.
        encode: Makes the file of an INT8 graph.
    """
    assert options.calibrate is not None
    plain = Detector(float_file)
    calibration = read_calibration(options.calibrate, plain)
    images = tracked(calibration.prepared(plain), "calibrating", slow=True, total=len(calibration.paths))
    file = encode(int8_graph(*equalised(graph, measure(graph, model.network.heads, images))))
    quantised = Detector(file)
    before = calibration.scores(plain, "float32")
    after = calibration.scores(quantised, "every layer in 8 bits")
    allowed = budget_for(options, calibration, _BUDGET_FACTOR)
    if (loss := max((old - new for old, new in zip(before, after, strict=True)), default=0)) > allowed:
        raise AnchorkitError(
            f"INT8 loses {loss:.4f} of AP50 or of AP on {calibration.basis}, over the budget of {allowed:g}",
            "Raise --budget, calibrate on more images, or export with --half.",
        )
    (content,) = file.contents
    sides = (plain, len(float_file.contents[0]), before), (quantised, len(content), after)
    old, new = timed_outcomes(sides, calibration.paths[0])
    report = Quantisation(old, new, calibration.basis, allowed, tuple(sorted(model.weights)), ())
    return Exported(content, int8=report, activation_bytes=file.activation_bytes)
