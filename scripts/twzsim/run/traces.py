"""gem5's debug output for one region, with the guest's symbols put in."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO, NamedTuple

import capstone

from twzsim.errors import InputError
from twzsim.guest.symbols import Symbols
from twzsim.machine.parameters import Value
from twzsim.run.engines import Choice

_RAW, _PASSES = "trace.raw", "trace.passes"  # twzsim_gem5/tracing.py
_TRACE, _PIPELINE = "trace.txt", "pipeview.txt"
FILES = (_RAW, _PASSES, _TRACE, _PIPELINE)
_PIPELINE_FLAG = "O3PipeView"
_STAGES = 7  # the lines that it prints for each micro-op
_EXECUTED = re.compile(rb"(?:^|: |A\d+ )(?:T\d+ : )?(0x[0-9a-f]+)(?=(?:\. ?\d+|   ) : )")
_LABEL = re.compile(rb"([\w/]+)\{([0-9a-f]+)\}(?:\.(\w+))? *")  # gem5-ext/instructions/decoder.cc
_FETCHED = re.compile(rb"O3PipeView:fetch:\d+:(0x[0-9a-f]+):\d+:(\d+):\s*")


def settings(
    flags: str | None, region: str | None, choice: Choice, cores: int, out: Path | None
) -> dict[str, Value]:
    if flags is None:
        if region is not None:
            raise InputError("--debug-region says where --debug-flags are on, so give those too")
        return {}
    names = flags.replace(",", " ").split()
    if not names:
        raise InputError("--debug-flags needs the names of gem5's flags, such as Exec")
    if choice.gem5 is None:
        raise InputError("--debug-flags are gem5's, so they need --engine gem5")
    if out is None:
        raise InputError("--debug-flags needs --out, which gets the trace")
    if _PIPELINE_FLAG in names:
        choice.gem5.require_latest(_PIPELINE_FLAG)
        if choice.cpu != "o3":
            raise InputError(f"the {choice.cpu} CPU has no pipeline for {_PIPELINE_FLAG} to show")
        if cores > 1:
            raise InputError(f"gem5's {_PIPELINE_FLAG} does not tell cores apart; set cpu.cores=1")
    where: dict[str, Value] = {} if region is None else {"host.debug_region": region}
    return where | {"host.debug_flags": ",".join(names)}


class _Pass(NamedTuple):
    counts: bool  # or else it followed the last m5_dump_stats
    ticks: range
    offsets: range


def _passes(folder: Path) -> Iterator[_Pass]:
    text = (folder / _PASSES).read_text() if (folder / _PASSES).exists() else ""
    for edge, *numbers in map(str.split, text.splitlines()):
        begin, start, end, stop = map(int, numbers)
        yield _Pass(edge == "end", range(begin, end + 1), range(start, stop))


def _lines(file: BinaryIO, passes: list[_Pass]) -> Iterator[tuple[int, bytes]]:
    """With their offsets"""
    dropped = {each.offsets.start: each.offsets.stop for each in passes if not each.counts}
    while True:
        while (offset := file.tell()) in dropped:
            file.seek(dropped.pop(offset))
        if not (line := file.readline()):
            return
        yield offset, line


def _in_order(
    file: BinaryIO, starts: list[tuple[int, int]], passes: list[_Pass]
) -> Iterator[bytes]:
    """O3 prints an instruction when it frees it, which may be a pass later. Konata drops those."""
    counted = sorted((each.ticks.start, each.ticks.stop) for each in passes if each.counts)
    ends = list(accumulate((end for _, end in counted), max))
    for _, offset in sorted(starts):
        file.seek(offset)
        record = [file.readline() for _ in range(_STAGES)]
        last = max(int(line.split(b":")[2]) for line in record)
        before = bisect_left(counted, (last + 1, 0))
        if not passes or (before and last < ends[before - 1]):
            yield from record


def _symbol(symbols: Symbols, address: bytes) -> bytes:
    """As gem5 writes the kernel's"""
    place = symbols.place(int(address, 16))
    if place.offset is None:
        return b""
    return f"@{place.function}{f'+{place.offset}' if place.offset else ''}".encode()


@lru_cache(maxsize=1 << 16)
def _assembly(names: bytes, code: bytes, address: int) -> bytes:
    decoder = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
    found = decoder.disasm_lite(bytes.fromhex(code.decode()), address)
    return (
        "; ".join(f"{name} {operands}".strip() for _, _, name, operands in found).encode() or names
    )


def _disassembled(text: bytes, address: bytes) -> bytes:
    def replacement(found: re.Match[bytes]) -> bytes:
        step = b"(%s) " % found[3] if found[3] else b""
        return _assembly(found[1], found[2], int(address, 16)) + b" " + step

    return _LABEL.sub(replacement, text)


def _annotated(line: bytes, symbol: Callable[[bytes], bytes]) -> bytes:
    if found := _FETCHED.match(line):  # colons divide its fields
        text = symbol(found[1]) + b" " + _disassembled(line[found.end() :], found[1])
        return found[0].rstrip() + text.lstrip().replace(b"::", b".").replace(b":", b" ")
    if found := _EXECUTED.search(line):
        name = (b" " + symbol(found[1])).rstrip()
        return line[: found.end()] + name + _disassembled(line[found.end() :], found[1])
    return line


def finish(folder: Path, symbols: Symbols) -> list[str]:
    """Gives the notes for the result."""
    if not (folder / _RAW).exists():
        return []
    symbol = cache(partial(_symbol, symbols))
    passes, starts = list(_passes(folder)), []
    with (folder / _RAW).open("rb") as raw:
        with (folder / _TRACE).open("wb") as trace:
            for offset, line in _lines(raw, passes):
                if found := _FETCHED.match(line):
                    starts.append((int(found[2]), offset))
                elif not line.startswith(_PIPELINE_FLAG.encode()):
                    trace.write(_annotated(line, symbol))
        with (folder / _PIPELINE).open("wb") as pipeline:
            pipeline.writelines(_annotated(line, symbol) for line in _in_order(raw, starts, passes))
    for name in FILES:
        if name in (_RAW, _PASSES) or not (folder / name).stat().st_size:
            (folder / name).unlink(missing_ok=True)
    written = [str(folder / name) for name in FILES if (folder / name).exists()]
    if not written:
        return ["The debug flags printed nothing; does the program have that --debug-region?"]
    return [f"gem5's debug output is in {' and '.join(written)}."]
