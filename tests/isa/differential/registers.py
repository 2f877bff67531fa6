"""The registers' names, and where each lies in the state."""

import re

from .model import Place

LEGACY = ("rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi")
EXTENDED = tuple(f"r{n}" for n in range(8, 16))
GENERAL = LEGACY + EXTENDED
HIGH_BYTES = {"rax": "ah", "rcx": "ch", "rdx": "dh", "rbx": "bh"}


def part(register: str, bits: int) -> str:
    if register in EXTENDED:
        return register + {8: "b", 16: "w", 32: "d", 64: ""}[bits]
    stem = register[1:]
    return {8: stem.removesuffix("x") + "l", 16: stem, 32: "e" + stem, 64: register}[bits]


PLACES = {
    **{part(r, bits): Place(r, 0, bits) for r in GENERAL for bits in (8, 16, 32, 64)},
    **{name: Place(r, 8, 8) for r, name in HIGH_BYTES.items()},
    **{f"xmm{n}": Place(f"xmm{n}", 0, 128) for n in range(16)},
    **{f"mm{n}": Place(f"st{n}", 0, 64) for n in range(8)},
}


def named_in(text: str) -> list[str]:
    """The fields of the registers that the text mentions."""
    return [PLACES[word].field for word in re.findall(r"\w+", text) if word in PLACES]
