"""Loads the shared library, once it is known to match the running gem5."""

import importlib
import json
from pathlib import Path
from typing import Any

import _m5.core

from . import compat  # type: ignore[attr-defined]  # the build copies it here

BUILT: dict[str, Any] = json.loads(Path(__file__).with_name("built.json").read_text())

_running = [_m5.core.gem5Version, _m5.core.compileDate]
if _running != BUILT["gem5"] or not _m5.core.TRACING_ON:
    raise ImportError(
        "this plug-in was built for gem5 {} (opt) of {}, not for {} of {};".format(
            *BUILT["gem5"], *_running
        )
        + " twzsim builds one for each gem5 binary"
    )

_library = importlib.import_module("._native", __package__)
Debugger, Supervisor, Mark = _library.Debugger, _library.Supervisor, _library.Mark
RegionStatistics, attach = _library.RegionStatistics, _library.attach
Takeover = _library.Takeover
Counting, moment_of_parts = _library.Counting, _library.moment_of_parts
WORK_PROGRAM, WORK_SETUP_DONE = _library.WORK_PROGRAM, _library.WORK_SETUP_DONE
WORK_REGION = _library.WORK_REGION
for _name in dir(_library):
    if _name.endswith("Params"):
        compat.register(_name.removesuffix("Params"), _library)
