"""gem5's debug output for one region, with the guest's symbols put in."""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from pathlib import Path

import capstone

from twzsim.errors import InputError
from twzsim.guest.symbols import Symbols
from twzsim.machine.parameters import Value
from twzsim.run.engines import Choice

_RAW, _DROPPED = "trace.raw", "trace.dropped"  # twzsim_gem5/tracing.py
_TRACE, _PIPELINE = "trace.txt", "pipeview.txt"
FILES = (_RAW, _DROPPED, _TRACE, _PIPELINE)
_PIPELINE_FLAG = "O3PipeView"
_EXECUTED = re.compile(rb"(?:^|: |A\d+ )(?:T\d+ : )?(0x[0-9a-f]+)(?=(?:\. ?\d+|   ) : )")
_LABEL = re.compile(rb"([\w/]+)\{([0-9a-f]+)\}(?:\.(\w+))? *")  # gem5-ext/instructions/decoder.cc
_FETCHED = re.compile(rb"O3PipeView:fetch:\d+:(0x[0-9a-f]+):\d+:\d+:\s*")


def settings(
    flags: str | None, region: str | None, choice: Choice, out: Path | None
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
    where: dict[str, Value] = {} if region is None else {"host.debug_region": region}
    return where | {"host.debug_flags": ",".join(names)}


def _lines(folder: Path) -> Iterator[bytes]:
    text = (folder / _DROPPED).read_text() if (folder / _DROPPED).exists() else ""
    dropped = {
        int(start): int(end) for start, end in map(str.split, text.splitlines()) if start != end
    }
    with (folder / _RAW).open("rb") as file:
        while True:
            while file.tell() in dropped:
                file.seek(dropped[file.tell()])
            if not (line := file.readline()):
                return
            yield line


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
    with (folder / _TRACE).open("wb") as trace, (folder / _PIPELINE).open("wb") as pipeline:
        for line in _lines(folder):
            file = pipeline if line.startswith(_PIPELINE_FLAG.encode()) else trace
            file.write(_annotated(line, symbol))
    for name in FILES:
        if name in (_RAW, _DROPPED) or not (folder / name).stat().st_size:
            (folder / name).unlink(missing_ok=True)
    written = [str(folder / name) for name in FILES if (folder / name).exists()]
    if not written:
        return ["The debug flags printed nothing; does the program have that --debug-region?"]
    return [f"gem5's debug output is in {' and '.join(written)}."]
