"""A row of a table expands to forms, and a form runs on cases."""

from collections.abc import Callable
from dataclasses import dataclass, field

CF, PF, AF, ZF, SF, DF, OF = 1, 4, 0x10, 0x40, 0x80, 0x400, 0x800
ARITHMETIC = CF | PF | AF | ZF | SF | OF
CONDITIONS = ("o", "no", "b", "ae", "e", "ne", "be", "a")
CONDITIONS += ("s", "ns", "p", "np", "l", "ge", "le", "g")

# harness.S lays the arena out. Operands lie near SEAM, between two writable pages, or run from a
# writable page into one that is READ_ONLY or ABSENT.
PAGE = 0x1000
ARENA = 0x2000_0000
SEAM, READ_ONLY, ABSENT = ARENA + PAGE, ARENA + 3 * PAGE, ARENA + 5 * PAGE
FS_BASE = 0x123440


def ones(bits: int) -> int:
    return (1 << bits) - 1


def signed(value: int, bits: int) -> int:
    return (value & ones(bits)) - ((value >> bits - 1 & 1) << bits)


@dataclass(frozen=True)
class Row:
    """An instruction in Intel's syntax. Its operands follow it, or replace %0, %1 and so on.

    An operand is rN, mN, rmN, x, mm, a choice such as x/m64, i for an immediate, or literal.
    """

    template: str
    operands: str = ""
    kinds: str = ""  # of each operand's values (values.py); the last one repeats
    immediates: tuple[int, ...] = ()
    uses: str = ""  # registers that the text does not name
    undefined: int = 0  # flags
    prepare: Callable | None = None  # (case, rng) adjusts the inputs
    excuse: Callable | None = None  # (case, want, got) removes from got what may differ
    mxcsr: bool = False
    fpu: bool = False  # implied by an MMX operand
    unaligned: bool = False  # whether 16 bytes may lie anywhere
    reach: tuple[int, int] | None = None  # memory that it reaches by itself, relative to SEAM
    setup: str = ""  # runs before the registers are loaded; %m is the operand's address
    signals: bool = False  # most cases end in one, which is slow
    brief: bool = False  # one register form and two memory forms are enough
    note: str = ""


@dataclass(frozen=True)
class Place:
    """Some bits of a field of the state."""

    field: str
    shift: int
    bits: int


@dataclass(frozen=True)
class Form:
    row: Row
    text: str
    operands: tuple[Place | int | None, ...]
    fixed: dict[str, int] = field(default_factory=dict)  # the address's registers
    address: int | None = None
    window: range = range(0)  # the memory that is loaded and compared
    signals: bool = False
    note: str = ""
    # The fault and race modes add these.
    before: str = ""
    consumer: tuple[str, str] | None = None  # a condition, and the register that it sets
    protection: tuple[int, int] | None = None  # a page, and its rights until the first fault

    @property
    def name(self) -> str:
        text = f"{self.before}; {self.text}" if self.before else self.text
        notes = ", ".join(filter(None, (self.row.note, self.note)))
        return f"{text}  # {notes}" if notes else text


class Case(dict):
    """The state before or after one run of a form: an integer for each field.

    `read` and `write` take an operand's number, or a Place.
    """

    def __init__(self, form: Form, fields=()):
        super().__init__(fields)
        self.form = form

    def width(self, operand: int) -> int:
        return self.form.operands[operand].bits

    def read(self, where: int | Place) -> int:
        place = self.form.operands[where] if isinstance(where, int) else where
        if isinstance(place, int):
            return place
        return self[place.field] >> place.shift & ones(place.bits)

    def write(self, where: int | Place, value: int) -> None:
        place = self.form.operands[where] if isinstance(where, int) else where
        self.blend(place.field, ones(place.bits) << place.shift, value << place.shift)

    def blend(self, name: str, mask: int, value: int) -> None:
        self[name] = self[name] & ~mask | value & mask

    def memory(self, address: int, size: int) -> Place:
        return Place("memory", 8 * (address - self.form.window.start), 8 * size)
