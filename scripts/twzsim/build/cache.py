"""The part of the build folder that grows with use, and its bound.

An entry is a file or folder that is named by its content, and can be made again. A process lists
an entry in its lease before it looks for it. A lease counts while its process has it locked. For
queued jobs it is copied to a pin, which counts while the file that it names exists. Pruning
passes over all that these list, and one lock keeps it apart from their changes.
"""

import fcntl
import json
import os
import shutil
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import TextIO

from twzsim.base import units
from twzsim.base.files import locked, write_json
from twzsim.base.host_limits import writing
from twzsim.base.paths import build_folder
from twzsim.errors import HostError, InputError

LIMIT_VARIABLE = "TWZSIM_CACHE_LIMIT"
DEFAULT_LIMIT = "4GiB"
_ENTRIES = ("drafts/*", "programs/*", "frozen/*", "campaigns/*")


@dataclass
class _Lease:
    file: TextIO | None = None
    names: set[str] = field(default_factory=set)
    sessions: int = 0
    added: bool = False  # an entry, so the cache may have passed its bound


@dataclass(frozen=True)
class Entry:
    path: Path
    size: int
    needed: bool


_lease = _Lease()
_threads = threading.RLock()


def limit() -> int:
    try:
        return units.parse("size", os.environ.get(LIMIT_VARIABLE) or DEFAULT_LIMIT)
    except ValueError as error:
        raise InputError(f"{LIMIT_VARIABLE}: {error}") from error


@contextmanager
def _leases() -> Iterator[Path]:
    folder = build_folder() / "leases"
    with _threads, writing(build_folder()):
        for each in (folder, build_folder() / "drafts"):
            each.mkdir(parents=True, exist_ok=True)
        with locked(build_folder() / "leases.lock"):
            yield folder


def _name(entry: Path) -> str:
    return str(entry.relative_to(build_folder()))


def hold(entry: Path) -> bool:
    """Keeps it until the session ends, and says whether it exists."""
    with _leases() as folder:
        if _lease.file is None:
            _lease.file = (folder / f"{uuid.uuid4().hex}.lease").open("w")
            fcntl.flock(_lease.file, fcntl.LOCK_EX)
        if _name(entry) not in _lease.names:
            print(_name(entry), file=_lease.file, flush=True)
            _lease.names.add(_name(entry))
        if not entry.exists():
            return False
        os.utime(entry)  # the longest unused go first
        return True


def pin(marker: Path) -> None:
    """Keeps all that the session holds for as long as `marker` exists."""
    with _leases() as folder:
        document = {"marker": str(marker), "names": sorted(_lease.names)}
        write_json(folder / f"{uuid.uuid4().hex}.pin", document)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def made(entry: Path, make: Callable[[Path], object]) -> Path:
    """Unless the entry exists, `make` creates it under another name."""
    if hold(entry):
        return entry
    draft = build_folder() / "drafts" / uuid.uuid4().hex
    hold(draft)
    try:
        with writing(build_folder()):
            make(draft)
            entry.parent.mkdir(exist_ok=True)
            draft.replace(entry)
    finally:
        _remove(draft)
    _lease.added = True
    return entry


def keep(data: bytes, suffix: str) -> Path:
    name = f"{sha256(data).hexdigest()[:16]}{suffix}"
    return made(build_folder() / "programs" / name, lambda draft: draft.write_bytes(data))


def _is_locked(lease: Path) -> bool:
    with lease.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _needed(leases: Path) -> set[str]:
    """Drops the leases and pins that no longer count."""
    stamps = (json.loads(stamp.read_text()) for stamp in build_folder().glob("*.stamp"))
    names = {f"frozen/{Path(stamp['frozen']).name}" for stamp in stamps}  # the present engines
    for path in list(leases.glob("*.lease")):
        if _is_locked(path):
            names.update(path.read_text().splitlines())
        else:
            path.unlink()
    for path in list(leases.glob("*.pin")):
        pinned = json.loads(path.read_text())
        try:
            os.stat(pinned["marker"])
        except (FileNotFoundError, NotADirectoryError):
            path.unlink()
        else:
            names.update(pinned["names"])
    return names


def _size(entry: Path) -> int:
    return sum(512 * path.lstat().st_blocks for path in (entry, *entry.rglob("*")))


def _entries(leases: Path) -> list[Entry]:
    """The longest unused come first."""
    needed, found = _needed(leases), []
    for path in [path for pattern in _ENTRIES for path in build_folder().glob(pattern)]:
        with suppress(FileNotFoundError):  # a draft that its maker has just finished
            entry = Entry(path, _size(path), _name(path) in needed)
            found.append((path.stat().st_mtime_ns, entry))
    return [entry for _, entry in sorted(found, key=lambda each: each[0])]


def entries() -> list[Entry]:
    with _leases() as leases:
        return _entries(leases)


def prune(size: int) -> int:
    """Shrinks the cache to `size`, or to what is needed. Gives the bytes that it freed."""
    with _leases() as leases:
        found, freed = _entries(leases), 0
        excess = sum(entry.size for entry in found) - size
        for entry in found:
            if freed < excess and not entry.needed:
                # Renamed first, since half a folder would pass for an entry.
                _remove(entry.path.replace(build_folder() / "drafts" / uuid.uuid4().hex))
                freed += entry.size
    return freed


@contextmanager
def session() -> Iterator[None]:
    """One command, or one call of the API. Outside any, a lease lasts as long as its process."""
    bound = limit()
    with _threads:
        _lease.sessions += 1
    try:
        yield
    finally:
        with _threads:
            _lease.sessions -= 1
            if _lease.sessions == 0 and _lease.file:
                _release(bound)


def _release(bound: int) -> None:
    assert _lease.file
    file, added = _lease.file, _lease.added
    _lease.file, _lease.names, _lease.added = None, set(), False
    # Tidying must not cost a result. The next pruning drops a lease that is left.
    with suppress(OSError, HostError):
        with _leases(), file:
            os.unlink(file.name)
        if added:
            prune(bound)
