"""Turns a row into forms: choices of registers, encodings, addresses and immediates."""

import random
import re
from dataclasses import replace

from .model import ABSENT, FS_BASE, READ_ONLY, SEAM, Form, Place, ones
from .registers import EXTENDED, GENERAL, HIGH_BYTES, LEGACY, PLACES, named_in, part

_POINTERS = {8: "byte", 16: "word", 32: "dword", 64: "qword", 80: "tbyte", 128: "xmmword"}
_REGISTER = re.compile(r"r(8|16|32|64)|x|mm")
_MEMORY = re.compile(r"m(\d+)")
_ADDRESSINGS = ("base", "indexed", "rip", "narrow", "fs", "rare")


def _choices(operand):
    return re.sub(r"^rm(\d+)$", r"r\1/m\1", operand).split("/")


def _register(kind, number, high=False):
    if kind in ("x", "mm"):
        return f"xmm{number}" if kind == "x" else f"mm{number % 8}"
    if high and kind == "r8":
        return HIGH_BYTES[GENERAL[number]]
    return part(GENERAL[number], int(kind[1:]))


class _Expansion:
    def __init__(self, row, seed):
        self.row = row
        self.rng = random.Random(f"{seed} {row.template} {row.operands} {row.note}")
        self.choices = [_choices(each) for each in row.operands.split(",") if each]
        self.implicit = named_in(f"{row.template} {row.operands} {row.uses}")
        self.fpu = row.fpu or any("mm" in each for each in self.choices)
        self.taken = {"rsp", *self.implicit}

    def _numbers(self, among, count):
        free = [n for n in among if GENERAL[n] not in self.taken] or list(among)
        self.rng.shuffle(free)
        return (free * count)[:count]

    def _form(self, kinds, numbers, high=(), prefix="", immediate=None, memory=None, **more):
        words, places = [], []
        for at, kind in enumerate(kinds):
            if _REGISTER.fullmatch(kind):
                words.append(_register(kind, numbers[at], at in high))
                places.append(PLACES[words[-1]])
            elif kind == "i":
                places.append(
                    self.rng.choice(self.row.immediates) if immediate is None else immediate
                )
                words.append(hex(places[-1]))
            elif _MEMORY.fullmatch(kind):
                bits = int(kind[1:])
                words.append(f"{_POINTERS[bits]} ptr {memory}" if bits in _POINTERS else memory)
                start = 8 * (more["address"] - more["window"].start)
                places.append(Place("memory", start, min(bits, 8 * len(more["window"]) - start)))
            else:
                words.append(kind)
                places.append(int(kind) if kind.isdigit() else PLACES.get(kind))
        text = self.row.template
        if "%0" in text:
            text = re.sub(r"%(\d)", lambda found: words[int(found[1])], text)
        elif words:
            text += " " + ", ".join(words)
        if self.row.reach and "window" not in more:
            more["window"] = range(SEAM + self.row.reach[0], SEAM + self.row.reach[1])
        more["signals"] = more.get("signals") or self.row.signals
        return Form(self.row, prefix + text, tuple(places), **more)

    def register_forms(self):
        kinds = [each[0] for each in self.choices]
        if any(_MEMORY.fullmatch(kind) for kind in kinds):
            return
        count = len(kinds)
        slots = [at for at, kind in enumerate(kinds) if _REGISTER.fullmatch(kind)]
        for immediate in self.row.immediates or (None,):
            yield self._form(kinds, self._numbers(range(8), count), immediate=immediate)
        if self.row.brief or not slots:
            return
        low, extended = self._numbers(range(8), count), self._numbers(range(8, 16), count)
        yield self._form(kinds, extended)
        general = [at for at in slots if kinds[at].startswith("r")]
        for at in slots if len(slots) > 1 else ():
            yield self._form(kinds, [*low[:at], extended[at], *low[at + 1 :]])
        if len(slots) > 1:
            yield self._form(kinds, self._numbers(range(16), 1) * count)
        if len(slots) > 2:
            for at in slots:
                yield self._form(kinds, [extended[0] if n == at else low[0] for n in range(count)])
        if len(slots) == 2 and self.row.template.isalnum():  # the other opcode, if there are two
            for prefix in ("{load} ", "{store} "):
                if self.row.template.startswith("mov") or len(general) == 2:
                    yield self._form(kinds, self._numbers(range(16), count), prefix=prefix)
        # The accumulator has short encodings, and an operand may be one that is implied too.
        special = {0, *(GENERAL.index(each) for each in self.implicit if each in GENERAL)}
        for at in slots:
            for number in sorted(special) if at in general or "xmm0" in self.implicit else ():
                yield self._form(kinds, [*extended[:at], number, *extended[at + 1 :]])
        if general and "rsp" not in self.implicit:
            at = self.rng.choice(general)
            yield self._form(kinds, [*low[:at], 4, *low[at + 1 :]])
        if "r8" in kinds and "r64" not in kinds:
            narrow = [at for at in slots if kinds[at] == "r8"]
            yield self._form(kinds, self._numbers(range(5, 8), count))
            yield self._form(kinds, self._numbers(range(4), count), high=narrow)
            for at in narrow:
                yield self._form(kinds, [self.rng.randrange(4)] * count, high=[at])

    def _address(self, how, target, avoided):
        """The text of an operand at the target, and its registers' values."""
        rng = self.rng
        avoided = self.taken | avoided
        low = rng.choice([each for each in LEGACY if each not in avoided])
        base, index = rng.sample([each for each in EXTENDED if each not in avoided], 2)
        near, far = rng.randint(-128, 127), rng.randint(-(1 << 31), ones(31))
        scale, steps = rng.choice((1, 2, 4, 8)), rng.getrandbits(64)
        if how == "rare":
            rare = ["absolute", "scaled", "eip", "fs-absolute", "r12", "r13"]
            how = rng.choice(rare if "rsp" in self.implicit else [*rare, "rsp"])
        match how:
            case "base":
                return f"[{low}{near:+}]", {low: target - near}
            case "indexed":
                fixed = {base: target - far - steps * scale, index: steps}
                return f"[{base}+{index}*{scale}{far:+}]", fixed
            case "rip" | "eip":
                return f"[{how}+seam{target - SEAM:+}]", {}
            case "narrow":
                start = (target - near - steps * scale) & ones(32) | rng.getrandbits(32) << 32
                text = f"[{part(low, 32)}+{part(index, 32)}*{scale}{near:+}]"
                return text, {low: start, index: steps}
            case "fs":
                return f"fs:[{low}{near:+}]", {low: target - near - FS_BASE}
            case "absolute":
                return f"ds:[{target:#x}]", {}
            case "fs-absolute":
                return f"fs:[{target - FS_BASE:#x}]", {}
            case "scaled":
                return f"[{index}*{scale}+{target - near * scale:#x}]", {index: near}
            case _:
                return f"[{how}]", {how: target}

    def _memory_form(self, kinds, size, how, target, limit=None, high=False, **more):
        wide = how == "indexed"
        numbers = self._numbers(range(4) if high else range(8, 16) if wide else range(8), 4)
        used = [GENERAL[n] for n, kind in zip(numbers, kinds, strict=False) if kind[0] == "r"]
        text, fixed = self._address(used[0] if how == "own" else how, target, set(used))
        start, end = target - 1 & -8, target + size + 8 & -8
        if self.row.reach:
            start, end = min(start, SEAM + self.row.reach[0]), max(end, SEAM + self.row.reach[1])
        return self._form(
            kinds,
            numbers,
            high=range(4) if high else (),
            memory=text,
            fixed={name: value & ones(64) for name, value in fixed.items()},
            address=target,
            window=range(start, limit or end),
            **more,
        )

    def memory_forms(self):
        row, rng = self.row, self.rng
        kinds = [each[-1] for each in self.choices]
        sizes = [int(kind[1:]) // 8 for kind in kinds if _MEMORY.fullmatch(kind)]
        if not sizes:
            return
        size = sizes[0]
        aligned = size in (16, 512) and not row.unaligned

        def form(how, target=None, **more):
            anywhere = SEAM + 16 + (0 if aligned else rng.choice((0, rng.randrange(16))))
            return self._memory_form(kinds, size, how, target or anywhere, **more)

        for how in ("base", rng.choice(_ADDRESSINGS[1:])) if row.brief else _ADDRESSINGS:
            yield form(how)
        if row.brief:
            return
        if any(re.fullmatch(r"r\d+", kind) for kind in kinds) and not row.prepare:
            yield form("own")
        if "r8" in kinds:
            yield form("base", high=True)
        # What a fault leaves in the x87 differs by vendor, and a host may punish a split lock.
        if aligned and (size == 512 or not self.fpu):
            yield form("base", SEAM + 16 + rng.choice((1, 4, 8)), signals=True, note="misaligned")
        if aligned or size < 2 or row.reach or row.template.startswith(("lock", "xchg")):
            return
        yield form("base", SEAM - rng.randrange(1, size), note="across pages")
        if not self.fpu:
            stores = _MEMORY.fullmatch(kinds[0])
            edge, name = (READ_ONLY, "a read-only") if stores else (ABSENT, "an absent")
            start = edge - rng.randrange(1, size)
            yield form("base", start, limit=edge, signals=True, note=f"into {name} page")


def forms_of(row, seed):
    expansion = _Expansion(row, seed)
    expansion.row = replace(row, fpu=expansion.fpu)
    forms = [*expansion.register_forms(), *expansion.memory_forms()]
    return list({form.name: form for form in forms}.values())
