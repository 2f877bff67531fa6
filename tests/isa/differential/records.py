"""A form's record: the state that each case loads, and then overwrites with its results."""

import random

from . import x87
from .model import ARITHMETIC, Case, Place, ones
from .registers import GENERAL, named_in
from .values import pool

_FPU = {"cw": 4, "sw": 4, "tw": 4, "pointers": 16, **{f"st{n}": 10 for n in range(8)}, "gap": 4}
_ALWAYS_SET = 0x202
_MXCSR_MASKS, _MXCSR_MODES = 0x1F80, 0xE040


class Records:
    """`sizes` has the bytes of each field, in order. harness.S relies on the first two."""

    def __init__(self, form, seed, values):
        self.form, self._seed = form, seed
        slow = form.signals or form.protection
        self.count = max(values // 8, 2) if slow else values
        # x87 forms are few, and have the most cases to tell apart.
        if form.row.fpu and not slow and "mm" not in form.text:
            self.count *= 4
        rng = random.Random(f"{seed} {form.name} bystander")
        consumer = form.consumer[1] if form.consumer else ""
        named = named_in(f"rax rdx {form.before} {form.text} {form.row.uses} {consumer}")
        named.append(rng.choice([each for each in GENERAL if each != "rsp"]))
        if any(name.startswith("xmm") for name in named):
            named.append(f"xmm{rng.randrange(16)}")
        self.general = [name for name in GENERAL if name in named]
        self.vectors = sorted({name for name in named if name.startswith("xmm")})
        self.sizes = {
            "flags": 8,
            "outcome": 8,
            **dict.fromkeys(self.general, 8),
            **dict.fromkeys(self.vectors, 16),
            **({"mxcsr": 8} if form.row.mxcsr else {}),
            **(_FPU if form.row.fpu else {}),
            **({"memory": len(form.window)} if form.window else {}),
        }
        self.offsets, self.size = {}, 0
        for name, size in self.sizes.items():
            self.offsets[name] = self.size
            self.size += size

    def _pools(self):
        """Each operand that takes values, and where they come from."""
        kinds = self.form.row.kinds.split() or ["int"]
        for at, place in enumerate(self.form.operands):
            kind = kinds[min(at, len(kinds) - 1)]
            if isinstance(place, Place) and kind != "none":
                if kind == "int":
                    kind = f"int{place.bits}" if place.bits in (8, 16, 32, 64) else "lanes"
                yield place, pool(kind, self._seed)

    def _fill_fpu(self, case, rng):
        case["cw"], case["sw"], case["tw"] = x87.environment(rng)
        stack = pool("f80", self._seed)
        for n in range(8):
            case[f"st{n}"] = rng.choice(stack)
        if "mm" in self.form.text and rng.randrange(4):  # so that mmN is stN
            case["sw"] &= ~0x3800

    def inputs(self):
        form = self.form
        rng = random.Random(f"{self._seed} {form.name}")
        pools, integers = list(self._pools()), pool("int64", self._seed)
        blank = dict.fromkeys(self.sizes, 0)
        data = bytearray()
        for _ in range(self.count):
            case = Case(form, blank)
            case["flags"] = rng.getrandbits(12) & ARITHMETIC | _ALWAYS_SET
            for name in self.general:
                case[name] = rng.choice(integers) if rng.getrandbits(1) else rng.getrandbits(64)
            for name in self.vectors:
                case[name] = rng.getrandbits(128)
            if form.window:
                case["memory"] = rng.getrandbits(8 * len(form.window))
            if form.row.mxcsr:
                modes = rng.choice((0, _MXCSR_MODES, _MXCSR_MODES, _MXCSR_MODES | ones(6)))
                case["mxcsr"] = _MXCSR_MASKS | rng.getrandbits(16) & modes
            if form.row.fpu:
                self._fill_fpu(case, rng)
            value = None
            for place, values in pools:
                if value is None or rng.random() > 0.12:  # or else the operands are equal
                    value = rng.choice(values)
                case.write(place, value)
            case.update(form.fixed)
            if form.row.prepare:
                form.row.prepare(case, rng)
            for name, size in self.sizes.items():
                data += case[name].to_bytes(size, "little")
        return bytes(data)

    def case(self, data, number):
        record = data[number * self.size : (number + 1) * self.size]
        spans = ((name, at, at + self.sizes[name]) for name, at in self.offsets.items())
        return Case(self.form, {n: int.from_bytes(record[a:b], "little") for n, a, b in spans})
