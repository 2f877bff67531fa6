"""Power cuts under checkpoints. What survives is not verified but restored, and runs to its end."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from twzsim.base.files import digest
from twzsim.crash.plan import Campaign
from twzsim.crash.regions import Times
from twzsim.errors import GuestError
from twzsim.guest import checkpoint_settings as settings
from twzsim.machine.parameters import Value
from twzsim.run import checkpoint_reports as reports
from twzsim.run import engines
from twzsim.run.client import Session
from twzsim.run.job import Job
from twzsim.run.measurements import read_marks
from twzsim.run.readback import kernel_log
from twzsim.run.simulation import simulate
from twzsim.store import check, checkpoint, medium, nvm_image

_RING_0 = 1 << 63
Sites = Mapping[int, int]  # how many stores, flushes and fences each instruction made in the NVM


@dataclass
class Life:
    """One run of the program, over all its boots."""

    client: Session | None
    console: bytes = b""  # as someone outside saw it
    cuts: list[tuple[str, int]] = field(default_factory=list)  # each moment, and its PC
    lost: int = 0
    states: set[str] = field(default_factory=set)  # the digest of what each cut left
    pages: Path | None = None
    failure: GuestError | None = None


def _sites(folder: Path) -> Sites:
    pairs = (line.split() for line in (folder / "nvm.sites").read_text().splitlines())
    return dict(sorted((int(pc), int(count)) for pc, count in pairs if int(pc) >= _RING_0))


class Cutter:
    """Half of the cuts fall evenly over time, and half at the kernel's stores, flushes and fences,
    where an instruction's share does not depend on how often it runs. gem5, and a campaign in a
    region, cut only by time.
    """

    def __init__(self, job: Job, out: Path, campaign: Campaign) -> None:
        """`out` has a whole run, which counted its sites."""
        self._first = job
        quick = engines.prepare(engines.choose("quick")) if job.engine.choice.gem5 else job.engine
        self._later = replace(job, engine=quick, same_run=True)
        self._out, self._campaign = out, campaign
        console = out / "run/console"
        self._expected = console.read_bytes() if console.exists() else b""
        end = read_marks(out / "run")[-1]["cycles"] * job.machine.cycle_picoseconds()
        self._whole, self._times = (
            Times(job, out / "run", r, end) for r in (None, campaign.region)
        )
        self._whole.check(campaign.at)
        self._sites = {} if job.engine.choice.gem5 else _sites(out / "run")
        self._restore_sites = self._sites_of_a_restore() if campaign.recovery_cuts else {}

    def _new_life(self) -> Life:
        job = self._first
        return Life(Session(job.program.client, job.arguments) if job.program.client else None)

    def _sites_of_a_restore(self) -> Sites:
        life, folder = self._new_life(), self._out / "restore"
        cut: dict[str, Value] = {"host.cut_time": self._whole.end * 2 // 3, "host.cut_seed": 0}
        try:
            self._boot(life, cut, folder)
            self._boot(life, {"host.sites": 1}, folder)
        except GuestError:
            return {}  # the cuts themselves will show it
        return {pc: count for pc, count in _sites(folder).items() if pc not in self._sites}

    def _moment(self, generator: random.Random, sites: Sites, times: Times) -> dict[str, Value]:
        seed: dict[str, Value] = {"host.cut_seed": generator.getrandbits(63)}
        if not sites or generator.random() < 0.5:
            return seed | {"host.cut_time": times.any(generator)}
        pc = generator.choice(list(sites))
        return seed | {"host.cut_pc": pc, "host.cut_event": generator.randint(1, sites[pc])}

    def _see_console(self, life: Life, folder: Path) -> None:
        said = (folder / "console").read_bytes() if (folder / "console").exists() else b""
        resumed = reports.resumption(kernel_log(folder))
        start = len(life.console)
        if resumed and settings.holds_output(self._first.machine):
            start = resumed.console
        if start > len(life.console):
            raise GuestError(f"the restore skipped {start - len(life.console)} bytes of output")
        repeated = life.console[start:]
        if not (said.startswith(repeated) or repeated.startswith(said)):
            raise GuestError("the restore took back output that had left the machine")
        life.console += said[len(repeated) :]

    def _check(self, pages: list[Path], ended: bool) -> None:
        image = self._first.image or self._out / "run/nvm.superblock"
        layers = (page for path in pages for page in nvm_image.read_pages(path))
        try:
            with medium.opened(image, "the store", layers) as left:
                check.checked(left)
                if ended and left.word(checkpoint.chunk_list(left)):
                    raise GuestError("the run ended, but its checkpoints still hold NVM")
        except medium.DamageError as error:
            raise GuestError(str(error)) from error

    def _boot(self, life: Life, host: dict[str, Value], folder: Path) -> bool:
        """Returns whether power was cut."""
        earlier = [life.pages] if life.pages else []
        host = host | {"host.save_nvm": 1}
        if life.pages:
            host["host.nvm_pages"] = str(life.pages)
        job = replace(self._later if life.pages else self._first, host=host, client=life.client)
        result = simulate(job, folder)
        self._see_console(life, folder)
        if result.exit_code is not None:
            self._check([*earlier, folder / "nvm.pages"], ended=True)
            return False
        stop = read_marks(folder)[-1]
        when = (
            f"at {host['host.cut_time']}ps"
            if "host.cut_time" in host
            else f"before NVM event {host['host.cut_event']} of one instruction"
        )
        life.cuts.append((when, stop["pc"]))
        life.lost += int(stop["detail"])
        life.pages = (folder / "nvm.pages").replace(folder / "survived.pages")
        life.states.add(digest(life.pages))
        if self._campaign.check_store:
            self._check([life.pages], ended=False)
        if life.client:
            life.client.power_failed()
        return True

    def live(self, number: int) -> Life:
        campaign, life = self._campaign, self._new_life()
        generator = random.Random(f"{campaign.seed}:{number}")
        first = self._moment(generator, self._sites if campaign.region is None else {}, self._times)
        moments = [first | ({"host.cut_time": campaign.at} if campaign.at else {})]
        moments += [
            self._moment(generator, self._restore_sites, self._whole)
            for _ in range(campaign.recovery_cuts)
        ]
        try:
            for host in [*moments, {}]:
                if not self._boot(life, host, self._out / f"cut-{number}"):
                    break
            # A client may ask again after a cut, so it alone judges such a run.
            if life.client is None and life.console != self._expected:
                raise GuestError("the output differs from that of a run without a cut")
        except GuestError as error:
            life.failure = error
        return life
