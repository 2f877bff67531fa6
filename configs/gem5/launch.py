"""What the run scripts share. Their one argument is the settings file that twzsim writes."""

import ctypes
import json
import os
import signal
import sys
from pathlib import Path
from typing import Any

_PR_SET_PDEATHSIG = 1

ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # never outlive the command
if os.environ.get("TWZSIM_PARENT", str(os.getppid())) != str(os.getppid()):
    sys.exit("twzsim ended while gem5 was starting")
SETTINGS: dict[str, Any] = json.loads(Path(sys.argv[1]).read_text())
FOLDER = Path(SETTINGS["host.folder"])
sys.path.insert(0, SETTINGS["host.plugin"])
