"""Result folders. A marker file says that one is ours, and gives its format's version."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from twzsim.base.files import locked, write_atomically, write_json
from twzsim.base.host_limits import scratch, writing
from twzsim.base.paths import RESULT_MARKER
from twzsim.errors import InputError
from twzsim.run.results import SCHEMA

RESULT = "result.json"
FAILURE = "failure.json"  # in its place, in a sweep's point
PLOTS = Path("twzsim-out")  # where they go without --out
WRITTEN = "m5out"  # by m5_write_file
PROGRAM = "program.elf"
_LOCK = ".lock"
# What gem5 may have put in its output folder by the time that a script starts the command
OF_GEM5 = ("stats.txt", "config.*", "citations.bib", "sim[eo][ru][rt]*")
OWN_PLOTS = ("checkpoint", "core", "fs", "nvm")  # the tables that have one
# What is made of a result. Other files may be the user's, such as an NVM image.
_DERIVED = (
    RESULT,
    "stats.txt",
    *(f"report.{end}" for end in ("html", "csv", "md", "tex")),
    *(f"figure-[0-9][0-9]-*.{end}" for end in ("svg", "pdf", "png")),
    *(f"{plot}.svg" for plot in (*OWN_PLOTS, "tables", "validation")),
)


def kind_of(folder: Path) -> str:
    """The command that wrote it."""
    try:
        marker = json.loads((folder / RESULT_MARKER).read_text())
        version, kind = int(marker["format"]), str(marker["kind"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} is not a twzsim result folder") from error
    if version > SCHEMA:
        raise InputError(f"{folder} has format {version}, from a later twzsim; this reads {SCHEMA}")
    return kind


def keeper_of(folder: Path) -> Path | None:
    """The --out that a run's folder lies in"""
    near = (folder, *folder.parents[:2])
    return next((each for each in near if (each / RESULT_MARKER).exists()), None)


def keep_program(executable: Path, folder: Path) -> None:
    """The runs of one --out share a copy."""
    top = keeper_of(folder) or folder
    kept = folder / PROGRAM if top == folder else top / "programs" / executable.name
    if not kept.exists():
        kept.parent.mkdir(exist_ok=True)
        write_atomically(kept, executable.read_bytes())
    if top != folder:
        (folder / PROGRAM).symlink_to(os.path.relpath(kept, folder))


def _matches(path: Path, patterns: Sequence[str]) -> bool:
    return any(path.match(pattern) for pattern in patterns)


def check(out: Path | None, kind: str, beside: Sequence[str] = ()) -> None:
    if out is None or not out.exists():
        return
    if not out.is_dir():
        raise InputError(f"--out {out} is a file, not a folder")
    if (out / RESULT_MARKER).exists():
        if (found := kind_of(out)) != kind:
            raise InputError(f"--out {out} holds the results of `twzsim {found}`; name another")
    elif not all(_matches(entry, [".*", *beside]) for entry in out.iterdir()):
        raise InputError(f"--out {out} holds files that are not twzsim's; name an empty folder")


@contextmanager
def claim(out: Path | None, kind: str, beside: Sequence[str] = ()) -> Iterator[Path]:
    """Without `out`, a temporary folder. Files that match `beside` are left alone."""
    if out is None:
        with scratch() as folder:
            yield folder
        return
    check(out, kind, beside)
    out.mkdir(parents=True, exist_ok=True)
    with writing(out.resolve()), locked(out / _LOCK, busy=f"another twzsim is writing to {out}"):
        write_json(out / RESULT_MARKER, {"format": SCHEMA, "kind": kind})
        for earlier in [path for pattern in _DERIVED for path in out.glob(pattern)]:
            if not _matches(earlier, beside):
                earlier.unlink()  # now, since a failed run must not leave an older figure either
        yield out.resolve()
