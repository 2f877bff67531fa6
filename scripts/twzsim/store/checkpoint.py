"""The checkpoint in an image, laid out as <twz/abi/checkpoint_store.h> describes."""

from collections.abc import Iterator
from ctypes import sizeof
from dataclasses import dataclass

from twzsim.base.abi import Area, CheckpointHeader, Root, RootKind
from twzsim.store.medium import Medium
from twzsim.store.nvm_image import PAGE


@dataclass(frozen=True)
class Checkpoint:
    version: int
    program: int


def _header(medium: Medium) -> CheckpointHeader:
    return medium.read(CheckpointHeader, medium.area(Area.CHECKPOINTS).start)


def chunk_list(medium: Medium) -> int:
    return medium.area(Area.CHECKPOINTS).start + CheckpointHeader.chunks.offset


def unfinished(medium: Medium) -> Checkpoint | None:
    header = _header(medium)
    saved = header.globals[header.version % 2]
    return Checkpoint(header.version, saved.program) if header.version and not saved.ended else None


def forget(medium: Medium) -> None:
    """The next boot frees its chunks."""
    medium.write(medium.area(Area.CHECKPOINTS).start + CheckpointHeader.version.offset, 0)


def _chain(medium: Medium, frame: int) -> Iterator[int]:
    seen = set()
    while frame:
        if frame in seen:
            raise medium.damage(f"its checkpoint has a cycle at offset {frame:#x}")
        seen.add(frame)
        yield frame
        frame = medium.word(frame)


def _frames_of(medium: Medium, root: Root, version: int) -> Iterator[int]:
    died, born = divmod(root.life, 1 << 32)
    if not 0 < born <= version or 0 < died <= version:
        return
    backups = [(each.version, each.frame) for each in root.backups]
    is_page = root.place % PAGE == RootKind.PAGE
    if is_page and backups[1][0] == 0 and backups[0][0] != version:
        stamp, frame = born, backups[1][1]
    else:
        stamp, frame = max((each for each in backups if each[0] <= version), default=(0, 0))
    if not stamp or not frame:
        raise medium.damage("a root of its checkpoint has no backup")
    yield from [frame] if is_page else _chain(medium, frame)


def frames(medium: Medium) -> Iterator[int]:
    """All that a restore needs."""
    if (found := unfinished(medium)) is None:
        return
    for frame in _chain(medium, _header(medium).root_frames):
        yield frame
        for offset in range(frame + sizeof(Root), frame + PAGE, sizeof(Root)):  # after the link
            yield from _frames_of(medium, medium.read(Root, offset), found.version)
