"""A built program, as the files that go into the boot image."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from twzsim.base import abi
from twzsim.guest import file_tree

PFS = "pfs"  # the module that is the file system; a workload may bring its own
_M5_SET_UP = re.compile(rb"\x0f\x04[\x43\x52]\0")  # m5_checkpoint and m5_switch_cpu
PARTS = ".parts"  # a list of the files that make up a root, so that programs share the largest


@dataclass(frozen=True)
class BootFile:
    name: str
    path: Path  # named by its content, so it never changes
    trusted: bool = False

    def read(self) -> bytes:
        if self.path.suffix != PARTS:
            return self.path.read_bytes()
        parts = [self.path.with_name(name).read_bytes() for name in self.path.read_text().split()]
        return file_tree.joined(parts)


@dataclass(frozen=True)
class LinuxStart:
    loader: Path
    path: bytes  # of the program, in the guest
    fetched: bool  # after the boot; if not, the root file system has it
    has_input: bool
    environment: tuple[bytes, ...]


@dataclass(frozen=True)
class Program:
    name: str
    executable: Path | None  # None for a script
    modules: tuple[BootFile, ...]
    has_set_up: bool  # it contains a call of twz_setup_done
    twix: Path | None = None
    root: Path | None = None
    linux: LinuxStart | None = None
    client: Path | None = None
    readfile: Path | None = None
    needs_nvm: bool = False
    facts: dict[str, Any] = field(default_factory=dict, compare=False)  # for the provenance

    def may_end_set_up(self) -> bool:
        """libm5 brings in all of its calls, so they do not show that the program makes one."""
        return self.has_set_up or any(_M5_SET_UP.search(file.read()) for file in self.files)

    @property
    def files(self) -> tuple[BootFile, ...]:
        first = self.twix or self.executable or self.root
        assert first
        root = [BootFile(abi.ARCHIVE_FILE, self.root)] if self.root else []
        return (BootFile("", first), *self.modules, *root)
