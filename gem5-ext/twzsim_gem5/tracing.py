"""Has gem5's debug flags on within one region. twzsim.run.traces then adds the symbols."""

import difflib
from pathlib import Path
from typing import Any, Optional

import m5
from _m5.debug import SimpleFlag
from m5 import debug, event, trace

from . import native

RAW = "trace.raw"
_PASSES = "trace.passes"  # for each: how it ended, and the tick and the file's size at both ends
_LINGER_CYCLES = 16  # O3 prints an instruction's stages when it frees it, after it has retired


class UnknownFlagError(Exception):
    pass


def _simple_flags(names: str) -> set[str]:
    for word in names.split(","):
        name = word.lstrip("+-")
        if name not in debug.flags:
            near = difflib.get_close_matches(name, list(debug.flags), n=1)
            advice = f"did you mean {near[0]!r}?" if near else "see gem5.opt --debug-help"
            raise UnknownFlagError(f"gem5 has no debug flag {name!r}; {advice}")
        debug.flags[name].tracing = not word.startswith("-")
    on = {name for name, flag in debug.flags.items() if type(flag) is SimpleFlag and flag.tracing}
    _set(on, False)
    return on - {"ExecSymbol"}  # gem5 knows only the kernel's


def _set(flags: set[str], on: bool) -> None:
    for name in flags:
        debug.flags[name].tracing = on


class Tracing:
    def __init__(self, flags: str, region: Optional[bytes], folder: Path, period: int) -> None:
        """Without a region, the whole program is traced."""
        wanted = _simple_flags(flags)
        # O3 looks at this one as it fetches, which may be before the mark. Alone it prints nothing.
        _set(wanted & {"ExecEnable"}, True)
        self._flags, self._lingering = wanted - {"ExecEnable"}, wanted & {"O3PipeView"}
        self._region, self._folder, self._period = region, folder, period
        self._begun: list[tuple[int, int]] = []
        trace.output(RAW)

    def _now(self) -> tuple[int, int]:
        return m5.curTick(), (self._folder / RAW).stat().st_size

    def mark(self, mark: Any) -> None:
        item = native.WORK_PROGRAM if self._region is None else native.WORK_REGION
        if mark.item != item or self._region not in (None, mark.name):
            return
        if mark.edge == "begin":
            self._begun.append(self._now())
            _set(self._flags, True)
        elif self._begun:
            with (self._folder / _PASSES).open("a") as file:
                print(mark.edge, *self._begun.pop(), *self._now(), file=file)
            _set(self._flags - self._lingering, bool(self._begun))
            later = event.create(lambda: _set(self._lingering, bool(self._begun)))
            event.getEventQueue(0).schedule(later, m5.curTick() + _LINGER_CYCLES * self._period)
