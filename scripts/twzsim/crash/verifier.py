"""Boots what a cut may leave, on the quick engine whichever made the cut, and runs `verify`."""

import hashlib
import shutil
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from queue import LifoQueue

from twzsim.crash import cuts, reboots, trace
from twzsim.crash.cuts import Cut
from twzsim.crash.plan import Campaign
from twzsim.crash.search import Boot, Search
from twzsim.crash.trace import Owner
from twzsim.errors import GuestError
from twzsim.machine.parameters import Value
from twzsim.run import engines, readback
from twzsim.run.job import Job
from twzsim.run.measurements import read_marks
from twzsim.run.simulation import simulate
from twzsim.store import check, medium, nvm_image, pfs
from twzsim.store.nvm_image import Pages

_LEAST_BUDGET = 20_000_000
_BUDGET_IN_RUNS = 10
_WORDS_KEPT = 4_000_000  # that known boots read
# Nobody asks how long a recovery takes, and each boot must copy what it changes of the model.
_SMALL_CACHES: dict[str, Value] = {
    "l3.size": 0,
    "l2.size": 64 << 10,
    "l2.ways": 4,
    "l1d.prefetcher": "none",
    "l2.prefetcher": "none",
}


@dataclass(frozen=True)
class Verdict:
    cut: Cut  # with those that followed it, and the stores whose loss failed it
    failure: GuestError | None
    outputs: Collection[str]
    lossy: bool
    states: Collection[str]  # the digests of all that was booted


class _Worker:
    def __init__(self, rebooter: reboots.Rebooter) -> None:
        self.rebooter = rebooter
        self.states: set[str] = set()  # of its present cut
        self._pages: Pages = {}
        self._digest = 0

    def note(self, pages: Pages) -> str:
        """Their digest, for the work of the pages that differ from the last"""
        for offset, page in pages.items() ^ self._pages.items():
            own = hashlib.sha256(offset.to_bytes(8) + page).digest()
            self._digest ^= int.from_bytes(own[:12])
        self._pages = pages
        self.states.add(state := f"{self._digest:x}")
        return state


def job_for(job: Job, campaign: Campaign, instructions: int) -> Job:
    """`job` has the program that verifies, and `instructions` are those of the run that is cut."""
    engine = engines.prepare(engines.choose("quick")) if job.engine.choice.gem5 else job.engine
    budget = campaign.budget or max(_LEAST_BUDGET, _BUDGET_IN_RUNS * instructions)
    host: dict[str, Value] = {"host.reads": 1, "host.budget": budget}
    host |= {"run.fast_forward": "on"} if campaign.untimed else {}
    return replace(
        job,
        engine=engine,
        machine=job.machine.changed(_SMALL_CACHES),
        arguments=tuple(campaign.verify_arguments),
        input=None,
        host={**job.host, **host, **trace.engine_settings(job.program)},
    )


class Verifier:
    def __init__(
        self, job: Job, campaign: Campaign, out: Path, own: set[int], keep: bool = False
    ) -> None:
        """`own` are the words that the program stored. With `keep`, a violation gets a folder."""
        self._job, self._campaign, self._out, self._own, self._keep = job, campaign, out, own, keep
        self.has_read_own = not own
        self._known: dict[str, Boot] = {}
        self._words_known = 0
        self._idle = LifoQueue[_Worker]()

    @contextmanager
    def running(self, at_once: int) -> Iterator[None]:
        folder = self._out / "boots"
        with ExitStack() as stack:
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            for number in range(at_once):
                rebooter = stack.enter_context(reboots.started(self._job, folder / str(number)))
                self._idle.put(_Worker(rebooter))
            yield

    def _check_store(self, pages: Pages) -> None:
        image = self._job.image or self._out / "run/nvm.superblock"
        try:
            with medium.opened(image, "the store", pages.items()) as left:
                pfs.checked(left)
                if self._campaign.check_store:
                    check.checked(left)
        except medium.DamageError as error:
            raise GuestError(str(error)) from error

    def _new_boot(self, rebooter: reboots.Rebooter, pages: Pages) -> Boot:
        try:
            if self._campaign.check_store or self._job.program.twix:
                self._check_store(pages)
        except GuestError as error:
            return Boot(error, None)
        rebooter.boot(pages)
        outcome: str | GuestError = readback.console(rebooter.folder)
        try:
            readback.require_success(self._job, rebooter.folder, read_marks(rebooter.folder))
        except GuestError as error:
            outcome = error
        reads = trace.words_read(rebooter.folder)
        self.has_read_own = self.has_read_own or not self._own.isdisjoint(reads)
        # The host's checks read what the kernel's recovery may not.
        blind = self._campaign.check_store or Owner.KERNEL in self._campaign.scope
        return Boot(outcome, None if blind else reads)

    def _boot(self, worker: _Worker, pages: Pages) -> Boot:
        """Runs repeat exactly, so a state is booted only once."""
        state = worker.note(pages)
        if known := self._known.get(state):
            return known
        if self._words_known > _WORDS_KEPT:
            self._known, self._words_known = {}, 0
        boot = self._known[state] = self._new_boot(worker.rebooter, pages)
        self._words_known += len(boot.reads or ()) + 64
        return boot

    def _boot_alone(self, folder: Path, pages: Pages, host: dict[str, Value]) -> None:
        folder.mkdir(exist_ok=True)
        nvm_image.write_pages(folder / "survived.pages", pages)
        host = {**self._job.host, **host, "host.nvm_pages": str(folder / "survived.pages")}
        simulate(replace(self._job, host=host), folder)

    def _explained(self, failure: GuestError, folder: Path, pages: Pages) -> GuestError:
        """A boot of its own leaves a folder, and can name the code of libraries."""
        naming = trace.naming_settings(self._job.program)
        try:
            if self._keep or naming:
                self._boot_alone(folder, pages, naming)
        except GuestError as error:
            return error if "engine" in failure.details else failure  # or else the host's check
        return failure

    def _verify(self, worker: _Worker, cut: Cut) -> Verdict:
        campaign, folder = self._campaign, self._out / f"cut-{cut.number}"
        lossy, outputs, worker.states = False, set(), set()
        while True:
            generator = cuts.generator_for(campaign.seed, cut.number, len(cut.moments))
            search = Search(cut, partial(self._boot, worker), generator)
            failed = search.run(campaign.states)
            lossy = lossy or bool(cut.lost) or len(search.tried) > 1
            if failed:
                assert isinstance(failed.outcome, GuestError)
                failure = self._explained(failed.outcome, folder, search.pages(failed.state))
                cut = replace(cut, lost=search.lost(failed))
                return Verdict(cut, failure, (), lossy, worker.states)
            outputs |= {str(each.outcome) for each in search.tried}
            if len(cut.moments) > campaign.recovery_cuts:
                shutil.rmtree(folder, ignore_errors=True)
                return Verdict(cut, None, outputs, lossy, worker.states)
            chosen = generator.choice(search.tried)
            pages = search.pages(chosen.state)
            self._boot_alone(folder, pages, trace.tracing_settings(self._job.program))
            recovery = cuts.Replay(self._job, folder, campaign.scope, pages)
            again = recovery.cut(cut.number, recovery.sites.any(generator))
            cut = replace(again, moments=[*cut.moments, *again.moments], lost=search.lost(chosen))

    def verify(self, cut: Cut) -> Verdict:
        worker = self._idle.get()
        try:
            return self._verify(worker, cut)
        finally:
            self._idle.put(worker)
