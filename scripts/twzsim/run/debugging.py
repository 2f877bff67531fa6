"""--gdb: the script that attaches gdb to a run. The engines' side is in debugger/."""

import os
import re
import shlex
import shutil
from pathlib import Path

from twzsim.base import progress
from twzsim.base.paths import ROOT
from twzsim.base.text import plain
from twzsim.errors import InputError
from twzsim.guest import executables
from twzsim.guest.programs import Program
from twzsim.run.folders import PROGRAM

NOTE = "gdb was attached, which can change timing and memory: do not publish these figures."

_SETTINGS = (
    "set osabi none",  # gdb then takes the engine's list of modules
    "set trust-readonly-sections on",  # code can be read before its pages are mapped
    "set breakpoint pending on",
    "set can-use-hw-watchpoints 0",
)


def _word(path: Path | str) -> str:
    return re.sub(r"""([\s'"\\])""", r"\\\1", str(path))


class Invitation:
    """Tells the user how to attach, once the engine listens."""

    def __init__(self, folder: Path, kernel: Path, program: Program, sources: Path) -> None:
        if not f"{folder}{sources}".isprintable():
            raise InputError("gdb cannot be given a folder whose name has a control character")
        self._port, self._script = folder / "gdb.port", folder / "gdbinit"
        self._port.unlink(missing_ok=True)
        self._sent = False
        for module in program.modules:
            shutil.copy(module.path, folder / f"module-{module.name.encode().hex()}.elf")
        self._lines = [
            *_SETTINGS,
            f"directory {_word(sources)} {_word(ROOT)}",
        ]
        if program.executable:
            copy = _word(folder / PROGRAM)
            self._lines.append(f"file {copy}")
            if base := executables.base_of(program.executable):
                self._lines.append(f"symbol-file -o {base:#x} {copy}")
        for name, path in (("kernel.elf", kernel), ("twix.elf", program.twix)):
            if path:
                self._lines.append(f"add-symbol-file {_word(shutil.copy(path, folder / name))}")

    def send_when_ready(self) -> None:
        if self._sent or not self._port.exists() or not (port := self._port.read_text().strip()):
            return
        self._sent = True
        lines = [*self._lines, f"target remote 127.0.0.1:{port}"]
        self._script.write_bytes(os.fsencode("".join(f"{line}\n" for line in lines)))
        command = shlex.join(["gdb", "-q", "-x", str(self._script)])
        progress.tell(f"Waiting for gdb. In another terminal, run:\n  {plain(command)}")
