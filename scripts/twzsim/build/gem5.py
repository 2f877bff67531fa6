"""Finds the user's gem5, and checks that the plug-in can be built for it."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from twzsim.base.files import digest_of, write_json
from twzsim.base.paths import CONFIGS, build_folder
from twzsim.errors import InputError

TESTED = ((24, 0), (25, 1))  # a later version is tried, and marked as untested
_ANSWER = "twzsim-identity "


@dataclass(frozen=True)
class Gem5:
    binary: Path
    source: Path
    version: str
    compiled: str
    python_include: str
    key: str  # changes when the binary does

    @property
    def tested(self) -> bool:
        return _series(self.version) in TESTED

    def require_latest(self, what: str) -> None:
        if _series(self.version) < max(TESTED):
            latest = ".".join(map(str, max(TESTED)))
            raise InputError(f"{what} needs gem5 {latest}, and {self.binary} is {self.version}")


def _series(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def unsupported(binary: Path, version: str, why: str) -> InputError:
    names = " and ".join(f"{year}.{number}" for year, number in TESTED)
    return InputError(f"twzsim works with gem5 {names}; {binary} is gem5 {version}, {why}")


def named(option: str | None) -> str | None:
    return option or os.environ.get("GEM5") or shutil.which("gem5.opt")


def _identify(binary: Path, key: str) -> dict[str, Any]:
    remembered = build_folder() / f"gem5-{key}.json"
    if remembered.exists():
        return dict(json.loads(remembered.read_text()))
    with tempfile.TemporaryDirectory() as folder:
        command = [str(binary), f"--outdir={folder}", str(CONFIGS / "gem5/identify.py")]
        try:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, timeout=120, check=False
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise InputError(f"cannot run {binary} as gem5: {error}") from error
    for line in done.stdout.decode(errors="replace").splitlines():
        if line.startswith(_ANSWER):
            identity = dict(json.loads(line.removeprefix(_ANSWER)))
            remembered.parent.mkdir(parents=True, exist_ok=True)
            write_json(remembered, identity)
            return identity
    said = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
    raise InputError(f"{binary} is not a working gem5" + "".join(f": {line}" for line in said))


def _check_build(binary: Path, identity: dict[str, Any]) -> None:
    if "X86" not in identity["isas"]:
        isas = ", ".join(identity["isas"]) or "no ISA"
        raise InputError(f"{binary} is built for {isas}; twzsim needs gem5's X86 build")
    if not identity["tracing"] or binary.suffix == ".debug":
        variant = "debug" if identity["tracing"] else "fast"
        raise InputError(f"{binary} is gem5's {variant} variant; twzsim needs the opt variant")
    series = _series(identity["version"])
    if series not in TESTED and series < max(TESTED):
        raise unsupported(binary, identity["version"], "which the plug-in does not match")


def _check_headers(gem5: Gem5) -> None:
    if not (gem5.binary.parent / "params/X86TLB.hh").exists():
        raise InputError(
            f"{gem5.binary} is not in its build folder, whose generated headers the plug-in needs;"
            " name the binary there, or a symbolic link to it"
        )
    version_file = gem5.source / "src/base/version.cc"
    if not version_file.exists():
        raise InputError(f"gem5's source is not in {gem5.source}; name its folder with GEM5_SOURCE")
    found = re.search(r'gem5Version = "(.*)"', version_file.read_text())
    if found is None or found[1] != gem5.version:
        raise InputError(
            f"{gem5.binary} is gem5 {gem5.version}, but the source in {gem5.source} is"
            f" {found[1] if found else 'of no known version'}, so the plug-in would not match it"
        )
    if not (Path(gem5.python_include) / "Python.h").exists():
        raise InputError(f"the headers of gem5's Python are not in {gem5.python_include}")


def inspect(name: str) -> Gem5:
    binary = Path(shutil.which(name) or name).resolve()
    if not binary.is_file():
        raise InputError(f"there is no gem5 binary at {name}")
    key = digest_of([str(binary), binary.stat().st_size, binary.stat().st_mtime_ns])
    identity = _identify(binary, key)
    _check_build(binary, identity)
    source = Path(os.environ.get("GEM5_SOURCE") or binary.parent.parent.parent).resolve()
    gem5 = Gem5(
        binary, source, identity["version"], identity["compiled"], identity["python_include"], key
    )
    _check_headers(gem5)
    return gem5
