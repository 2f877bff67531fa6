"""Prefixes that no compiler emits, and instructions that exist to fault."""

from .model import AF, OF, PF, SEAM, SF, Row, ones

_REGISTERS = "rbx rcx rsi r8 r9 r11"  # what a misread prefix would reach instead


def _bytes(text):
    return ".byte " + ", ".join(f"0x{each}" for each in text.split())


def _prefixed(prefixes, name, operands="", kinds="", **more):
    return Row(f"{_bytes(prefixes)}; {name}", operands, kinds, brief=True, **more)


def _prefixes():
    for rex in ("40", "41", "44", "48", "4f"):  # it counts only just before the opcode
        yield _prefixed(rex, "add", "rm16,r16")
        yield _prefixed(rex, "mov", "rm16,i", immediates=(0x1234,))
        yield _prefixed(rex, "popcnt", "r32,rm32")
        yield _prefixed(rex, "paddw", "x,x/m128", "lanes")
        yield _prefixed(rex, "movd", "rm32,x", "lanes")
        yield _prefixed(rex, "lock xadd", "m32,r32")
        yield _prefixed(f"{rex} 2e", "add ah, bh")
        yield _prefixed(f"{rex} 3e", "sub", "rm32,r32")
        yield _prefixed(rex, "add rbx, rcx", uses=_REGISTERS)
        yield _prefixed(rex, "paddb mm1, mm3", fpu=True)
    for prefixes in ("66", "66 66", "f2", "f3", "26", "2e", "36", "3e", "2e 66 3e f3"):
        yield _prefixed(prefixes, "add", "r64,rm64")
        yield _prefixed(prefixes, "sub", "r8,rm8")
        yield _prefixed(prefixes, "movzx", "r64,rm8")
        yield _prefixed(prefixes, "mov", "r64,i", immediates=(-2,))
    for prefixes in ("66", "f2", "f3", "f2 f3", "f3 f2", "66 f2"):  # the last F2 or F3 decides
        yield _prefixed(prefixes, "addss", "x,x/m32", "f32", mxcsr=True)
        yield _prefixed(prefixes, "mulsd", "x,x/m64", "f64", mxcsr=True)
        yield _prefixed(prefixes, "movdqu", "x,x/m128", "lanes", unaligned=True)
        yield _prefixed(prefixes, "pshuflw", "x,x/m128,i", "lanes", immediates=(0x1B,))
        yield _prefixed(prefixes, "popcnt", "r64,rm64")
        yield _prefixed(prefixes, "tzcnt", "r64,rm64", undefined=OF | SF | AF | PF)
        yield _prefixed(prefixes, "crc32", "r32,rm8")
    yield _prefixed("f3", "addpd xmm1, xmm2", mxcsr=True)
    yield _prefixed("f2", "pshufd xmm1, xmm2, 0x1b")
    yield _prefixed("67", "add rbx, rcx")
    yield _prefixed("f0", "lock inc", "m32")
    yield _prefixed("f0", "xchg", "m32,r32")
    yield _prefixed("f0 66", "add", "m16,r16")
    yield _prefixed("65 64", f"mov rbx, ds:[{SEAM:#x}-fs_base]", reach=(0, 8))
    yield _prefixed("2e " * 12, "add rbx, rcx", note="15 bytes")
    yield _prefixed("2e " * 13, "add rbx, rcx", signals=True, note="16 bytes")


def _encodings():
    for code, meaning in (
        ("48 90", "nop"),
        ("41 90", "xchg eax, r8d"),
        ("42 90", "nop"),
        ("66 90", "nop"),
        ("f3 48 90", "pause"),
        ("f3 0f 1e fa", "endbr64"),
        ("f3 48 0f 1e cb", "rdssp without shadow stacks"),
        ("0f 19 c3", "reserved nop"),
        ("0f 1d 03", "reserved nop"),
        ("0f 18 23", "reserved nop"),
        ("0f 18 0b", "prefetch of any address"),
        ("0f 94 fb", "sete with a reg field"),
        ("c6 c3 12", "mov by ModRM"),
        ("66 0f b7 d9", "movzx from 16 to 16 bits"),
        ("66 0f bf d9", "movsx from 16 to 16 bits"),
        ("48 8d 1c 21", "lea with no index"),
        ("48 8d 1c e1", "lea with a scale but no index"),
        ("49 8d 1c 25 78 56 34 12", "lea with no base, despite REX.B"),
        ("49 8d 1d 00 00 00 00", "lea from rip, despite REX.B"),
        ("0f ae e9", "lfence with an r/m field"),
    ):
        yield Row(_bytes(code), uses=_REGISTERS, note=meaning)
    for code, meaning in (("d1 f3", "sal as /6"), ("f7 cb 01 00 00 80", "test as /1")):
        yield Row(_bytes(code), uses=_REGISTERS, undefined=AF, note=meaning)
    yield Row(_bytes("66 0f 3a 15 cb 05"), uses="rbx xmm1", note="SSE4.1's pextrw to a register")


def _at(register, address):
    return lambda case, _: case.update({register: address & ones(64)})


def _faults():
    for text in ("int3", _bytes("cd 03"), "int1", "int 0x21", "int 0", "int 14", "ud2"):
        yield Row(text, signals=True)
    for text in (
        "ud1 eax, ebx",
        "hlt",
        "cli",
        "sti",
        "in al, 0x80",
        "out dx, al",
        "rdmsr",
        "wrmsr",
    ):
        yield Row(text, signals=True)
    for text in ("mov rax, cr0", "mov cr3, rax", "clts", "wbinvd", "swapgs", "invlpg [rip+seam]"):
        yield Row(text, signals=True)
    for code in (
        "06",
        "0e",
        "27",
        "37",
        "60",
        "82 c0 01",
        "ce",
        "d4 0a",
        "8d c0",
        "fe d0",
        "ff f8",
    ):
        yield Row(_bytes(code), signals=True, note="invalid")
    for code in ("0f c7 c8", "0f 2b c1", "0f 38 f0 c3", "0f 13 c1", "c7 c8 00 00 00 00", "d9 d1"):
        yield Row(_bytes(code), signals=True, note="invalid")
    for prefix in ("66", "f3", "48", "f0"):
        yield _prefixed(prefix, "andn eax, ebx, ecx", signals=True)
    yield Row(_bytes("c4 e2 64 f2 c1"), signals=True, note="andn with VEX.L")
    for name, operands in (
        *(("add", "r32,rm32"), ("mov", "rm32,r32"), ("cmp", "m32,r32"), ("test", "m8,r8")),
        *(("inc", "r64"), ("shl", "m32,1"), ("bt", "m32,1"), ("mul", "m32"), ("xchg", "r32,r32")),
        *(("cmpxchg", "r32,r32"), ("xadd", "r32,r32"), ("movups", "m128,x"), ("nop", "")),
    ):
        yield _prefixed("f0", name, operands, "lanes", signals=True)
    for text in ("mov rax, [rbx]", "add [rbx], eax", "movups xmm1, [rbx]"):
        for address in (1 << 63, 1 << 62, 8, -8):
            yield Row(text, prepare=_at("rbx", address), signals=True, note=f"at {address:#x}")
    yield Row("mov rax, [rbp]", prepare=_at("rbp", 1 << 63), signals=True, note="not canonical")
    split = {"prepare": _at("rbx", SEAM - 3), "reach": (-8, 8), "signals": True, "note": "split"}
    for text in ("lock add [rbx], rcx", "xchg [rbx], ecx"):
        yield Row(text, **split)


def rows():
    yield from _prefixes()
    yield from _encodings()
    yield from _faults()
