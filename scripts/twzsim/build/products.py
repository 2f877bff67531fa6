"""Brings the kernel, the libraries and an engine up to date with SCons, and freezes the products.

Runs use a copy in a folder named by its content, so a rebuild never changes a run under way, and
the name says which build made a result.
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from twzsim.base import processes, progress
from twzsim.base.files import digest, digest_of, locked, write_json
from twzsim.base.host_limits import writing
from twzsim.base.paths import CONFIGS, ROOT, build_folder
from twzsim.build import cache, toolchain
from twzsim.build.gem5 import Gem5
from twzsim.errors import HostError
from twzsim.machine.parameters import declared

NO_COMPILER = "there is no C++ compiler; install g++, or name one with CXX"
_SOURCES = (
    "isa",
    "models",
    "debugger",
    "quick-engine",
    "gem5-ext",
    "guest-kernel",
    "guest-userspace",
    "configs/gem5",
)
_GUEST = ("kernel.elf", "libtwz.a", "libmodule.a", "twix.elf", "pfs.elf")

Products = Mapping[str, Path]  # by their names in the frozen folder


def plugin_folder(gem5: Gem5) -> Path:
    """What a gem5 script puts on sys.path."""
    return build_folder() / f"plugin-{gem5.key}"


def compiler() -> str | None:
    return shutil.which(os.environ.get("CXX", "g++"))


def _host_tools() -> str | None:
    """Changes with the compiler, even behind a wrapper, and with the libraries that it is given."""
    if (name := compiler()) is None:
        return None
    path = Path(name).resolve()
    said = subprocess.run([name, "--version"], capture_output=True, check=False).stdout
    libraries = [version(each) for each in ("unicorn", "capstone", "nlohmann-json")]
    return digest_of([str(path), digest(path), said.hex(), libraries])


def _scons(title: str, arguments: list[str]) -> None:
    if compiler() is None:
        raise HostError(NO_COMPILER)
    out = build_folder()
    log = out / "build.log"
    command = [
        sys.executable,
        "-m",
        "SCons",
        "-Q",
        f"-j{processes.cores()}",
        f"out={out}",
        f"compiler={_host_tools()}",
        *arguments,
    ]
    with progress.step(title) as step:

        def tick() -> None:
            step.say(f"{len(log.read_bytes().splitlines())} steps")

        if processes.run(command, log, tick, folder=ROOT) != 0:
            raise HostError(f"{title} failed:\n{processes.tail(log)}")


def _freeze(products: Products) -> Path:
    def copy(draft: Path) -> None:
        for name, path in products.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, draft / name)

    name = digest_of({name: digest(path) for name, path in products.items()})
    return cache.made(build_folder() / "frozen" / name, copy)


def _source_state() -> str:
    files = [
        ROOT / "SConstruct",
        CONFIGS / "parameters.toml",
        Path(toolchain.__file__),
        toolchain.ZIG,
    ]
    files += [
        path for top in _SOURCES for path in (ROOT / top).rglob("*.*") if path.suffix != ".pyc"
    ]
    return digest_of(
        [(str(path), path.stat().st_size, path.stat().st_ctime_ns) for path in sorted(files)]
    )


def _ensure(name: str, make: Callable[[], Products]) -> Path:
    """Starting SCons takes longer than most runs, so it is skipped while nothing changes."""
    out = build_folder()
    out.mkdir(parents=True, exist_ok=True)
    stamp = out / f"{name}.stamp"
    with writing(out), locked(out / "build.lock"):
        state, tools = _source_state(), _host_tools()
        last = json.loads(stamp.read_text()) if stamp.exists() else {}
        folder = out / "frozen" / Path(last.get("frozen", "")).name
        # A cluster's node may have no compiler, and still use what was built.
        same_tools = tools in (None, last.get("tools"))
        if last.get("state") == state and same_tools and cache.hold(folder):
            return folder
        built = make()
        guest = {file: out / file for file in _GUEST}
        folder = _freeze({**guest, **built})
        write_json(stamp, {"state": state, "tools": tools, "frozen": str(folder)})
        return folder


def guest() -> Path:
    def make() -> Products:
        _scons("building the guest", ["guest"])
        return {}

    return _ensure("guest", make)


def quick() -> Path:
    def make() -> Products:
        _scons("building the guest and the quick engine", ["guest", "quick"])
        names = ("twzsim-guest", "twzsim-probe", "libpersistency.so")
        return {name: build_folder() / name for name in names}

    return _ensure("quick", make)


def plugin(gem5: Gem5) -> Path:
    folder = plugin_folder(gem5)
    package = folder / "twzsim_gem5"

    def make() -> Products:
        places = {
            "plugin": folder,
            "gem5_build": gem5.binary.parent,
            "gem5_source": gem5.source,
            "python_include": gem5.python_include,
        }
        arguments = [
            "guest",
            "quick",
            "plugin",
            *(f"{name}={place}" for name, place in places.items()),
        ]
        _scons("building the guest, the quick engine and the gem5 plug-in", arguments)
        parameters = [asdict(each) for each in declared().values()]
        write_json(
            package / "built.json",
            {
                "gem5": [gem5.version, gem5.compiled],
                "parameters": parameters,
                "python": sys.executable,  # for twzsim_gem5.script to run the command
                "scripts": str(Path(__file__).parents[2]),
            },
        )
        scripts = {path.name: path for path in (CONFIGS / "gem5").glob("*.py")}
        scripts |= {name: folder / name for name in ("self_check", "self_check.elf")}
        scripts["twzsim-guest"] = build_folder() / "twzsim-guest"  # it runs the set-up
        return scripts | {f"twzsim_gem5/{path.name}": path for path in package.glob("[!.]*.*")}

    return _ensure(folder.name, make)
