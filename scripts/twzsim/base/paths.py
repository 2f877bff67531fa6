"""Where the sources are, where builds go, and how a result folder is known."""

import hashlib
import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
INSTALLED = (_PACKAGE / "tree").is_dir()  # a wheel carries the source tree inside the package
ROOT = _PACKAGE / "tree" if INSTALLED else _PACKAGE.parent.parent
CONFIGS = ROOT / "configs"
WORKLOADS = ROOT / "workloads"
RESULT_MARKER = "twzsim-folder.json"  # a folder that has it is a command's --out


def build_folder() -> Path:
    if not INSTALLED and not os.environ.get("TWZSIM_CACHE"):
        return ROOT / "build"
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cache = Path(os.environ.get("TWZSIM_CACHE") or user_cache / "twzsim")
    return cache.resolve() / hashlib.sha256(bytes(ROOT)).hexdigest()[:12]
