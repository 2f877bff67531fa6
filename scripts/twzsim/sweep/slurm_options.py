"""A sweep file's [slurm] table, as sbatch's options."""

import math
import re

from pydantic import BaseModel, ConfigDict, Field

from twzsim.base import units
from twzsim.errors import InputError

_NAME = r"^[A-Za-z0-9_][A-Za-z0-9_.,-]*$"
_SPARE_MINUTES = 5
# With any of these, twzsim would lose track of its jobs.
_OURS = ("array", "output", "error", "wrap", "wait", "parsable", "quiet", "test-only")
_NO_JOB = ("help", "usage", "version")
_MEMORY = {"mem", "mem-per-cpu", "mem-per-gpu"}  # sbatch takes only one


class Slurm(BaseModel):
    model_config = ConfigDict(extra="allow")  # any other key is an option of sbatch
    partition: str | None = Field(default=None, pattern=_NAME)
    account: str | None = Field(default=None, pattern=_NAME)
    time: str | int | None = None
    memory: str | int = "2GiB"
    parallel: int = Field(default=256, ge=1)
    dependency: str | None = Field(default=None, pattern=r"^[a-z0-9_:+,]+$")


def _passed_through(key: str, value: object) -> str:
    name = key.replace("_", "-")
    if not re.fullmatch(r"[a-z][a-z0-9-]+", name):
        raise InputError(f"slurm: {key!r} is not the long name of an sbatch option")
    # sbatch takes any start of a name for the whole.
    if any(taken.startswith(name) for taken in (*_OURS, *_NO_JOB)):
        raise InputError(f"slurm.{key} cannot be given, since twzsim submits and tracks the jobs")
    if "clusters".startswith(name):
        raise InputError(f"slurm.{key}: name the cluster in SLURM_CLUSTERS, which squeue obeys too")
    if not isinstance(value, str | int) or not str(value).isprintable():
        raise InputError(f"slurm.{key} takes one line of text, a whole number, true or false")
    return name


def flags(settings: Slurm, timeout: int) -> list[str]:
    """Without `time`, a job gets a little longer than a point may run."""
    try:
        memory = units.parse("size", settings.memory)
        limit = timeout if settings.time is None else units.parse("time", settings.time)
    except ValueError as error:
        raise InputError(f"slurm: {error}") from error
    if memory < 64 << 20 or limit == 0:
        raise InputError("slurm: give a memory of at least 64MiB, and a time above 0")
    extra = settings.model_extra or {}
    others = {_passed_through(key, value): value for key, value in extra.items()}
    other_memory = sorted(_MEMORY & others.keys())
    if other_memory and "memory" in settings.model_fields_set:
        raise InputError(f"slurm: give only one of memory and {other_memory[0]}")
    options = {
        "job-name": "twzsim",
        "partition": settings.partition or False,
        "account": settings.account or False,
        "time": math.ceil(limit / 60e12) + (_SPARE_MINUTES if settings.time is None else 0),
        "mem": False if other_memory else f"{math.ceil(memory / 2**20)}M",
        **others,
    }
    return [
        f"--{name}" if value is True else f"--{name}={value}"
        for name, value in options.items()
        if value is not False
    ]
