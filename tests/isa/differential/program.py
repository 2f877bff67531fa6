"""Builds the static executable: harness.S, a loop for each form, and the inputs."""

import subprocess
from pathlib import Path

from .model import ARENA, FS_BASE
from .registers import part

_HARNESS = Path(__file__).with_name("harness.S")


def _loop(number, records, end):
    form, at = records.form, records.offsets
    row = form.row
    words = [(at["memory"] + n, form.window[n]) for n in range(0, len(form.window), 8)]
    general = [name for name in records.general if name != "rsp"]
    yield f"form_{number}: mov qword ptr [rip+resume], offset .Lsave{number}"
    yield f".Lcase{number}:"
    for offset, address in words:
        yield f"mov rax, [rsp+{offset}]; mov [{address}], rax"
    if row.setup:
        yield row.setup.replace("%m", str(form.address))
    if form.protection:
        yield "protect {}, {}".format(*form.protection)
    if row.fpu:
        yield f"frstor [rsp+{at['cw']}]"
    if row.mxcsr:
        yield f"ldmxcsr [rsp+{at['mxcsr']}]"
    yield from (f"movups {name}, [rsp+{at[name]}]" for name in records.vectors)
    yield from (f"mov {name}, [rsp+{at[name]}]" for name in general)
    yield "popfq; mov [rip+outcome], rsp"
    if "rsp" in at:
        yield f"mov rsp, [rsp+{at['rsp'] - 8}]"

    yield form.before
    yield form.text
    if form.consumer:
        yield f"set{form.consumer[0]} {part(form.consumer[1], 8)}"

    yield f".Lsave{number}:"
    if "rsp" in at:
        yield "mov [rip+final_rsp], rsp"
    yield "mov rsp, [rip+outcome]; pushfq"
    yield from (f"mov [rsp+{at[name]}], {name}" for name in general)
    if "rsp" in at:
        yield f"mov rax, [rip+final_rsp]; mov [rsp+{at['rsp']}], rax"
    yield from (f"movups [rsp+{at[name]}], {name}" for name in records.vectors)
    if row.mxcsr:
        yield f"stmxcsr [rsp+{at['mxcsr']}]"
    if row.fpu:
        yield f"fnsave [rsp+{at['cw']}]"
        yield from (f"mov qword ptr [rsp+{at['pointers'] + n}], 0" for n in (0, 8))
    if form.protection:
        yield "unprotect"
    for offset, address in words:
        yield f"mov rax, [{address}]; mov [rsp+{offset}], rax"
    yield f"add rsp, {records.size}; cmp rsp, offset records+{end}; jb .Lcase{number}"
    yield f"mov ebx, offset form_{number + 1}; jmp next"
    yield f".type form_{number}, @function; .size form_{number}, .-form_{number}"


def build(all_records, inputs, racing, folder):
    lines = [f".set racing, {int(racing)}; .set fs_base, {FS_BASE}", f'.include "{_HARNESS}"']
    lines.append(".text")
    starts, end = [], 0
    for number, records in enumerate(all_records):
        starts.append(f".long records+{end}, form_{number}")
        end += records.size * records.count
        lines += _loop(number, records, end)
    lines += [f"form_{len(starts)}: jmp finish", ".data", "starts:", *starts]
    lines += [".balign 64", 'records: .incbin "inputs"', ""]
    (folder / "inputs").write_bytes(b"".join(inputs))
    (folder / "forms.s").write_text("\n".join(lines))
    placement = f"-Wl,--section-start=.arena={ARENA:#x},-z,noexecstack"
    command = ["gcc", "-nostdlib", "-static", "-no-pie", placement, "forms.s", "-o", "forms"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"the forms do not assemble:\n{done.stderr[:4000]}")
    return folder / "forms"
