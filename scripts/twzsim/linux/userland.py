"""A program for Linux, and the initramfs and loader that start it."""

import os
import stat
import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from twzsim.base.paths import ROOT
from twzsim.build import compiler
from twzsim.build.cache import keep
from twzsim.errors import HostError, InputError
from twzsim.guest import compiling, executables, file_tree, lookup, manifests, surroundings
from twzsim.guest.file_tree import Node, Tree
from twzsim.guest.manifests import Source
from twzsim.guest.programs import LinuxStart, Program

INIT = "/twzsim-init"
_FOLDER = ROOT / "guest-linux"


@cache
def _ours(name: str, *flags: str) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        done = compiler.run([*flags, str(_FOLDER / name), "-o", f"{scratch}/out"], None)
        if done.returncode != 0:
            raise HostError(f"building {name} failed:\n{done.stderr.decode(errors='replace')}")
        return Path(scratch, "out").read_bytes()


@cache
def _loader() -> bytes:
    source = Source("the loader", _FOLDER, manifests.Manifest(sources=["loader.S"]))
    flags, link = ["--target=x86_64-unknown-none-elf"], ["-N", "-Ttext=0x100000"]
    return compiling.freestanding(source, ["loader.S"], flags, link)


def _walk(root: Node) -> Iterator[tuple[bytes, Node]]:
    entries = [(b".", root)]
    for path, node in entries:  # grows as it goes
        entries += [(path + b"/" + name, child) for name, child in node.children.items()]
        yield path, node


def cpio(tree: Tree) -> bytes:
    """In the newc format. Of a file's hard links, the first has the data."""
    entries = [*_walk(tree.root), (b"TRAILER!!!", Node(0))]
    links = Counter(node for _, node in entries)
    numbers: dict[Node, int] = {}
    archive = bytearray()
    for number, (path, node) in enumerate(entries, 1):
        inode = numbers.setdefault(node, number)
        data = node.data if inode == number or stat.S_ISLNK(node.mode) else b""
        fields = [inode, node.mode, node.user, node.group, links[node], max(node.modified, 0)]
        fields += [len(data), 0, 0, node.device >> 8, node.device & 0xFF, len(path) + 1, 0]
        header = b"070701" + b"".join(b"%08x" % (field & 0xFFFFFFFF) for field in fields)
        for part in (header + path + b"\0", data):
            archive += part + bytes(-len(part) % 4)
    return bytes(archive)


def _initramfs(source: Source) -> bytes:
    tree = source.root.copy() if source.root else Tree()
    if source.root is None:
        lookup.add_busybox(tree)
    tree.add_system_files()
    source.host_files.lay_over(tree)
    tree.find(file_tree.PROGRAM_FOLDER, create=True)
    init = _ours("init.c", "-O2", "-D_GNU_SOURCE", "-s")
    tree.add(os.fsencode(INIT), Node(stat.S_IFREG | 0o755, init))
    return cpio(tree)


def check(source: Source) -> None:
    if source.manifest.linux is None:
        raise InputError(f"{source.name} does not run on Linux: its manifest has no [linux]")


def compile_program(source: Source) -> Program:
    check(source)
    assert source.manifest.linux
    files = source.manifest.linux.sources or source.manifest.sources
    source = surroundings.with_packages(source)
    data = source.built or compiling.hosted(source, files, [], None)
    path = source.path_in_root or file_tree.program_path(source.name)
    return Program(
        source.name,
        keep(data, ".elf") if data.startswith(executables.MAGIC) else None,
        (),
        has_set_up=b"\0.twz.setup\0" in data,
        root=keep(_initramfs(source), ".cpio"),
        linux=LinuxStart(
            keep(_loader(), ".elf"),
            path,
            source.path_in_root is None,
            source.has_input,
            tuple(surroundings.variables(source)),
        ),
        readfile=source.readfile,
        facts=surroundings.facts(source),
    )
