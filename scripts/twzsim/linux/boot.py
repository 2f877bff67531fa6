"""What a boot loader and firmware would leave for Linux, by its Documentation/x86/boot.rst and
Intel's MultiProcessor Specification 1.4, and the NVM's empty file system.

The image starts at ADDRESS with what guest-linux/loader.S reads. Then come a page each of
boot_params, command line, MP table and random seed, the kernel, and the initramfs.
"""

import hashlib
import io
import os
import shutil
import struct
import subprocess
from collections.abc import Sequence
from pathlib import Path

from elftools.elf.elffile import ELFFile

from twzsim.base import abi
from twzsim.base.files import digest_of
from twzsim.base.paths import build_folder
from twzsim.build import cache
from twzsim.errors import HostError, InputError
from twzsim.guest import console
from twzsim.guest.boot_image import nvm_base
from twzsim.guest.programs import Program
from twzsim.linux import kernel, userland
from twzsim.machine.parameters import Parameters, Value

ADDRESS = 0xFF0000
_PAGE = 4096
_PARAMS, _COMMAND_LINE, _MP_TABLE, _SEED, _END = (ADDRESS + n * _PAGE for n in range(1, 6))
_MIB = 1 << 20
_HUGE_PAGE = 2 * _MIB
_LEAST_NVM = 16 * _MIB
_WORKING_MEMORY = 32 * _MIB
# Picoseconds after an m5_exit, for init on another core to pass on the last output
_GRACE = 200 * 10**6
_HZ = 250  # kernel.config
_PAGE_RECORD = 64  # struct page
_RAM, _PERSISTENT = 1, 12  # in the e820 map
_RANDOM_SEED = 9  # a kind of setup_data
_APIC, _APIC_VERSION = 0xFEE00000, 0x14
_MITIGATIONS = {"off": "mitigations=off", "auto": "mitigations=auto", "pti": "pti=on"}
_IDENTITY = "7477c0de-0000-4000-8000-000000000001"
# Debian's defaults less metadata_csum, which this CPU would have to work out without crc32
_FEATURES = "has_journal,extent,huge_file,flex_bg,dir_nlink,extra_isize,dir_index,filetype"
_MKE2FS = [
    *("-q", "-F", "-b4096", "-I256", f"-U{_IDENTITY}"),
    f"-Onone,{_FEATURES},ext_attr,sparse_super,large_file,uninit_bg",
    f"-Estride={_HUGE_PAGE // _PAGE},lazy_itable_init,lazy_journal_init,hash_seed={_IDENTITY}",
]


def nvm_size(machine: Parameters) -> int:
    size = min(machine.number("nvm.size"), machine.number("linux.nvm_size"))
    return size - size % _HUGE_PAGE


def check(machine: Parameters) -> None:
    if machine.number("nvm.size") and nvm_size(machine) < _LEAST_NVM:
        raise InputError("Linux needs an nvm.size of 0, or of at least 16MiB")
    if machine.values["guest.heap"] == "nvm":
        raise InputError("guest.heap = nvm needs twix; Linux keeps its heap in DRAM")
    if machine.number("checkpoint.interval"):
        raise InputError("Linux has no whole-system checkpoints; set checkpoint.interval = 0s")


def _command_line(machine: Parameters) -> bytes:
    kilohertz = 10**9 // machine.cycle_picoseconds()
    words = [
        f"rdinit={userland.INIT}",
        "earlyprintk=serial,ttyS0,keep",
        # Given the clock rate, no core calibrates anything.
        f"tsc_early_khz={kilohertz} tsc=reliable lpj={kilohertz * 1000 // _HZ} cpu_init_udelay=0",
        # gem5's microcode runs rep movs and rep stos an element at a time.
        "clearcpuid=rep_good,erms" if machine.values["cpu.microcode"] == "gem5" else "",
        "noapic pci=conf1,noearly",
        "" if machine.number("run.perturbation") else "norandmaps",
        "panic=-1 oops=panic reboot=pci",
        _MITIGATIONS[str(machine.values["linux.mitigations"])],
        "TWZSIM_NVM=1" if nvm_size(machine) else "",
    ]
    return " ".join(words).encode()


def _summed(data: bytes, place: int) -> bytes:
    return data[:place] + bytes([-sum(data) % 256]) + data[place + 1 :]


def _mp_table(cores: int) -> bytes:
    entries = b"".join(
        struct.pack("<4B16x", 0, core, _APIC_VERSION, 3 if core == 0 else 1)  # enabled; boots
        for core in range(cores)
    )
    names = b"twzsim".ljust(8) + b"twzsim".ljust(12)
    header = struct.pack("<4sHBx20s6xHI4x", b"PCMP", 44 + len(entries), 4, names, cores, _APIC)
    return _summed(header + entries, 7)


def _boot_params(machine: Parameters, initramfs_address: int, initramfs_size: int) -> bytes:
    dram = machine.number("dram.size")
    memory = [(0, 0x9F000, _RAM), (_MIB, min(dram, abi.DEVICES) - _MIB, _RAM)]
    memory += [(abi.DEVICES_END, dram - abi.DEVICES_END, _RAM)] * (dram > abi.DEVICES_END)
    memory += [(nvm_base(machine), nvm_size(machine), _PERSISTENT)] if nvm_size(machine) else []
    page = bytearray(_PAGE)
    page[0x1E8] = len(memory)
    struct.pack_into("<H2x4sH", page, 0x1FE, 0xAA55, b"HdrS", 0x20F)
    struct.pack_into("<BB6x2I", page, 0x210, 0xFF, 1, initramfs_address, initramfs_size)
    struct.pack_into("<I", page, 0x228, _COMMAND_LINE)
    struct.pack_into("<Q", page, 0x250, _SEED)
    for number, entry in enumerate(memory):
        struct.pack_into("<2QI", page, 0x2D0 + 20 * number, *entry)
    return bytes(page)


def _image(path: Path, initramfs: bytes, machine: Parameters) -> bytes:
    elf = ELFFile(io.BytesIO(kernel.vmlinux(path)))
    segments = list(elf.iter_segments("PT_LOAD"))
    if min(each["p_paddr"] for each in segments) < _END:
        raise InputError(f"the kernel {path} must load at 16 MiB or above")
    end = max(each["p_paddr"] + each["p_memsz"] for each in segments)
    end += -end % _HUGE_PAGE  # the kernel clears and maps up to there
    dram = machine.number("dram.size")
    needed = end + 3 * len(initramfs) + _WORKING_MEMORY
    needed += (dram + nvm_size(machine)) // _PAGE * _PAGE_RECORD
    if needed > dram:
        raise InputError(
            f"dram.size is too small: Linux needs about {needed // _MIB + 1}MiB with this root"
            " file system and linux.nvm_size"
        )
    pointer = _summed(struct.pack("<4sI2B6x", b"_MP_", _MP_TABLE, 1, 4), 10)
    seeds = machine.number("guest.seed") + (machine.number("run.perturbation") << 32)
    seed = hashlib.sha256(b"%d" % seeds).digest()
    parts = {
        ADDRESS: struct.pack("<Q8x", elf["e_entry"] & 0x7FFFFFFF) + pointer,
        _PARAMS: _boot_params(machine, end, len(initramfs)),
        _COMMAND_LINE: _command_line(machine),
        _MP_TABLE: _mp_table(machine.number("cpu.cores")),
        _SEED: struct.pack("<Q2I", 0, _RANDOM_SEED, len(seed)) + seed,
        **{each["p_paddr"]: each.data() for each in segments},
    }
    image = bytearray(end - ADDRESS)
    for address, data in parts.items():
        image[address - ADDRESS : address - ADDRESS + len(data)] = data
    return bytes(image) + initramfs


def _file_system(size: int) -> Path:
    def make(draft: Path) -> None:
        tool = shutil.which("mke2fs") or shutil.which("mke2fs", path="/usr/sbin:/sbin")
        if tool is None:
            raise HostError("Linux's file system on the NVM needs mke2fs; install e2fsprogs")
        environment = {"MKE2FS_CONFIG": os.devnull, "E2FSPROGS_FAKE_TIME": str(abi.EPOCH)}
        with draft.open("wb") as file:
            file.truncate(size)
        done = subprocess.run(
            [tool, *_MKE2FS, draft], env=environment, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            raise HostError(f"mke2fs failed: {done.stderr.strip()}")

    return cache.made(build_folder() / "programs" / f"{digest_of([size, _MKE2FS])}.ext4", make)


def settings(vmlinux: Path, program: Program, machine: Parameters) -> dict[str, Value]:
    """The files are named by their content, which does not depend on the program."""
    assert program.linux and program.root
    image = cache.keep(_image(vmlinux, program.root.read_bytes(), machine), ".boot")
    return {
        "host.kernel": str(program.linux.loader),
        "host.boot_image": str(image),
        "host.boot_address": ADDRESS,
        "host.linux_grace": _GRACE if machine.number("cpu.cores") > 1 else 0,
        "host.nvm_base": nvm_base(machine),
        "host.nvm_image": str(_file_system(nvm_size(machine)) if nvm_size(machine) else ""),
    }


def request(program: Program, arguments: Sequence[str], piped: bytes = b"") -> bytes:
    """What guest-linux/init.c reads after the boot."""
    start = program.linux
    assert start
    words = [*start.environment, start.path, *map(os.fsencode, [program.name, *arguments])]
    strings = b"".join(word + b"\0" for word in words)
    data = program.executable.read_bytes() if program.executable and start.fetched else b""
    head = abi.Request(
        strings_size=len(strings),
        variable_count=len(start.environment),
        executable_size=len(data),
        has_input=start.has_input or bool(piped),
    )
    return bytes(head) + strings + data + (console.records(piped) if piped else b"")
