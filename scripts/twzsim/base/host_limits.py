"""Turns a full disk or a lack of memory into a HostError that says where.

Only the standard library is used here, since importing the rest may be what fails.
"""

import errno
import os
import resource
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from twzsim.base import units
from twzsim.errors import HostError, TwzsimError

_NO_ROOM = {
    errno.ENOSPC: "the disk with {} is full",
    errno.EDQUOT: "the quota on the disk with {} is used up",
    errno.EFBIG: "a file at {} would pass `ulimit -f`, or the size that its disk allows",
}
_LITTLE_ROOM = 1 << 16
_MEMORY_LIMITS = {"-v": resource.RLIMIT_AS, "-d": resource.RLIMIT_DATA}


class NoRoomError(HostError):
    """Unlike another failure, it would befall every later run too."""


def _is_full(place: Path) -> bool:
    disk = os.statvfs(next(each for each in (place, *place.parents) if each.exists()))
    no_bytes = disk.f_blocks > 0 and disk.f_bavail * disk.f_frsize < _LITTLE_ROOM
    return no_bytes or (disk.f_files > 0 and disk.f_favail == 0)


def lack_of_room(error: TwzsimError, place: Path) -> NoRoomError | None:
    """If that is why something failed while it wrote to `place`."""
    if isinstance(error, NoRoomError):
        return error
    for number, cause in _NO_ROOM.items():
        # A compiler removes what it could not finish, and the disk then has room again.
        if os.strerror(number) in str(error) or (number == errno.ENOSPC and _is_full(place)):
            return NoRoomError(f"{cause.format(place)}: {error}", **error.details)
    return None


@contextmanager
def writing(place: Path) -> Iterator[None]:
    """Names `place` if there is no room in it. A failed write() knows no path, and a child that
    fails for lack of room may have no room to say so."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        # Another disk's error may pass through here, but then it has its own path.
        named = Path(os.fsdecode(error.filename2 or error.filename or place))
        where = place if named.is_relative_to(place) else named
        raise NoRoomError(_NO_ROOM[error.errno].format(where)) from error
    except TwzsimError as error:
        lack = lack_of_room(error, place)
        if lack is None or lack is error:
            raise
        raise lack from error


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder."""
    with tempfile.TemporaryDirectory(prefix="twzsim-") as folder, writing(Path(folder)):
        yield Path(folder)


def memory_limit() -> str | None:
    for flag, kind in _MEMORY_LIMITS.items():
        if (size := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            return f"`ulimit {flag}` allows {size >> 20:,} MiB"
    return None


def engine_failure(message: str, settings: Mapping[str, int | str]) -> HostError:
    """An engine maps all of the simulated memory, though it touches little of it."""
    image, limit = settings.get("host.nvm_image"), memory_limit()
    # On tmpfs even reading a mapped image's holes takes room.
    if image and _is_full(folder := Path(str(image)).parent):
        return NoRoomError(f"{_NO_ROOM[errno.ENOSPC].format(folder)}: {message}")
    if limit is None and os.strerror(errno.ENOMEM) not in message:
        return HostError(message)
    sizes = [
        f"{key} ({units.show('size', int(settings[key]))})" for key in ("nvm.size", "dram.size")
    ]
    cure = f"{limit}; raise that, or" if limit else "The host refused that;"
    return HostError(
        f"{message}\nIt needs address space for {' and '.join(sizes)}, beside its own."
        f" {cure} lower them with --set."
    )


@contextmanager
def explained() -> Iterator[None]:
    """Around all that a command or a call of the API does."""
    try:
        yield
    except BrokenPipeError:
        raise
    except HostError as error:
        limit = memory_limit()
        if limit is None or limit in str(error) or isinstance(error, NoRoomError):
            raise
        raise type(error)(f"{error}\n{limit}, which may be too little.", **error.details) from error
    except MemoryError as error:
        raise HostError(f"out of memory: {memory_limit() or 'the host has no more'}") from error
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        limit = memory_limit() if error.errno == errno.ENOMEM else None
        cause = f"{error.strerror or error}{where}"
        raise HostError(f"{cause}; {limit}" if limit else cause) from error
    except (ImportError, RuntimeError, SystemError) as error:
        # What Python raises when there is no room for a library, a thread or an object
        if memory_limit() is None:
            raise
        cause = str(error).strip().rpartition("\n")[2]
        raise HostError(f"{memory_limit()}, which may be too little: {cause}") from error
