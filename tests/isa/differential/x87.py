"""The x87, and the instructions that save and restore its state."""

from .model import Place, Row, ones
from .values import floating, pack_float

C0, C1, C2, C3 = 0x100, 0x200, 0x400, 0x4000
_CODES = C0 | C1 | C2 | C3
_EXCEPTIONS, _UNDERFLOW, _INEXACT, _PENDING = 0x3F, 0x10, 0x20, 0x8080
_BIAS = 0x3FFF
_ULPS = 2  # each side may be off by one
_ALL_XMM = " ".join(f"xmm{n}" for n in range(16))
_OTHERS = ("st(0)", "st(1)", "st(2)", "st(5)", "st(7)")


def environment(rng):
    """A control, status and tag word with no exception pending. Most stacks hold six values."""
    masks = _EXCEPTIONS if rng.randrange(6) else rng.getrandbits(6)
    control = 0x40 | masks | rng.choice((0, 2, 3, 3)) << 8 | rng.randrange(4) << 10
    status = rng.getrandbits(16) & 0x7F00 | rng.choice((0, 0, rng.getrandbits(6) & masks))
    empty = 0xC0 if rng.randrange(8) else rng.choice((0, 0xFF, rng.getrandbits(8)))
    top = status >> 11 & 7
    return control, status, sum(3 << 2 * ((top + n) % 8) for n in range(8) if empty >> n & 1)


def _codes(undefined):
    return lambda _, want, got: got.blend("sw", undefined, want["sw"])


def _row(template, operands="", kinds="", undefined=C0 | C2 | C3, **more):
    return Row(template, operands, kinds, fpu=True, **{"excuse": _codes(undefined)} | more)


def _often_equal(case, rng):
    if rng.randrange(4) == 0:
        case["st1"] = case["st2"] = case["st0"] ^ rng.choice((0, 0, 1, 1 << 79))


def _arithmetic():
    for name in ("add", "sub", "subr", "mul", "div", "divr"):
        for other in _OTHERS:
            yield _row(f"f{name} st, {other}", prepare=_often_equal)
            yield _row(f"f{name} {other}, st", prepare=_often_equal)
            yield _row(f"f{name}p {other}, st", prepare=_often_equal)
        for bits in (32, 64):
            yield _row(f"f{name}", f"m{bits}", f"f{bits}")
            yield _row(f"fi{name}", f"m{bits // 2}")
    for name in ("fabs", "fchs", "fsqrt", "frndint", "fscale", "fxtract", "fincstp", "fdecstp"):
        yield _row(name)
    for name in ("fprem", "fprem1"):
        yield _row(name, excuse=_remainder)
        whole = f"2: {name}; fnstsw ax; test ah, 4; jnz 2b; xor eax, eax; cmp eax, eax"
        yield _row(whole, excuse=_remainder, prepare=_mask_all)


def _remainder(_, want, got):
    """How far one step reduces is left open, and only a finite result has a quotient."""
    if want["sw"] & C2:
        got["st0"], got["tw"] = want["st0"], want["tw"]
    if want["sw"] & (C2 | _PENDING) or want["st0"] >> 64 & 0x7FFF == 0x7FFF:
        got.blend("sw", C0 | C1 | C3, want["sw"])


def _comparisons():
    for other in _OTHERS:
        for name in ("fcom", "fcomp", "fucom", "fucomp"):
            yield _row(f"{name} {other}", undefined=0, prepare=_often_equal)
        for name in ("fcomi", "fcomip", "fucomi", "fucomip"):
            yield _row(f"{name} st, {other}", undefined=C1, prepare=_often_equal)
        for condition in ("b", "e", "be", "u", "nb", "ne", "nbe", "nu"):
            yield _row(f"fcmov{condition} st, {other}", undefined=_CODES)
    for name in ("fcompp", "fucompp", "ftst", "fxam"):
        yield _row(name, undefined=0, prepare=_often_equal)
    for name in ("com", "comp"):
        for bits in (32, 64):
            yield _row(f"f{name}", f"m{bits}", f"f{bits}", undefined=0)
            yield _row(f"fi{name}", f"m{bits // 2}", undefined=0)


def _moves():
    for other in _OTHERS:
        for name in ("fld", "fst", "fstp", "fxch"):
            yield _row(f"{name} {other}")
        for name in ("ffree", "ffreep"):
            yield _row(f"{name} {other}", undefined=_CODES)
    for name in ("fld1", "fldz", "fldpi", "fldl2e", "fldl2t", "fldlg2", "fldln2"):
        yield _row(name)
    for name, widths in (("fld", (32, 64, 80)), ("fst", (32, 64)), ("fstp", (32, 64, 80))):
        for bits in widths:
            yield _row(name, f"m{bits}", f"f{bits}")
    for name in ("fild", "fist", "fistp", "fisttp"):
        for bits in (16, 32) if name == "fist" else (16, 32, 64):
            yield _row(name, f"m{bits}")
    for name in ("fbld", "fbstp"):
        yield _row(name, "m80", "decimal")


def _mask_all(case, _):
    case["cw"] |= _EXCEPTIONS


def _within(lowest, highest):
    """Gives st0 an exponent in this range, or now and then a value that is special."""

    def prepare(case, rng):
        _mask_all(case, rng)
        exponent, fraction = _BIAS + rng.randint(lowest, highest), rng.getrandbits(63)
        if rng.randrange(8) == 0:
            exponent, fraction = rng.choice(((0, 0), (0, fraction), (0x7FFF, fraction | 1)))
        case["st0"] = pack_float(80, rng.getrandbits(1), exponent, fraction)

    return prepare


def _rank(value):
    exponent = value >> 64 & 0x7FFF
    return exponent << 63 | value & ones(63)


def _nearly(results, undefined):
    def excuse(_, want, got):
        got.blend("sw", undefined | _INEXACT | _UNDERFLOW, want["sw"])
        for name in results:
            a, b = want[name], got[name]
            finite = max(_rank(a), _rank(b)) < 0x7FFF << 63
            well_formed = b >> 63 & 1 == (b >> 64 & 0x7FFF != 0)
            if finite and well_formed and a >> 79 == b >> 79 and abs(_rank(a) - _rank(b)) <= _ULPS:
                got[name] = a

    return excuse


def _transcendentals():
    for name in ("fsin", "fcos", "fsincos", "fptan"):
        results = {"fsincos": ("st0", "st1"), "fptan": ("st1",)}.get(name, ("st0",))
        excuse = _nearly(results, C0 | C1 | C3)
        yield _row(name, excuse=excuse, prepare=_within(-70, -2), note="small")
        yield _row(name, excuse=excuse, prepare=_within(-2, 3))
        yield _row(name, excuse=excuse, prepare=_within(4, 62), note="reduced by a 66-bit pi")
        yield _row(name, excuse=excuse, prepare=_within(63, 70), note="out of range")
    excuse = _nearly(("st0",), _CODES)
    for name, highest in (("f2xm1", -1), ("fyl2xp1", -3), ("fyl2x", 3), ("fpatan", 3)):
        yield _row(name, excuse=excuse, prepare=_within(highest - 6, highest))
        yield _row(name, excuse=excuse, prepare=_within(-90, highest), note="small")
    for name in ("fyl2x", "fpatan"):
        yield _row(name, excuse=excuse, prepare=_mask_all, note="any value")


def _image(case, offset, size):
    return Place("memory", case.form.operands[0].shift + 8 * offset, 8 * size)


def _saved_except(*spans):
    """The pointers to the last instruction, and reserved bytes, differ by vendor."""

    def excuse(case, want, got):
        got.blend("sw", _CODES, want["sw"])
        for place in (_image(case, *span) for span in spans):
            got.write(place, want.read(place))

    return excuse


def _legacy_image(step):
    def prepare(case, rng):
        for n, word in enumerate(environment(rng)):
            case.write(_image(case, n * step, 2), word)
        for offset in range(7 * step, case.width(0) // 8, 10):
            case.write(_image(case, offset, 10), floating(rng, 80))

    return prepare


def _extended_image(case, rng):
    control, status, _ = environment(rng)
    case.write(_image(case, 0, 4), status << 16 | control)
    case.write(_image(case, 24, 4), rng.getrandbits(16))
    for n in range(8):
        case.write(_image(case, 32 + 16 * n, 10), floating(rng, 80))


def _control_word(case, rng):
    case.write(0, environment(rng)[0])


def _state():
    for name in ("fnop", "fwait", "fnclex", "fnstsw ax"):
        yield _row(name, undefined=_CODES)
    yield _row("fninit", undefined=0)
    for name in ("fnstsw", "fnstcw"):
        yield _row(name, "m16", undefined=_CODES)
    yield _row("fldcw", "m16", undefined=_CODES, prepare=_control_word)
    wide, narrow = _saved_except((2, 2), (6, 2), (10, 18)), _saved_except((6, 8))
    for prefix, step, excuse in (("", 4, wide), ("data16 ", 2, narrow)):
        for store, load, size in (
            ("fnstenv", "fldenv", 7 * step),
            ("fnsave", "frstor", 7 * step + 80),
        ):
            operand = f"m{8 * size}"
            yield _row(prefix + store, operand, "none", excuse=excuse)
            yield _row(prefix + load, operand, "none", undefined=0, prepare=_legacy_image(step))
    padding = ((42 + 16 * n, 6) for n in range(8))
    excuse = _saved_except((5, 19), (28, 4), *padding, (416, 48))
    for suffix in ("", "64"):
        common = {"uses": _ALL_XMM, "mxcsr": True, "undefined": 0}
        yield _row(f"fxsave{suffix}", "m4096", "none", excuse=excuse, **common)
        yield _row(f"fxrstor{suffix}", "m4096", "none", prepare=_extended_image, **common)


def _pending(case, rng):
    raised = 1 << rng.randrange(6)
    case["cw"] &= ~raised
    case["sw"] |= raised | _PENDING


def _unmask_all(case, _):
    case["cw"] &= ~_EXCEPTIONS
    case["sw"] &= ~_EXCEPTIONS


def _exceptions():
    """An unmasked exception is delivered by the next instruction that waits."""
    for text in ("fwait", "fld1", "fnop", "fadd st, st(1)", "fxch", "emms", "paddb mm0, mm1"):
        yield _row(text, undefined=_CODES, prepare=_pending, signals=True, note="pending")
    for text in ("fnclex", "fnstsw ax", "fninit", "movaps xmm1, xmm2"):
        yield _row(text, undefined=_CODES, prepare=_pending, note="pending")
    yield _row(
        "fldcw", "m16", "", _CODES, prepare=_pending, signals=True, brief=True, note="pending"
    )
    for text in ("fdiv st, st(1)", "fmul st, st(1)", "fsqrt", "fldz; fdivr st, st(1)"):
        yield _row(f"{text}; fwait", prepare=_unmask_all, signals=True, note="unmasked")


def rows():
    for family in (_arithmetic, _comparisons, _moves, _transcendentals, _state, _exceptions):
        yield from family()
