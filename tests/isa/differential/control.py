"""Branches, the stack and strings: instructions that find their own way to memory."""

from .general import immediates
from .model import AF, CONDITIONS, DF, FS_BASE, SEAM, Place, Row, ones

_SKIP = "not rdx; 1:"  # shows whether the branch was taken
_TOP = SEAM - 16  # the stack is on one page, and an operand or the frame on the other
_STACK = {"uses": "rsp", "reach": (-64, 48)}
_TRAP_AND_ALIGNMENT_CHECK = 0x40100


def _stack(case, _):
    case["rsp"] = _TOP


def _frame(case, _):
    case["rsp"], case["rbp"] = _TOP, SEAM + 32


def _stack_across_pages(case, rng):
    case["rsp"] = SEAM + rng.randint(-7, 7)


def _harmless_flags(case, _):
    case["rsp"] = _TOP
    place = case.memory(_TOP, 8)
    case.write(place, case.read(place) & ~_TRAP_AND_ALIGNMENT_CHECK)


def _small_count(case, rng):
    case["rcx"] = rng.choice((0, 1, 2, 1 << 32, (1 << 32) + 1, ones(64), 1 << 16))


def _branches():
    for condition in CONDITIONS:
        yield Row(f"j{condition} 1f; {_SKIP}")
        yield Row(f"{{disp32}} j{condition} 1f; {_SKIP}")
        yield Row(f"jmp 2f; 3: jmp 1f; 2: j{condition} 3b; {_SKIP}")
        # An engine may fuse these pairs, or derive the condition from the operands.
        for n in (8, 16, 32, 64):
            for name in ("cmp", "test", "add", "sub", "and"):
                operands = f"rm{n},r{n}" if name == "cmp" else f"r{n},r{n}"
                pair = f"{name} %0, %1; j{condition} 1f; {_SKIP}"
                yield Row(pair, operands, undefined=AF * (name in ("test", "and")), brief=True)
            for name in ("inc %0", "dec %0", "cmp %0, -1"):
                yield Row(f"{name}; j{condition} 1f; {_SKIP}", f"r{n}", brief=True)
    for name in ("loop", "loope", "loopne"):
        for prefix in ("", "addr32 "):
            yield Row(f"{prefix}{name} 1f; {_SKIP}", uses="rcx", prepare=_small_count)
    for name in ("jrcxz", "jecxz", "jmp", "{disp32} jmp", "bnd jmp", "ds jz", "cs jz"):
        yield Row(f"{name} 1f; {_SKIP}", uses="rcx", prepare=_small_count)
    target = "lea rax, [rip+1f]; mov [%m], rax"
    yield Row(f"lea %0, [rip+1f]; jmp %0; {_SKIP}", "r64")
    yield Row(f"lea rbx, [rip+1f]; notrack jmp rbx; {_SKIP}")
    yield Row(f"jmp %0; {_SKIP}", "m64", setup=target, reach=(0, 8))
    yield Row(f"call 1f; {_SKIP}", prepare=_stack, **_STACK)
    yield Row(f"lea r9, [rip+1f]; call r9; {_SKIP}", prepare=_stack, **_STACK)
    yield Row(f"call %0; {_SKIP}", "m64", setup=target, prepare=_stack, **_STACK)
    on_stack = target.replace("%m", hex(_TOP))
    for name in ("ret", "rep ret", "bnd ret", "ret 24", "ret 0x8000", "call [rsp]"):
        yield Row(f"{name}; {_SKIP}", setup=on_stack, prepare=_stack, **_STACK)


def _stack_rows():
    for name in ("push", "pop"):
        for n in (16, 64):
            yield Row(name, f"rm{n}", prepare=_stack, **_STACK)
        for operand in ("qword ptr [rsp]", "qword ptr [rsp+24]", "word ptr [rsp-2]"):
            yield Row(f"{name} {operand}", prepare=_stack, **_STACK)
        yield Row(f"{name} rbx", prepare=_stack_across_pages, note="across pages", **_STACK)
    yield Row("push", "i", immediates=immediates(64), prepare=_stack, **_STACK)
    yield Row("pushw", "i", immediates=immediates(16), prepare=_stack, **_STACK)
    for text in (".byte 0xff, 0xf3", ".byte 0x8f, 0xc3"):
        yield Row(text, uses="rsp rbx", reach=_STACK["reach"], prepare=_stack, note="by ModRM")
    for name in ("pushfq", "pushfw", "popfq", "popfw"):
        yield Row(name, prepare=_harmless_flags, **_STACK)
    frames = (f"enter {size}, {level}" for size in (0, 40) for level in (0, 1, 2, 3, 33))
    for text in (*frames, "leave", "leavew"):
        yield Row(text, uses="rsp rbp", reach=_STACK["reach"], prepare=_frame)


def _string(size, repeats, narrow=False, base=0, longest=5):
    def prepare(case, rng):
        # With a count of 0, vendors differ on whether 32-bit addressing clears the upper halves.
        count = rng.randint(narrow, longest) if repeats else 1
        case["flags"] |= DF * rng.getrandbits(1)
        span = count * size
        source, target = (SEAM + rng.randint(-span - 8, 8) for _ in range(2))
        same = size * rng.randint(0, count)  # so that comparisons go on for a while
        backwards = case["flags"] & DF
        skipped = span - same if backwards else 0
        pattern = case.read(case.memory(source + skipped, same))
        if "scas" in case.form.text:
            pattern = sum((case["rax"] & ones(8 * size)) << 8 * at for at in range(0, same, size))
        if "cmps" in case.form.text or "scas" in case.form.text:
            case.write(case.memory(target + skipped, same), pattern)
        last = span - size if backwards else 0
        bits = 32 if narrow else 64
        case.write(Place("rsi", 0, bits), source + last - base)
        case.write(Place("rdi", 0, bits), target + last)
        if repeats:
            case.write(Place("rcx", 0, bits), count)

    margin = (longest + 1) * size + 15 & -8
    return {"prepare": prepare, "reach": (-margin, margin), "uses": "rcx rsi rdi"}


def _table(base, bits):
    def prepare(case, rng):
        case.write(Place("rbx", 0, bits), SEAM + rng.randrange(16) - (case["rax"] & 0xFF) - base)

    return {"prepare": prepare, "reach": (0, 16), "uses": "rbx"}


def _strings():
    for suffix, size in (("b", 1), ("w", 2), ("d", 4), ("q", 8)):
        for name in ("movs", "stos", "lods", "cmps", "scas"):
            for repeat in ("", "repe ", "repne ") if name in ("cmps", "scas") else ("", "rep "):
                text = f"{repeat}{name}{suffix}"
                yield Row(text, **_string(size, repeat))
                yield Row(f"addr32 {text}", **_string(size, repeat, narrow=True))
                if name in ("movs", "lods", "cmps"):
                    yield Row(f".byte 0x64; {text}", **_string(size, repeat, base=FS_BASE))
        for name in ("movs", "stos"):
            whole_lines = _string(size, True, longest=200 // size)
            yield Row(f"rep {name}{suffix}", note="long", **whole_lines)
            yield Row(f".byte 0xf2; {name}{suffix}", **_string(size, True))
    yield Row(".byte 0xf2; repe cmpsb", **_string(1, True))
    yield Row(".byte 0xf3; repne scasb", **_string(1, True))
    yield Row("xlatb", **_table(0, 64))
    yield Row("addr32 xlatb", **_table(0, 32))
    yield Row(".byte 0x64; xlatb", **_table(FS_BASE, 64))


def rows():
    yield from _branches()
    yield from _stack_rows()
    yield from _strings()
