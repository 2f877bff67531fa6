"""The general-purpose instructions that compute, with BMI1, BMI2, lzcnt and movbe."""

from .model import AF, ARITHMETIC, CF, CONDITIONS, OF, PF, SEAM, SF, ZF, Place, Row, ones, signed
from .values import integer

WIDTHS = (8, 16, 32, 64)
_COUNTS = (0, 1, 2, 7, 8, 9, 16, 17, 31, 32, 33, 63, 64, 255)
_PRODUCT = SF | ZF | AF | PF


def immediates(bits):
    wider = (0x80, ones(min(bits, 32) - 1), -(1 << min(bits, 32) - 1)) if bits > 8 else ()
    return (0, 1, -1, 0x7F, -0x80, *wider)


def _arithmetic(n):
    for name in ("add", "adc", "sub", "sbb", "cmp", "and", "or", "xor", "test", "mov"):
        undefined = AF if name in ("and", "or", "xor", "test") else 0
        yield Row(name, f"rm{n},r{n}", undefined=undefined)
        yield Row(name, f"r{n},m{n}", undefined=undefined)
        yield Row(name, f"rm{n},i", immediates=immediates(n), undefined=undefined)
        if name not in ("cmp", "test", "mov"):
            locked = {"undefined": undefined, "brief": True}
            yield Row(f"lock {name}", f"m{n},r{n}", **locked)
            yield Row(f"lock {name}", f"m{n},i", immediates=immediates(n), **locked)
    for name in ("inc", "dec", "neg", "not"):
        yield Row(name, f"rm{n}")
        yield Row(f"lock {name}", f"m{n}", brief=True)
    for name in ("mul", "imul"):
        yield Row(name, f"rm{n}", uses="rax rdx", undefined=_PRODUCT, prepare=_edge_accumulator)
    if n > 8:
        yield Row("imul", f"r{n},rm{n}", undefined=_PRODUCT)
        yield Row("imul", f"r{n},rm{n},i", immediates=immediates(n), undefined=_PRODUCT)


def _edge_accumulator(case, rng):
    case.write(Place("rax", 0, case.width(0)), integer(rng, case.width(0)))


def _dividend(is_signed, overflows):
    """Works back from a quotient that fits, or that only just does not."""

    def prepare(case, rng):
        bits = case.width(0)
        if not overflows and case.read(0) == 0:
            case.write(0, 7)
        divisor, quotient = case.read(0), integer(rng, bits)
        if is_signed:
            divisor, quotient = signed(divisor, bits), signed(quotient, bits)
        if overflows:
            quotient = rng.choice((1 << bits - 1, ~(1 << bits - 1))) if is_signed else 1 << bits
        product = quotient * divisor
        rest = rng.choice((0, abs(divisor) - 1, rng.randrange(abs(divisor)))) if divisor else 1
        dividend = product - rest if product < 0 else product + rest
        case.write(Place("rax", 0, max(bits, 16)), dividend)
        if bits > 8:
            case.write(Place("rdx", 0, bits), dividend >> bits)

    return prepare


def _division(n):
    for name in ("div", "idiv"):
        common = {"uses": "rax rdx", "undefined": ARITHMETIC}
        yield Row(name, f"rm{n}", prepare=_dividend(name == "idiv", False), **common)
        common |= {"signals": True, "brief": True}
        overflow = _dividend(name == "idiv", True)
        yield Row(name, f"rm{n}", prepare=overflow, note="overflow", **common)
        yield Row(name, f"rm{n}", prepare=lambda case, _: case.write(0, 0), note="by 0", **common)


def _after_shift(name):
    def excuse(case, want, got):
        bits = case.width(0)
        count = case.read(len(case.form.operands) - 1) & (63 if bits == 64 else 31)
        undefined = OF if count > 1 else 0
        if count and name[0] == "s":
            undefined |= AF
        if count >= bits and name in ("shl", "shr"):
            undefined |= CF
        if count > bits and name in ("shld", "shrd"):
            undefined = ARITHMETIC
            got.write(0, want.read(0))
        got.blend("flags", undefined, want["flags"])

    return excuse


def _shifts(n):
    for name in ("shl", "shr", "sar", "rol", "ror", "rcl", "rcr"):
        excuse = _after_shift(name)
        yield Row(name, f"rm{n},1", excuse=excuse)
        yield Row(name, f"rm{n},cl", "int count", excuse=excuse)
        yield Row(name, f"rm{n},i", immediates=_COUNTS, excuse=excuse)
    for name in ("shld", "shrd") if n > 8 else ():
        yield Row(name, f"rm{n},r{n},cl", "int int count", excuse=_after_shift(name))
        yield Row(name, f"rm{n},r{n},i", immediates=_COUNTS, excuse=_after_shift(name))


def _bit_offset(case, rng):
    """Near the operand, or far from it with the base register moved to make up for that."""
    offset, bits = rng.randint(-192, 127), case.width(1)
    if case.form.fixed and "*" not in case.form.text and rng.randrange(2):
        far = signed(rng.getrandbits(bits - 1), bits - 1) & -64
        (base,) = case.form.fixed
        case[base] = case[base] - far // 8 & ones(64)
        offset += far
    case.write(1, offset)


def _bits(n):
    for name in ("bt", "bts", "btr", "btc", "lock bts", "lock btr", "lock btc"):
        common = {"undefined": OF | SF | AF | PF, "brief": " " in name}
        yield Row(name, f"m{n},r{n}", prepare=_bit_offset, reach=(-16, 64), **common)
        yield Row(name, f"m{n},i" if " " in name else f"rm{n},i", immediates=_COUNTS, **common)
        if " " not in name:
            yield Row(name, f"r{n},r{n}", **common)
    for name in ("bsf", "bsr"):
        yield Row(name, f"r{n},rm{n}", undefined=ARITHMETIC & ~ZF)
    for name in ("tzcnt", "lzcnt"):
        yield Row(name, f"r{n},rm{n}", undefined=OF | SF | AF | PF)
    yield Row("popcnt", f"r{n},rm{n}")
    yield Row("movbe", f"r{n},m{n}")
    yield Row("movbe", f"m{n},r{n}")


def _bit_field(case, rng):
    start, length = (rng.choice((*_COUNTS, rng.randrange(64))) for _ in range(2))
    case.write(2, case.read(2) & ~0xFFFF | length << 8 | start)


def _bmi(n):
    yield Row("bswap", f"r{n}")
    yield Row("andn", f"r{n},r{n},rm{n}", undefined=AF | PF)
    yield Row("bextr", f"r{n},rm{n},r{n}", undefined=AF | SF | PF, prepare=_bit_field)
    yield Row("bzhi", f"r{n},rm{n},r{n}", "int int count", undefined=AF | PF)
    yield Row("mulx", f"r{n},r{n},rm{n}", uses="rdx")
    yield Row("rorx", f"r{n},rm{n},i", immediates=_COUNTS)
    for name in ("blsi", "blsmsk", "blsr"):
        yield Row(name, f"r{n},rm{n}", undefined=AF | PF)
    for name in ("pdep", "pext"):
        yield Row(name, f"r{n},r{n},rm{n}")
    for name in ("sarx", "shlx", "shrx"):
        yield Row(name, f"r{n},rm{n},r{n}", "int int count")


def _often_equal(case, rng):
    if rng.randrange(2):
        case.write(Place("rax", 0, case.width(0)), case.read(0))


def _halves_often_equal(case, rng):
    half = case.width(0) // 2
    for register, shift in (("rax", 0), ("rdx", half)):
        if rng.randrange(4):
            case.write(Place(register, 0, half), case.read(0) >> shift)


def _exchanges():
    for n in WIDTHS:
        yield Row("xchg", f"rm{n},r{n}")
        for lock, first in (("", f"rm{n}"), ("lock ", f"m{n}")):
            yield Row(f"{lock}xadd", f"{first},r{n}")
            yield Row(f"{lock}cmpxchg", f"{first},r{n}", uses="rax", prepare=_often_equal)
    for operands in ("rax,r8", "eax,r8d", "ax,r8w", "eax,eax", "rax,rax", "ax,ax", "r8d,r8d"):
        yield Row(f"xchg {operands}")
    for lock in ("", "lock "):
        common = {"uses": "rax rbx rcx rdx", "prepare": _halves_often_equal}
        yield Row(f"{lock}cmpxchg8b", "m64", **common)
        yield Row(f"{lock}cmpxchg16b", "m128", "lanes", **common)


def _moves():
    for name in ("movzx", "movsx"):
        for to, source in ((16, 8), (32, 8), (64, 8), (32, 16), (64, 16)):
            yield Row(name, f"r{to},rm{source}")
    yield Row("movsxd", "r64,rm32")
    yield Row("movsxd", "r32,rm32")
    yield Row("movabs", "r64,i", immediates=(0, ones(32), 1 << 63, 0x1122334455667788))
    for accumulator in ("al", "ax", "eax", "rax"):
        yield Row(f"movabs {accumulator}, ds:[{SEAM + 8:#x}]", reach=(0, 24))
        yield Row(f"movabs ds:[{SEAM + 8:#x}], {accumulator}", reach=(0, 24))
    for n in (32, 64):
        yield Row("movnti", f"m{n},r{n}")
    for n in WIDTHS[1:]:
        for address in (
            *("rbx", "rbp+rsi", "r13+r12*8-128", "rcx*4+0x7fffffff", "rsp+r9*2+1", "rdi+rdi*8"),
            *("ebx+esi*4-1", "r8d-0x80000000", "rip+seam", "eip+seam"),
        ):
            yield Row(f"lea %0, [{address}]", f"r{n}")
    yield Row("lea rbx, fs:[rcx+8]")
    for condition in CONDITIONS:
        yield Row(f"set{condition}", "rm8")
        for n in WIDTHS[1:]:
            yield Row(f"cmov{condition}", f"r{n},rm{n}", brief=n == 16)


def _others():
    for name in ("cbw", "cwde", "cdqe", "cwd", "cdq", "cqo", "lahf", "sahf"):
        yield Row(name)
    for name in ("clc", "stc", "cmc", "std", "std; cld", "nop", "pause"):
        yield Row(name)
    for name in ("lfence", "sfence", "mfence"):
        yield Row(name)
    for name in ("prefetchnta", "prefetcht0", "prefetcht1", "prefetcht2", "prefetchw", "clflush"):
        yield Row(name, "m8", brief=True)
    for n in WIDTHS[1:]:
        yield Row("nop", f"rm{n}", brief=True)
    for to, source in ((32, 8), (32, 16), (32, 32), (64, 8), (64, 64)):
        yield Row("crc32", f"r{to},rm{source}")


def rows():
    for n in WIDTHS:
        yield from _arithmetic(n)
        yield from _division(n)
        yield from _shifts(n)
    for n in WIDTHS[1:]:
        yield from _bits(n)
    for n in WIDTHS[2:]:
        yield from _bmi(n)
    yield from _exchanges()
    yield from _moves()
    yield from _others()
