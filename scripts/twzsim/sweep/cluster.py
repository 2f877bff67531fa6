"""Slurm's commands. Options go on the command line, where they override SBATCH_* variables."""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Collection, Sequence

from twzsim.base import progress
from twzsim.errors import HostError, InputError

ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED"),
    *("NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"),
}
RETRY_SECONDS: Sequence[int] = (1, 2, 5, 10, 30, 60, 60, 120)
# These would hide jobs from us, or change what sbatch makes and when it returns.
_IGNORED = re.compile(r"SQUEUE_.*|SCANCEL_.*|SBATCH_(ARRAY_INX|WAIT|CLUSTERS)")


def require() -> None:
    if not all(shutil.which(tool) for tool in ("sbatch", "squeue", "scancel", "scontrol")):
        raise InputError("--executor slurm needs Slurm's commands on PATH")


def _run(command: Sequence[str]) -> subprocess.CompletedProcess[str]:
    environment = {key: value for key, value in os.environ.items() if not _IGNORED.fullmatch(key)}
    if cluster := os.environ.get("SBATCH_CLUSTERS"):
        environment["SLURM_CLUSTERS"] = cluster  # so that we look where the jobs went
    return subprocess.run(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )


def _ask(*command: str) -> str:
    """A busy controller times out, which says nothing about the jobs."""
    delays = iter(RETRY_SECONDS)
    while (done := _run(command)).returncode != 0:
        failure = f"{command[0]} failed: {done.stderr.strip()}"
        if (delay := next(delays, None)) is None:
            raise HostError(f"{failure}\nSubmitted jobs go on, and the same command collects them.")
        progress.tell(f"{failure}; trying again in {delay} s")
        time.sleep(delay)
    return done.stdout


def array_limit() -> int:
    """The most tasks in one array, which is 0 if the cluster has no arrays."""
    configuration = _ask("scontrol", "show", "config")
    limits = re.findall(r"(?:^MaxArraySize *= *|\bmax_array_tasks=)(\d+)", configuration, re.M)
    if not limits:
        raise HostError("`scontrol show config` gives no MaxArraySize")
    return min(map(int, limits))


def states() -> dict[str, str]:
    """Of the user's jobs, by ID. Slurm forgets one some time after its end."""
    options = ("--me", "--all", "--states=all", "--array", "--noheader", "--format=%i %T")
    return dict(re.findall(r"^(\d\S*) (\S+)$", _ask("squeue", *options), re.M))


def submit(options: Sequence[str]) -> str:
    """Never tried again: after a timeout the job may exist."""
    done = _run(["sbatch", "--parsable", *options])
    job = re.search(r"^(\d+)(;.*)?$", done.stdout, re.M)
    if done.returncode != 0 or job is None:
        raise HostError(f"Slurm refused the jobs: {done.stderr.strip() or done.stdout.strip()}")
    return job[1]


def cancel(jobs: Collection[str]) -> bool:
    done = _run(["scancel", "--quiet", *jobs])
    if done.returncode != 0:
        progress.tell(f"scancel failed, so the jobs may go on: {done.stderr.strip()}")
    return done.returncode == 0
