"""The checkpoint in an image, laid out as <twz/abi/checkpoint_store.h> describes."""

from collections.abc import Iterator
from dataclasses import dataclass

from twzsim.nvm_image import PAGE
from twzsim.store.medium import WORD, Area, Medium

_ROOT_FRAMES, _CHUNKS, _GLOBALS, _GLOBALS_SIZE = 8, 64, 128, 64  # in the header
_ROOT_WORDS = 8
_PAGE_ROOT = 2


@dataclass(frozen=True)
class Checkpoint:
    version: int
    program: int


def chunk_list(medium: Medium) -> int:
    return medium.area(Area.CHECKPOINTS).start + _CHUNKS


def unfinished(medium: Medium) -> Checkpoint | None:
    header = medium.area(Area.CHECKPOINTS).start
    version = medium.word(header)
    program, ended = medium.words(header + _GLOBALS + version % 2 * _GLOBALS_SIZE, 2)
    return Checkpoint(version, program) if version and not ended else None


def forget(medium: Medium) -> None:
    """The next boot frees its chunks."""
    medium.write(medium.area(Area.CHECKPOINTS).start, 0)


def _chain(medium: Medium, frame: int) -> Iterator[int]:
    seen = set()
    while frame:
        if frame in seen:
            raise medium.damage(f"its checkpoint has a cycle at offset {frame:#x}")
        seen.add(frame)
        yield frame
        frame = medium.word(frame)


def _frames_of(medium: Medium, root: tuple[int, ...], version: int) -> Iterator[int]:
    life, _, place, _, *words = root
    died, born = divmod(life, 1 << 32)
    if not 0 < born <= version or 0 < died <= version:
        return
    backups = list(zip(words[1::2], words[::2], strict=True))
    is_page = place % PAGE == _PAGE_ROOT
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
    header = medium.area(Area.CHECKPOINTS).start
    for frame in _chain(medium, medium.word(header + _ROOT_FRAMES)):
        yield frame
        words = medium.words(frame, PAGE // WORD)
        for start in range(_ROOT_WORDS, len(words), _ROOT_WORDS):
            yield from _frames_of(medium, words[start : start + _ROOT_WORDS], found.version)
