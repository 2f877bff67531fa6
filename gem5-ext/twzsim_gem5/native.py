"""Loads the shared library, once it is known to match the running gem5."""

import importlib
import json
from pathlib import Path

import _m5.core

from . import compat

BUILT = json.loads(Path(__file__).with_name("built.json").read_text())

_running = [_m5.core.gem5Version, _m5.core.compileDate]
if _running != BUILT["gem5"] or not _m5.core.TRACING_ON:
    raise ImportError(
        "this plug-in was built for gem5 {} (opt) of {}, not for {} of {};".format(
            *BUILT["gem5"], *_running
        )
        + " twzsim builds one for each gem5 binary"
    )

_library = importlib.import_module("._native", __package__)
Debugger = _library.Debugger
for _name in dir(_library):
    if _name.endswith("Params"):
        compat.register(_name.removesuffix("Params"), _library)
