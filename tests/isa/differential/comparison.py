"""Decides whether an engine's records agree with the host's, and says how they differ."""

import signal

from .model import CF, CONDITIONS, OF, PF, SF, ZF, Place, ones
from .registers import named_in

_EMPTY = 3
_FLAG_NAMES = {0: "CF", 2: "PF", 4: "AF", 6: "ZF", 7: "SF", 10: "DF", 11: "OF"}


def _holds(condition, flags):
    less = bool(flags & SF) != bool(flags & OF)
    tests = (OF, CF, ZF, CF | ZF, SF, PF)
    results = [*(bool(flags & each) for each in tests), less, less or bool(flags & ZF)]
    number = CONDITIONS.index(condition)
    return results[number // 2] != number % 2


def _excuse(case, want, got):
    form = case.form
    if form.consumer:  # it may have read an undefined flag, but must agree with the saved ones
        condition, register = form.consumer
        if got[register] & 0xFF == _holds(condition, got["flags"]):
            got.blend(register, 0xFF, want[register])
    got.blend("flags", form.row.undefined, want["flags"])
    if form.row.excuse:
        form.row.excuse(case, want, got)
    if form.row.fpu:
        for name in ("cw", "sw", "tw"):
            got.blend(name, ones(16) << 16, want[name])
        # What a pop leaves behind in its register is not specified.
        top = want["sw"] >> 11 & 7
        pops = top != case["sw"] >> 11 & 7 and "rstor" not in form.text
        for n in range(8):
            if pops and want["tw"] >> 2 * ((top + n) % 8) & 3 == _EMPTY:
                got[f"st{n}"] = want[f"st{n}"]


def _outcome(value):
    number, code, distance, repaired = value.to_bytes(8, "little")[:4]
    words = [f"{repaired} repaired"] if repaired else []
    if number:
        name = signal.Signals(number).name if number in set(signal.Signals) else number
        words.append(f"{name} code {code} at end-{distance} address {value >> 32:x}")
    return f"({', '.join(words) or 'no fault'})"


def _shown(case, name):
    value = case[name]
    if name == "outcome":
        return _outcome(value)
    if name == "flags":
        rest = value & ~sum(1 << bit for bit in _FLAG_NAMES) ^ 0x202
        names = [text for bit, text in _FLAG_NAMES.items() if value >> bit & 1]
        return "|".join(names + [f"{rest:#x}"] * bool(rest)) or "none"
    return f"{value & ones(16) if name in ('cw', 'sw', 'tw') else value:x}"


def _difference(name, want, got):
    if name != "memory":
        return f"{name}: host {_shown(want, name)}, engine {_shown(got, name)}"
    wrong = want[name] ^ got[name]
    first, last = ((wrong & -wrong).bit_length() - 1) // 8, (wrong.bit_length() - 1) // 8
    place = Place(name, 8 * first, 8 * min(last - first + 1, 16))
    form = want.form
    offset = form.window[first] - (form.address or form.window.start)
    return f"memory{offset:+}: host {want.read(place):x}, engine {got.read(place):x}"


def _inputs(case):
    form = case.form
    names = [*named_in(f"{form.before} {form.text} {form.row.uses}")[:8], "flags", "mxcsr"]
    if form.row.fpu:
        names += ["cw", "sw", "tw", *(() if "mm" in form.text else ("st0", "st1"))]
        names += [f"st{n}" for n in range(2, 8) if f"st({n})" in form.text]
    elif not form.fixed and not form.operands:
        names += ["rax", "rdx"]
    words = [f"{n}={_shown(case, n)}" for n in dict.fromkeys(names) if n in case]
    operands = [each for each in form.operands if isinstance(each, Place)]
    in_memory = [each for each in operands if each.field == "memory" and each.bits <= 128]
    return " ".join(words + [f"memory={case.read(each):x}" for each in in_memory])


def compare(records, inputs, host, engine):
    """A report on the first case that differs, or None."""
    if host == engine:
        return None
    wrong = []
    for number in range(records.count):
        span = slice(number * records.size, (number + 1) * records.size)
        if host[span] != engine[span]:
            case, want, got = (records.case(data, number) for data in (inputs, host, engine))
            _excuse(case, want, got)
            if want != got:
                wrong.append((case, want, got))
    if not wrong:
        return None
    case, want, got = wrong[0]
    fields = [_difference(name, want, got) for name in want if want[name] != got[name]]
    heading = f"{records.form.name}  [{len(wrong)} of {records.count}]"
    return "\n    ".join([heading, f"given {_inputs(case)}", *fields[:6]])
