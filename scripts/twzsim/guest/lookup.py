"""Finds the program that a user names: a workload, a file, a folder, or a path in the root."""

import os
import shutil
import stat
import subprocess
from dataclasses import replace
from pathlib import Path

from twzsim.base.paths import RESULT_MARKER, WORKLOADS
from twzsim.build import compiler
from twzsim.errors import InputError, unknown
from twzsim.guest import executables, file_tree, host_files, rootfs
from twzsim.guest.file_tree import Node, Tree
from twzsim.guest.manifests import MANIFEST, Source, Table, from_folder, one_file

IN_ROOTFS = "rootfs:"
BUILT_IN = "workload:"


def workloads() -> dict[str, Source]:
    return {
        path.parent.name: from_folder(path.parent)
        for path in sorted(WORKLOADS.glob(f"*/*/{MANIFEST}"), key=lambda path: path.parent.name)
    }


def workload(name: str) -> Source:
    known = workloads()
    if name not in known:
        raise unknown("workload", name, known)
    return known[name]


def tables() -> dict[str, Table]:
    return {name: each.manifest.table for name, each in workloads().items() if each.manifest.table}


def _from_executable(path: Path, root: Tree | None) -> Source:
    try:
        with path.open("rb") as file:
            data = file.read(len(executables.MAGIC))
            data += file.read(file_tree.SIZE_LIMIT) if data == executables.MAGIC else b""
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if not data.startswith(executables.MAGIC):
        raise InputError(f"{path} is neither a C or C++ file nor a Linux executable")
    executables.check(str(path), data)
    source = Source(path.name, path.parent.resolve(), one_file(path.name), root, data)
    if (loader := host_files.loader_of(data)) and not (root and root.find(loader)):
        source.host_files.add_libraries(path, data)
    return source


def _from_root(name: str, root: Tree | None) -> Source:
    if root is None:
        raise InputError(f"{IN_ROOTFS}{name} needs --rootfs")
    node = root.find(os.fsencode(name))
    if node is None or not stat.S_ISREG(node.mode) or not node.mode & 0o111:
        raise InputError(f"the root file system has no executable file {name}")
    if not node.data.startswith(b"#!"):
        executables.check(name, node.data)
    if (loader := host_files.loader_of(node.data)) and root.find(loader) is None:
        raise InputError(
            f"{name} is dynamically linked, and the root file system has no"
            f" {file_tree.shown(loader)}"
        )
    manifest = one_file(name)
    return Source(Path(name).name, Path.cwd(), manifest, root, node.data, os.fsencode(name))


def _unambiguous(source: Source, namesake: Path) -> Source:
    """An earlier `--out` of the same name cannot be what the user means to run."""
    is_rival = os.path.lexists(namesake) and not os.path.exists(namesake / RESULT_MARKER)
    if is_rival and os.path.realpath(namesake) != str(source.folder):
        kind = "folder" if namesake.is_dir() else "file"
        raise InputError(
            f"{source.name} is both a built-in workload and the {kind} {namesake.absolute()};"
            f" say {BUILT_IN}{source.name} for the workload, or ./{source.name} for yours"
        )
    return source


def _find(name: str, folder: Path, root: Tree | None) -> Source:
    if name.startswith(BUILT_IN):
        return workload(name.removeprefix(BUILT_IN))
    if source := workloads().get(name):
        return _unambiguous(source, folder / name)
    if name.startswith(IN_ROOTFS):
        return _from_root(name.removeprefix(IN_ROOTFS), root)
    path = folder / name
    is_source = path.suffix in (".c", *compiler.CXX_SUFFIXES)
    if (path / MANIFEST).is_file():
        return from_folder(path)
    if path.is_file() and is_source:
        return Source(path.stem, path.parent.resolve(), one_file(path.name))
    if path.is_file():
        return _from_executable(path, root)
    if path.exists():
        raise InputError(f"{name} is neither a regular file nor a folder with a {MANIFEST}")
    if is_source or "/" in name:
        raise InputError(f"there is no file {path}")
    raise unknown("workload", name, workloads())


def find(name: str, folder: Path = Path(), root_file: Path | None = None) -> Source:
    """A relative file name is taken from `folder`."""
    root = rootfs.read(root_file) if root_file else None
    return replace(_find(name, folder, root), root=root)


def add_busybox(root: Tree) -> None:
    found = shutil.which("busybox")
    if found is None:
        raise InputError("install busybox-static, or give a --rootfs that has /bin/sh")
    busybox = _from_executable(Path(found), root)
    root.add_system_files()
    busybox.host_files.lay_over(root)
    root.add(b"/bin/busybox", Node(stat.S_IFREG | 0o755, busybox.built or b""))
    for applet in subprocess.run(
        [found, "--list"], capture_output=True, check=False
    ).stdout.split():
        if root.find(b"/bin/" + applet) is None:
            root.add(b"/bin/" + applet, file_tree.symbolic_link(b"busybox"))


def shell(root_file: Path | None) -> Source:
    root = rootfs.read(root_file) if root_file else Tree()
    if root.find(b"/bin/sh") is None:
        add_busybox(root)
    return replace(_from_root("/bin/sh", root), has_input=True)
