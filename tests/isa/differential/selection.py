"""The forms of a run: every table's, as the mode varies them, and a seeded share of those."""

import random
import re
from dataclasses import replace
from functools import cache
from mmap import PROT_READ

from . import control, general, oddities, vector, x87
from .expansion import forms_of
from .model import AF, CONDITIONS, PAGE, SEAM
from .registers import GENERAL, named_in, part

MODES = ("plain", "fault", "race")
_RIGHTS = {0: "absent", PROT_READ: "read-only"}
_SETTERS = ("cmp A, B", "add A, B", "sub A, B", "adc A, B", "sbb A, B", "inc A", "dec A", "neg A")
_SETTERS_WITHOUT_AF = ("shl A, 1", "sar A, 1", "test A, B", "xor A, B")
_READS_FLAGS = re.compile(r"set|cmov|rc[lr]|adc|sbb")


@cache
def _all_forms(seed):
    tables = (general, control, vector, x87, oddities)
    return [form for table in tables for row in table.rows() for form in forms_of(row, seed)]


def _between_flag_users(form, rng):
    """An engine that computes flags lazily must carry them across the restart."""
    taken = {"rax", "rdx", "rsp", *named_in(f"{form.text} {form.row.uses}")}
    first, second = rng.sample([each for each in GENERAL if each not in taken], 2)
    setter = rng.choice(_SETTERS if "pushf" in form.text else _SETTERS + _SETTERS_WITHOUT_AF)
    bits = rng.choice(general.WIDTHS)
    row = form.row
    return replace(
        form,
        row=row if setter in _SETTERS else replace(row, undefined=row.undefined | AF),
        before=setter.replace("A", part(first, bits)).replace("B", part(second, bits)),
        consumer=(rng.choice(CONDITIONS), second),
    )


def _faulting(form):
    pages = {SEAM: "second"}
    if form.window.start < SEAM:
        pages[SEAM - PAGE] = "first"
    for page, which in pages.items():
        for rights, state in _RIGHTS.items():
            note = ", ".join(filter(None, (form.note, f"{which} page {state}")))
            yield replace(form, protection=(page, rights), note=note)


def select(mode, seed, share=1.0, match=""):
    forms = _all_forms(seed)
    if mode != "plain":
        forms = [form for form in forms if SEAM in range(form.window.start - 64, form.window.stop)]
        forms = [form for form in forms if form.window and not form.signals]
    if mode == "fault":
        forms = [each for form in forms for each in _faulting(form)]
    rng = random.Random(f"{seed} {mode}")
    chosen = [form for form in forms if rng.random() < share and re.search(match, form.name)]
    if mode == "plain":
        return chosen
    varied = []
    for form in chosen:
        rng = random.Random(f"{seed} {form.name}")
        copies = 3 if _READS_FLAGS.search(form.text) else 1
        varied += [_between_flag_users(form, rng) for _ in range(copies)]
    return varied
