"""Refuses compiler flags that enable instructions which the engines do not implement.

The compiler knows what each flag implies, and shows it in its predefined macros.
"""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from twzsim.build import toolchain
from twzsim.errors import InputError

_EXTENSIONS = ("bmi", "bmi2", "lzcnt", "movbe", "clflushopt", "clwb", "prfchw")
IMPLEMENTED = ["-march=x86-64-v2", *(f"-m{name}" for name in _EXTENSIONS)]
# As __AVX2__ or __3dNOW__. The macros for a CPU's name or a code model are in lower case.
_FEATURE = re.compile(r"^#define __((?!LONG_DOUBLE|NO_)[A-Z0-9]\w*)__ 1$", re.MULTILINE)
_FOR_OTHER_TOOLS = ("-Xlinker", "-Xassembler", "-mllvm")  # each takes the next word
_FRONT_END_TARGET = ("-target-feature", "-target-cpu")  # after -Xclang
_FEATURES_SHOWN = 4

Flag = tuple[str, ...]


def _expanded(words: Sequence[str], folder: Path, within: tuple[str, ...] = ()) -> Iterator[str]:
    """With the contents of each @FILE in its place. clang reports a bad one."""
    for word in words:
        if not word.startswith("@") or word in within:
            yield word
        elif os.path.isfile(path := folder / word[1:]):  # reading a pipe would empty it
            try:
                inner = shlex.split(os.fsdecode(path.read_bytes()))
            except (OSError, ValueError):
                continue
            yield from _expanded(inner, folder, (*within, word))


def _machine_flags(words: Iterator[str]) -> Iterator[Flag]:
    for word in words:
        if word in _FOR_OTHER_TOOLS:
            next(words, "")
        elif word == "-Xclang":
            if (option := next(words, "")) in _FRONT_END_TARGET:
                yield word, option, next(words, ""), next(words, "")
        elif word.startswith("-m"):
            yield (word,)


def _features(*flags: Flag) -> set[str]:
    """Empty if clang refuses the flags, as it will again when it compiles."""
    words = [*toolchain.HOSTED_FLAGS, *(word for flag in flags for word in flag)]
    command = [str(toolchain.ZIG), "clang", *words, "-dM", "-E", "-xc", os.devnull]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    return set(_FEATURE.findall(done.stdout))


def check(arguments: Sequence[str], folder: Path) -> None:
    """The flags are judged together, so a later one may take back what an earlier one enabled."""
    flags = list(_machine_flags(_expanded(arguments, folder)))
    if all(flag[0] in IMPLEMENTED for flag in flags):
        return
    lacking = _features(*flags) - _features(tuple(IMPLEMENTED))
    if not lacking:
        return
    culprits = [flag for flag in dict.fromkeys(flags) if _features(flag) & lacking] or flags
    names = sorted(lacking, key=lambda name: (not name.startswith("AVX"), name))
    shown = ", ".join(names[:_FEATURES_SHOWN])
    if len(names) > _FEATURES_SHOWN:
        shown += f" and {len(names) - _FEATURES_SHOWN} more"
    raise InputError(
        f"the engines do not implement {shown}, so drop {' and '.join(map(' '.join, culprits))};"
        f" they run up to {' '.join(IMPLEMENTED)}"
    )
