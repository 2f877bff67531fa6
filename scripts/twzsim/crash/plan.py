"""What a campaign of power cuts is asked to do."""

import os
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from twzsim.crash.trace import Owner
from twzsim.errors import InputError
from twzsim.run.options import Options

MAX_CUTS = 1_000_000
MAX_GEM5_CUTS = 2000  # their pages are all on disk at once
MAX_RECOVERY_CUTS = 16
MAX_STATES = 10_000
USUAL_CUTS = 100
USUAL_STATES = 12


@dataclass(frozen=True)
class Campaign:
    program: str
    arguments: Sequence[str]
    cuts: int | None = None  # the most; None for every site, and at least USUAL_CUTS
    seed: int = 0
    only: int | None = None
    at: int | None = None  # a tick, on gem5
    jobs: int = 1
    recovery_cuts: int = 0  # after each cut
    check_store: bool = False
    untimed: bool = False  # `verify`
    scope: Collection[Owner] = (Owner.PROGRAM,)
    states: int = USUAL_STATES  # the most at each cut
    verify: Sequence[str] | None = None  # the arguments after a cut
    budget: int | None = None  # of instructions for that
    verify_with: str | None = None  # the program after a cut, if it is another
    region: str | None = None  # the only one to cut in

    @property
    def verify_arguments(self) -> Sequence[str]:
        usual = () if self.verify_with else ("verify",)
        return usual if self.verify is None else self.verify

    def check(self, engine: str) -> None:
        limit = MAX_GEM5_CUTS if engine == "gem5" else MAX_CUTS
        if self.cuts is not None and not 1 <= self.cuts <= limit:
            raise InputError(f"--cuts must be from 1 to {limit:,} on the {engine} engine")
        if self.only is not None and not 1 <= self.only <= (self.cuts or limit):
            raise InputError("--only names a cut from 1 to --cuts")
        if self.at is not None and (engine != "gem5" or self.cuts != 1):
            raise InputError("--at makes one cut on gem5: use it with --engine gem5 --cuts 1")
        if not 0 <= self.recovery_cuts <= MAX_RECOVERY_CUTS:
            raise InputError(f"--recovery-cuts must be from 0 to {MAX_RECOVERY_CUTS}")
        if not 2 <= self.states <= MAX_STATES:
            raise InputError(f"--states must be from 2 to {MAX_STATES:,}")
        if self.budget is not None and not 1 <= self.budget < 1 << 63:
            raise InputError("--budget must be a positive number of instructions")

    def numbers(self) -> Sequence[int]:
        """Of cuts that fall by chance, and not at sites"""
        return [self.only] if self.only else range(1, (self.cuts or USUAL_CUTS) + 1)

    def replay(self, options: Options, number: int) -> str:
        words = [os.environ.get("TWZSIM_LAUNCHER", "twzsim"), "crash", self.program]
        words += ["--cuts", str(self.cuts)] if self.cuts else []
        words += ["--seed", str(self.seed)]
        words += ["--recovery-cuts", str(self.recovery_cuts)] if self.recovery_cuts else []
        words += ["--check-store"] if self.check_store else []
        words += ["--untimed"] if self.untimed else []
        words += ["--scope", ",".join(self.scope)] if {*self.scope} != {Owner.PROGRAM} else []
        words += ["--states", str(self.states)] if self.states != USUAL_STATES else []
        words += [f"--verify={shlex.join(self.verify)}"] if self.verify is not None else []
        words += [f"--verify-with={self.verify_with}"] if self.verify_with else []
        words += [f"--region={self.region}"] if self.region is not None else []
        words += ["--budget", str(self.budget)] if self.budget else []
        words += ["--only", str(number), *(["--at", f"{self.at}ps"] if self.at else [])]
        return shlex.join(
            [*words, *options.flags(), *(["--", *self.arguments] if self.arguments else [])]
        )
