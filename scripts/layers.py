"""Checks that C and C++ includes run one way. import-linter does the same for the Python."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from twzsim.base.paths import ROOT

# Each part's folders, lowest first. "" is the files beside them.
LAYERS = {
    "gem5-ext": ("", "compat", "memory", "mmu", "cpu", "instructions", "handover"),
    "quick-engine": (
        *("", "unicorn", "instructions", "memory", "timing", "persistence", "machine", "host"),
    ),
    "guest-kernel": ("abi", "arch", "mm", "nvm", "objects", "threads", "checkpoint", "calls", ""),
    "guest-userspace/twix": ("", "entry", "fs", "memory", "ipc", "process", "proc"),
}
_ROOTS = ("gem5-ext/bindings.cc",)  # they join all of their part's layers
_HOOKS = Path("guest-kernel/checkpoint/hooks.h")  # the one way up
_SHARED = ("isa", "models", "debugger")  # lowest first; both engines are above them
_ENGINES = ("gem5-ext", "quick-engine")
_NAMED_FILE = re.compile(r'^\s*#\s*include\s+"([^"]+)"|"(\.\./[^"]+\.c)"', re.MULTILINE)


def _height(path: Path, part: str) -> int:
    folders = path.relative_to(part).parts[:-1]
    return LAYERS[part].index(folders[0] if folders else "")


def allowed(source: Path, target: Path) -> bool:
    """Both are from the top of the tree."""
    top, other = source.parts[0], target.parts[0]
    if top == "workloads":
        own = Path(*source.parts[:3])
        return target.is_relative_to("workloads/lib") or target.is_relative_to(own)
    if top in _SHARED:
        return other in _SHARED[: _SHARED.index(top) + 1]
    if top in _ENGINES and other != top:
        return other in _SHARED
    for part in LAYERS:
        if source.is_relative_to(part) and target.is_relative_to(part):
            is_down = _height(target, part) <= _height(source, part)
            return is_down or target == _HOOKS or str(source) in _ROOTS
    return True


def uses(root: Path) -> Iterator[tuple[Path, Path]]:
    """Each file of ours that another includes, or that a workload.toml takes from elsewhere"""
    for top in (*LAYERS, *_SHARED, "workloads"):
        for path in sorted((root / top).rglob("*.*")):
            if path.suffix not in (".c", ".h", ".cc", ".hh", ".S", ".toml"):
                continue
            for name in map("".join, _NAMED_FILE.findall(path.read_text())):
                found = [each for each in (path.parent / name, root / name) if each.exists()]
                if found:
                    yield path.relative_to(root), Path(os.path.relpath(found[0], root))


def main() -> int:
    wrong = [(source, target) for source, target in uses(ROOT) if not allowed(source, target)]
    for source, target in wrong:
        print(f"{source} must not use {target}; see Layout in docs/architecture.md")
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
