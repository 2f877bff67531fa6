"""Check the compilers, the build folder and gem5, and say which engine is the default."""

import os
import platform
from argparse import ArgumentParser, Namespace
from importlib.metadata import version
from typing import Any

from twzsim.base.paths import build_folder
from twzsim.build import gem5, products
from twzsim.commands import display, shared
from twzsim.errors import HostError, InputError, TwzsimError


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_gem5(parser)


def execute(arguments: Namespace) -> dict[str, Any]:
    problems: list[TwzsimError] = []
    checks = {
        "host": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "c++ compiler": products.compiler() or "none",
        **{name: version(name) for name in ("ziglang", "unicorn", "capstone", "scons")},
        "build folder": str(build_folder()),
        "gem5": "none found",
        "default engine": "quick",
    }
    if checks["host"] != "Linux x86_64":
        problems.append(HostError("twzsim runs only on x86-64 Linux"))
    if products.compiler() is None:
        problems.append(HostError(products.NO_COMPILER))
    nearest = next(path for path in (build_folder(), *build_folder().parents) if path.exists())
    if not os.access(nearest, os.W_OK):
        problems.append(HostError(f"cannot write to {nearest}; name a folder with TWZSIM_CACHE"))
    elif name := gem5.named(arguments.gem5):
        checks["default engine"] = "gem5"
        try:
            found = gem5.inspect(name)
            checks["gem5"] = f"{found.version} at {found.binary}"
            checks["gem5"] += "" if found.tested else " (untested)"
            checks["plug-in folder"] = str(products.plugin_folder(found))
        except InputError as error:
            checks["gem5"] = "unusable"
            problems.append(error)
    if not arguments.json:
        display.table("This installation", ["part", "found"], checks.items())
    if problems:
        raise type(problems[0])("; ".join(map(str, problems)), checks=checks)
    return {"checks": checks}
