"""OpenVINO on the CPU."""

import sys
from types import ModuleType


def import_openvino() -> ModuleType:
    """Importing it reports to Intel, unless its telemetry client cannot be imported: it then uses a stub."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino
