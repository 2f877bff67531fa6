"""Watches over a guest from within gem5's loop, whoever runs that: marks, cuts, hangs and the end.

Besides the parameters and inputs, the settings may have:

host.hand_over        the mark up to which the quick engine has run the machine
host.window_progress  for a window of --sample in its place, where to stop; also host.window_marks
host.forks            1 to run windows as twzsim_gem5.forks says
host.save_nvm         1 to leave the NVM's pages in nvm.pages at the end
host.cuts             ticks, separated by spaces, at which to save what a power cut would leave
host.cut_time         a tick at which to save the same, as nvm.pages, and stop
host.gdb              1 to wait for gdb
host.profile          1 for a profile and a timeline
host.statistics       1 for each region's
host.debug_flags      gem5's, for the region host.debug_region
host.scripted         1 if the user's script runs the loop
"""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Optional

import m5
from _m5.event import exitSimLoop
from m5 import event

from . import native, takeover
from .counting import counting
from .layout import Layout
from .region_statistics import RegionStatistics
from .tracing import Tracing
from .wiring import is_handed, period

_EXIT = "m5_exit instruction encountered"  # a cause that the standard library knows
_STEP_TICKS = 20_000_003  # between looks at the guest; a prime, so that it beats with no loop
_LONGEST_QUEUE = 1000  # accesses that one instruction might wait behind


def _leave_loop() -> None:
    exitSimLoop(_EXIT, 0, m5.curTick(), 0, False)


class Monitor:
    def __init__(
        self, layout: Layout, values: Mapping[str, Any], ended: Callable[[], None] = lambda: None
    ) -> None:
        """Make it right after the board is instantiated. takeover.begin comes before that."""
        layout.instantiated()
        self.finished = False
        self._layout, self._values, self._ended = layout, values, ended
        self._folder = Path(values["host.folder"])
        own = {key: os.fsencode(str(value)) for key, value in values.items()}
        native.attach(own, self._mark, self._stop)
        *earlier, last = [b"{}"]
        if is_handed(values):
            takeover.load(layout)
        if "host.hand_over" in values:
            *earlier, last = (self._folder / "marks.jsonl").read_bytes().splitlines(keepends=True)
        self._counting = counting(layout, own, period(values))
        self._counting.start(json.loads(last).get("counters", {}))
        folder = os.fsencode(self._folder)
        self._supervisor = native.Supervisor(folder, values["run.timeout"], b"".join(earlier))
        self._exited = False  # the program
        self._next_stuck_look = 0
        self._busy_at: Optional[int] = None  # the micro-ops at that look, if a core was busy
        self._persist = layout.cpus[0].persist.getCCObject()  # it speaks for all cores
        self._cuts = sorted(set(map(int, str(values.get("host.cuts", "")).split())))
        if "host.cut_time" in values:
            self._cuts = [values["host.cut_time"]]
        if self._cuts:
            layout.nvm.track_stores(self._persist)
        self._debugger = None
        if "host.gdb" in values:
            self._debugger = native.Debugger(layout.cpus[0].isa[0].getCCObject(), folder)
        self._statistics = RegionStatistics() if "host.statistics" in values else None
        self._tracing = None
        if "host.debug_flags" in values:
            region = values.get("host.debug_region")
            self._tracing = Tracing(
                values["host.debug_flags"],
                None if region is None else os.fsencode(region),
                self._folder,
                period(values),
            )
        self._gem5s_reset, m5.stats.reset = m5.stats.reset, self._reset_statistics
        self._look_event = event.create(self._look, event.Event.Sim_Exit_Pri)
        self._look_later()
        if "host.window_progress" in values:
            limits = values["host.window_progress"], values["host.window_marks"]
            self._counting.watch_window(os.fsencode(self._folder / "gem5.progress"), *limits)
        elif "host.hand_over" in values:
            if self._tracing and values["host.hand_over"] != native.WORK_PROGRAM:
                self._tracing.mark(native.Mark("begin", native.WORK_PROGRAM))
            self._mark(native.Mark("begin", values["host.hand_over"]))

    def _reset_statistics(self) -> None:
        """Whoever asks for it, no figure of ours may notice."""
        regions = self._statistics.through_a_reset() if self._statistics else nullcontext()
        self._counting.carry(1)
        with regions:
            self._gem5s_reset()
        self._counting.carry(-1)

    def _pc(self) -> int:
        busy = [cpu for cpu in self._layout.cpus if cpu.isa[0].busy()]
        return int((busy or self._layout.cpus)[-1].isa[0].pc())

    def _save_nvm(self, name: str, with_caches: bool = False) -> bool:
        whole: bool = with_caches or self._values["nvm.domain"] == "eadr"
        self._layout.nvm.save(str(self._folder / name), self._persist if whole else None)
        return whole

    def _save_cut(self, tick: int) -> int:
        """Gives the number of stores that it loses."""
        whole = self._save_nvm(f"cut-{tick}.pages")
        lost = {} if whole else self._layout.nvm.unsaved(self._persist)
        (self._folder / f"cut-{tick}.json").write_text(json.dumps({"pc": self._pc(), "lost": lost}))
        return len(lost)

    def _mark(self, mark: Any) -> None:
        if self.finished:
            return
        if (mark.edge, mark.item) == ("begin", native.WORK_PROGRAM):
            m5.stats.reset()  # so that stats.txt leaves the boot out
        self._supervisor.mark(mark, self._counting.mark(mark))
        self._exited |= (mark.edge, mark.item) == ("end", native.WORK_PROGRAM)
        if self._statistics and mark.item == native.WORK_REGION:
            self._statistics.mark(mark.edge, mark.name)
        if self._tracing:
            self._tracing.mark(mark)

    def _stop(self, reason: str, detail: bytes, pc: int) -> None:
        self.finish(reason, detail.decode(errors="replace"), pc)

    def _look_later(self) -> None:
        step = m5.curTick() + _STEP_TICKS - m5.curTick() % _STEP_TICKS
        event.getEventQueue(0).schedule(self._look_event, min([step, *self._cuts[:1]]))

    def _look(self) -> None:
        if self.finished:
            _leave_loop()  # again, since a drain or a script went on
        elif reason := self._reason_to_stop():
            self.finish(*reason)
        self._look_later()

    def _reason_to_stop(self) -> Optional[tuple[str, str]]:
        while self._cuts and self._cuts[0] <= m5.curTick():
            lost = self._save_cut(self._cuts.pop(0))
            if "host.cut_time" in self._values:
                return "cut", str(lost)
        if self._layout.cpus[0].isa[0].hung(self._values["run.hang_time"]) or self._stuck():
            return "hang", ""
        if self._debugger:
            self._debugger.poll()
        waited = self._debugger.seconds_waited() if self._debugger else 0
        reason = self._supervisor.check_in(self._counting.total("instructions"), waited)
        return (reason, "") if reason else None

    def _stuck(self) -> bool:
        """The watchdog takes a core that retires nothing for slow, but none is this slow."""
        if m5.curTick() < self._next_stuck_look:
            return False
        access = sum(
            self._values[each["key"]]
            for each in native.BUILT["parameters"]
            if each["kind"] == "time" and {"nvm", "dram"} & {*each["parts"]}
        )
        patience = self._values["run.hang_time"] + _LONGEST_QUEUE * access
        self._next_stuck_look = m5.curTick() + patience
        busy = any(cpu.isa[0].busy() for cpu in self._layout.cpus)
        retired = self._counting.total("cpu.uops") if busy else None
        earlier, self._busy_at = self._busy_at, retired
        return busy and earlier == retired

    def finish(self, reason: str, detail: str = "", pc: int = 0) -> None:
        if self.finished:
            return
        self.finished, pc = True, pc or self._pc()
        if self._debugger:
            self._debugger.finish(reason, pc)
        if reason == "cut":
            (self._folder / f"cut-{m5.curTick()}.pages").rename(self._folder / "nvm.pages")
        elif self._values.get("host.save_nvm"):
            # Any end but the program's own exit is a power cut.
            self._save_nvm("nvm.pages", with_caches=self._exited)
        if self._statistics and self._exited:
            self._statistics.write(self._folder)
        # Last, as it vouches for the pages
        self._supervisor.stop(reason, detail, pc, self._counting.stop())
        _leave_loop()
        self._ended()
