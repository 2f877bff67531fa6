"""What the run scripts share. Their one argument is the settings file that twzsim writes."""

import json
import os
import sys
from pathlib import Path
from typing import Any

SETTINGS: dict[str, Any] = json.loads(Path(sys.argv[1]).read_text())
FOLDER = Path(SETTINGS["host.folder"])
sys.path.insert(0, SETTINGS["host.plugin"])

from twzsim_gem5.forks import die_with  # noqa: E402 - it is on that path

die_with(int(os.environ.get("TWZSIM_PARENT", os.getppid())))
