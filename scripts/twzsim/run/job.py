"""All that decides one run of one program."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from twzsim.base import abi
from twzsim.errors import InputError
from twzsim.guest.console import Console
from twzsim.guest.manifests import Table
from twzsim.guest.programs import Program
from twzsim.linux import boot as linux_boot
from twzsim.machine.parameters import Parameters, Value
from twzsim.run.client import Session
from twzsim.run.engines import Engine
from twzsim.run.piped import Input
from twzsim.run.window import Cluster
from twzsim.store import nvm_image


@dataclass(frozen=True)
class Job:
    engine: Engine
    machine: Parameters
    program: Program
    arguments: tuple[str, ...] = ()
    kernel: Path | None = None
    image: Path | None = None  # what the NVM starts as; it is only read
    table: Table | None = None
    host: Mapping[str, Value] = field(default_factory=dict)  # further host.* settings
    debug_sources: Path | None = None  # the program's folder, if the run waits for gdb
    console: Console | None = None  # for a run that the user talks to
    client: Session | None = None  # the program's client, if an earlier boot began with it
    same_run: bool = False  # it goes on from a power cut
    input: Input | None = None  # None for an empty one
    identity: int = 0  # of the program, in its checkpoints
    notes: tuple[str, ...] = ()  # known before the run
    stop: Path | None = None  # the file that ends it early, if its NVM must be saved even then
    profile: bool = False
    sample: bool = False
    cluster: Cluster | None = None  # that runs the windows, in place of this host

    def __post_init__(self) -> None:
        self.engine.choice.check(self.machine)
        if self.program.needs_nvm and not self.machine.number("nvm.size"):
            raise InputError(f"{self.program.name} makes persistent objects, and nvm.size is 0")
        if self.sample and self.machine.number("checkpoint.interval"):
            raise InputError(
                "checkpoints come by the clock, so the windows would meet other ones than a whole"
                " run, and the run cannot be sampled"
            )
        if self.cluster and not self.samples_gem5:
            raise InputError("--executor slurm runs gem5's windows, and the quick engine has none")
        if self.sample and self.table and self.table.summary == "fs":
            raise InputError("fs needs all of the NVM's counters, so it cannot be sampled")
        if self.samples_gem5 and self.program.client:
            raise InputError("a window cannot talk to the client, so the run cannot be sampled")
        # Under twix or Linux, the call may be in a program that this one starts.
        alone = not self.program.twix and not self.program.linux
        if self.fast_forwards and alone and not self.program.may_end_set_up():
            raise InputError(
                f"run.fast_forward lasts until twz_setup_done, which {self.program.name} never"
                " calls"
            )

    @property
    def kernel_file(self) -> Path:
        return self.kernel or self.engine.kernel

    @property
    def samples_gem5(self) -> bool:
        return self.sample and self.engine.choice.gem5 is not None

    @property
    def fast_forwards(self) -> bool:
        return self.machine.values["run.fast_forward"] == "on"

    @property
    def handover(self) -> int | None:
        """The mark up to which the quick engine runs for gem5. gdb must see all of a run."""
        if self.engine.choice.gem5 is None or self.debug_sources or self.sample:
            return None
        if self.fast_forwards:
            return abi.WORK_SETUP_DONE
        return abi.WORK_PROGRAM if self.program.linux else None

    def machine_that_runs(self) -> Parameters:
        """Some sizes are the image's, or only an upper bound."""
        if self.program.linux:
            return self.machine.changed({"linux.nvm_size": linux_boot.nvm_size(self.machine)})
        share = nvm_image.pfs_share(*map(self.machine.number, nvm_image.SIZES))
        return self.machine.changed(
            {"pfs.size": nvm_image.pfs_size_of(self.image) if self.image else share}
        )
