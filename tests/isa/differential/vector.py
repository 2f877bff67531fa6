"""MMX, and SSE to SSE4.2."""

import struct
from dataclasses import replace

from .model import FS_BASE, SEAM, Place, Row, ones

_SELECTORS = (0, 1, 2, 3, 0x1B, 0x4E, 0xA5, 0xD8, 0xFF)
_COUNTS = (0, 1, 7, 8, 9, 15, 16, 17, 31, 32, 63, 64, 255)
_MASKS = 0x1F80
_FAULTS = 0xFF << 24  # of the outcome
# The suffix, the kind of value, and the memory operand
_FLOATS = (("ps", "f32", 128), ("pd", "f64", 128), ("ss", "f32", 32), ("sd", "f64", 64))

_BOTH_FILES = """
    paddb paddw paddd paddq paddsb paddsw paddusb paddusw psubb psubw psubd psubq psubsb psubsw
    psubusb psubusw pmullw pmulhw pmulhuw pmuludq pmaddwd pand pandn por pxor pcmpeqb pcmpeqw
    pcmpeqd pcmpgtb pcmpgtw pcmpgtd packsswb packssdw packuswb punpckhbw punpckhwd punpckhdq pavgb
    pavgw pmaxsw pmaxub pminsw pminub psadbw pabsb pabsw pabsd phaddw phaddd phaddsw phsubw phsubd
    phsubsw pmaddubsw pmulhrsw pshufb psignb psignw psignd"""
_XMM_ONLY = """
    punpcklbw punpcklwd punpckldq punpcklqdq punpckhqdq packusdw pcmpeqq pcmpgtq pmaxsb pmaxsd
    pmaxud pmaxuw pminsb pminsd pminud pminuw pmuldq pmulld phminposuw ptest andps andpd andnps
    andnpd orps orpd xorps xorpd unpcklps unpcklpd unpckhps unpckhpd movshdup movsldup"""
_CONVERSIONS = """
    cvtps2pd x,x/m64 f32; cvtpd2ps x,x/m128 f64; cvtss2sd x,x/m32 f32; cvtsd2ss x,x/m64 f64;
    cvtdq2ps x,x/m128 lanes; cvtdq2pd x,x/m64 lanes; cvtpi2ps x,mm/m64 lanes;
    cvtpi2pd x,mm/m64 lanes; cvtsi2ss x,rm32 int; cvtsi2ss x,rm64 int; cvtsi2sd x,rm32 int;
    cvtsi2sd x,rm64 int"""
_TO_INTEGERS = """
    ps2dq x,x/m128 f32; pd2dq x,x/m128 f64; ps2pi mm,x/m64 f32; pd2pi mm,x/m128 f64;
    ss2si r32,x/m32 f32; ss2si r64,x/m32 f32; sd2si r32,x/m64 f64; sd2si r64,x/m64 f64"""
_MOVES = """
    movd x,rm32; movd rm32,x; movq x,r64; movq r64,x; movq x,x/m64; movq m64,x; movd mm,rm32;
    movd rm32,mm; movq mm,r64; movq r64,mm; movq mm,mm/m64; movq m64,mm; movq2dq x,mm;
    movdq2q mm,x; movss x,x/m32; movss m32,x; movsd x,x/m64; movsd m64,x; movhlps x,x;
    movlhps x,x; movddup x,x/m64; movntq m64,mm; movntdq m128,x; movntps m128,x; movntpd m128,x;
    movntdqa x,m128; movmskps r32,x; movmskpd r32,x; pmovmskb r32,x; pmovmskb r32,mm;
    rex.w_movmskps r32,x; rex.w_pmovmskb r32,x; punpcklbw mm,mm/m32;
    punpcklwd mm,mm/m32; punpckldq mm,mm/m32"""
_SELECTED = """
    pshufw mm,mm/m64; pshufd x,x/m128; pshufhw x,x/m128; pshuflw x,x/m128; shufps x,x/m128;
    shufpd x,x/m128; blendps x,x/m128; blendpd x,x/m128; pblendw x,x/m128; mpsadbw x,x/m128;
    insertps x,x/m32; extractps rm32,x; pextrb r32/m8,x; pextrw r32/m16,x; pextrw r32,mm;
    pextrd rm32,x; pextrq rm64,x; pinsrb x,r32/m8; pinsrw x,r32/m16; pinsrw mm,r32/m16;
    pinsrd x,rm32; pinsrq x,rm64"""


def _entries(table):
    return [[word.replace("_", " ") for word in entry.split()] for entry in table.split(";")]


def _integers():
    for name in _BOTH_FILES.split():
        yield Row(name, "mm,mm/m64", "lanes")
    for name in (_BOTH_FILES + _XMM_ONLY).split():
        yield Row(name, "x,x/m128", "lanes")
    for name in ("psllw", "pslld", "psllq", "psrlw", "psrld", "psrlq", "psraw", "psrad"):
        for file, size in (("mm", 64), ("x", 128)):
            yield Row(name, f"{file},{file}/m{size}", "lanes count")
            yield Row(name, f"{file},i", "lanes", _COUNTS)
    for name, operands in _entries("pslldq x; psrldq x; palignr x,x/m128; palignr mm,mm/m64"):
        yield Row(name, f"{operands},i", "lanes", _COUNTS)
    for name, operands in _entries(_SELECTED):
        yield Row(name, f"{operands},i", "lanes", _SELECTORS)
    for name in ("blendvps", "blendvpd", "pblendvb"):
        yield Row(name, "x,x/m128,xmm0", "lanes")
    for widths, size in (("bw", 64), ("bd", 32), ("bq", 16), ("wd", 64), ("wq", 32), ("dq", 64)):
        for name in ("pmovsx", "pmovzx"):
            yield Row(name + widths, f"x,x/m{size}", "lanes")


def _destination(base, bits):
    def prepare(case, rng):
        case.write(Place("rdi", 0, bits), SEAM + rng.randint(-16, 8) - base)

    return prepare


def _masked_bytes_may_fault(_, want, got):
    got.blend("outcome", _FAULTS, want["outcome"])


def _moves():
    for name, operands in _entries(_MOVES):
        yield Row(name, operands, "lanes")
    for name in ("movaps", "movapd", "movdqa", "movups", "movupd", "movdqu"):
        for operands in ("x,x/m128", "m128,x"):
            yield Row(name, operands, "lanes", unaligned="u" in name)
    yield Row("lddqu", "x,m128", "lanes", unaligned=True)
    for name in ("movlps", "movlpd", "movhps", "movhpd"):
        yield Row(name, "x,m64", "lanes")
        yield Row(name, "m64,x", "lanes")
    for name, operands in (("maskmovq", "mm,mm"), ("maskmovdqu", "x,x")):
        for prefix, base, bits in (("", 0, 64), ("addr32 ", 0, 32), ("fs ", FS_BASE, 64)):
            common = {"uses": "rdi", "reach": (-24, 32), "excuse": _masked_bytes_may_fault}
            yield Row(prefix + name, operands, "lanes", prepare=_destination(base, bits), **common)
    yield Row("emms", fpu=True)


def _lengths(case, rng):
    for register in ("rax", "rdx"):
        length = rng.choice((rng.randint(-17, 17), rng.randint(0, 4), -(1 << 31), -(1 << 63)))
        case.write(Place(register, 0, rng.choice((32, 64))), length)


def _texts():
    for name in ("pcmpistri", "pcmpistrm", "pcmpestri", "pcmpestrm", "pcmpestriq", "pcmpestrmq"):
        controls = (*range(0, 128, 9 if name[-1] == "q" else 1), 0x8C)
        common = {"uses": "rax rcx rdx xmm0", "unaligned": True, "prepare": _lengths}
        yield Row(name, "x,x/m128,i", "text", controls, **common)


def _lanes(case, want, got, bits, count):
    register = case.form.operands[0].field
    for place in (Place(register, bits * lane, bits) for lane in range(count)):
        yield place, want.read(place), got.read(place)


def _approximately(count):
    """Each side may be off by 1.5 * 2^-12, and may flush a result at the limit to zero."""

    def excuse(case, want, got):
        for place, *both in _lanes(case, want, got, 32, count):
            a, b = struct.unpack("<2f", struct.pack("<2I", *both))
            finite = 0 < abs(a) < float("inf")
            at_limit = 0 in (a, b) and 1 <= abs(a + b) * 2.0**126 < 1.001
            same_sign = both[0] >> 31 == both[1] >> 31
            if same_sign and (at_limit or (finite and abs(a - b) <= abs(a) * 3 / 4096)):
                got.write(place, both[0])

    return excuse


def _any_nan(bits):
    """Which of several NaNs a dot product passes on is left to the implementation."""
    quiet = 0x7FC << 20 if bits == 32 else 0x7FF8 << 48

    def excuse(case, want, got):
        for place, a, b in _lanes(case, want, got, bits, 128 // bits):
            if a & b & quiet == quiet:
                got.write(place, a)

    return excuse


def _floating_rows():
    for suffix, kind, size in _FLOATS:
        operands = f"x,x/m{size}"
        names = ["add", "sub", "mul", "div", "min", "max", "sqrt"]
        for name in names + (["addsub", "hadd", "hsub"] if size == 128 else ["comi", "ucomi"]):
            yield Row(name + suffix, operands, kind)
        yield Row(f"cmp{suffix}", f"{operands},i", kind, tuple(range(8)))
        yield Row(f"round{suffix}", f"{operands},i", kind, (*range(5), *range(8, 13), 7))
    for name, operands, kind in _entries(_CONVERSIONS):
        yield Row(name, operands, kind)
    for name, operands, kind in _entries(_TO_INTEGERS):
        yield Row(f"cvt{name}", operands, kind)
        yield Row(f"cvtt{name}", operands, kind)


def _unmask(case, rng):
    case["mxcsr"] &= ~rng.choice((_MASKS, rng.getrandbits(16) & _MASKS, 0x80 << rng.randrange(6)))


def _valid_control(case, _):
    case.write(0, case.read(0) & ones(16))


def _floats():
    for row in _floating_rows():
        yield replace(row, mxcsr=True)
        if "mm" not in row.operands:
            unmasked = replace(row, mxcsr=True, prepare=_unmask, signals=True, brief=True)
            yield replace(unmasked, note="unmasked")
    for name in ("rcp", "rsqrt"):
        yield Row(f"{name}ps", "x,x/m128", "f32", mxcsr=True, excuse=_approximately(4))
        yield Row(f"{name}ss", "x,x/m32", "f32", mxcsr=True, excuse=_approximately(1))
    for name, bits in (("dpps", 32), ("dppd", 64)):
        selectors = (0, 0x11, 0x31, 0x5A, 0x7F, 0xF1, 0xFF)
        yield Row(name, "x,x/m128,i", f"f{bits}", selectors, mxcsr=True, excuse=_any_nan(bits))
    yield Row("stmxcsr", "m32", mxcsr=True)
    yield Row("ldmxcsr", "m32", mxcsr=True, prepare=_valid_control)
    reserved = {"prepare": lambda case, rng: case.write(0, _MASKS | 1 << rng.randint(18, 31))}
    yield Row("ldmxcsr", "m32", mxcsr=True, signals=True, brief=True, note="reserved", **reserved)


def rows():
    yield from _integers()
    yield from _moves()
    yield from _texts()
    yield from _floats()
