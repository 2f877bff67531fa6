"""Root file systems and Linux executables, good and bad."""

import bz2
import gzip
import io
import lzma
import random
import re
import shutil
import stat
import subprocess
import tarfile
from pathlib import Path

import pytest

from support import QUICK, needs_busybox, refusal, twzsim
from twzsim.errors import InputError
from twzsim.guest import rootfs

DIRECTORY, FILE, LINK = stat.S_IFDIR | 0o755, stat.S_IFREG | 0o755, stat.S_IFLNK | 0o777
# A name, a mode, and data; or the mode None and the name that this one is a hard link to
ENTRIES = [
    (".", DIRECTORY, b""),
    ("./usr/bin/greet", FILE, b"#!/bin/sh\necho hello $1\n"),
    ("./usr/bin/same", None, "./usr/bin/greet"),
    ("./bin", LINK, b"usr/bin"),
    ("./dev/fd", LINK, b"../proc/self/fd"),
    ("./etc/caf\xe9 menu", FILE, b"x" * 5000),
]


def tar(entries):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, mode, data in entries:
            info = tarfile.TarInfo(name)
            info.mode = stat.S_IMODE(mode or FILE)
            if mode is None:
                info.type, info.linkname = tarfile.LNKTYPE, data
            elif mode == LINK:
                info.type, info.linkname = tarfile.SYMTYPE, data.decode()
            else:
                info.type = tarfile.DIRTYPE if mode == DIRECTORY else tarfile.REGTYPE
                info.size = len(data)
            archive.addfile(info, io.BytesIO(data) if info.size else None)
    return buffer.getvalue()


def cpio(entries):
    """The newc format, where the last of a file's names has its data."""
    numbers = {name: number for number, (name, _, _) in enumerate(entries)}
    linked = {data for _, mode, data in entries if mode is None}
    out = b""
    for name, mode, data in [*entries, ("TRAILER!!!", 0, b"")]:
        first = data if mode is None else name
        contents = entries[numbers[data]][2] if mode is None else b"" if name in linked else data
        fields = [
            numbers.get(first, 0),
            FILE if mode is None else mode,
            0,
            0,
            1 + (first in linked),
        ]
        fields += [0, len(contents), 0, 0, 0, 0, len(name.encode()) + 1, 0]
        for part in (b"070701" + b"%08X" * 13 % (*fields,) + name.encode() + b"\0", contents):
            out += part + bytes(-len(part) % 4)
    return out


def zstd(data):
    if shutil.which("zstd") is None:
        pytest.skip("no zstd")
    return subprocess.check_output(["zstd", "-c"], input=data)


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, lzma.compress, zstd])
@pytest.mark.parametrize("pack", [tar, cpio])
def test_formats(pack, compress, tmp_path):
    path = tmp_path / "root"
    whole = compress(pack(ENTRIES))
    path.write_bytes(whole)
    tree = rootfs.read(path)
    assert tree.find(b"/bin/same") is tree.find(b"/usr/bin/greet")
    assert tree.find(b"/bin/same").data == ENTRIES[1][2]
    assert tree.find("/bin/../../etc/caf\xe9 menu".encode()).data == ENTRIES[-1][2]
    path.write_bytes(whole[: len(whole) // 3])
    with pytest.raises(InputError, match=r"cut short|damaged"):
        rootfs.read(path)


def test_damage_that_only_gzips_checksum_shows_is_refused(tmp_path):
    stored = gzip.compress(cpio(ENTRIES), compresslevel=0)
    (tmp_path / "root").write_bytes(stored.replace(b"echo hello", b"echo jello"))
    with pytest.raises(InputError, match="damaged"):
        rootfs.read(tmp_path / "root")


@pytest.mark.parametrize("pack", [tar, cpio])
def test_damage_gives_a_tree_or_a_refusal(pack, tmp_path):
    chance, path, refused = random.Random(1), tmp_path / "root", 0
    for _ in range(300):
        data = bytearray(pack(ENTRIES))
        for _ in range(3):
            data[chance.randrange(900)] = chance.choice(b"\0-/.F7\xff")
        path.write_bytes(data)
        try:
            assert rootfs.read(path).archive(b"/bin/greet", 0, [])[0]
        except InputError:
            refused += 1
    assert 0 < refused < 300


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "neither a tar nor a cpio"),
        (b"hsqs" + bytes(range(256)) * 9, "neither a tar nor a cpio"),
        (bytes(1080) + b"\x53\xef" + bytes(9000), "its file system is damaged"),
        (bytes(1 << 16), "neither a tar nor a cpio"),
        (tar([(".", DIRECTORY, b"")]), "holds no files"),
        (cpio([]), "holds no files"),
        (tar(ENTRIES) * 2, "more follows the end"),
        (tar([("../out", FILE, b"")]), "has '..'"),
        (tar([("a", FILE, b""), ("a/b", FILE, b"")]), "'a/b' is not below a directory"),
        (tar([("a", None, "b")]), "hard link to no earlier file"),
        (tar([("nvm/a", FILE, b"")]), "files in '/nvm'"),
    ],
    ids=range(11),
)
def test_refusals(data, cause, tmp_path):
    (tmp_path / "root").write_bytes(data)
    with pytest.raises(InputError, match=re.escape(cause)):
        rootfs.read(tmp_path / "root")


@needs_busybox
def test_a_script_runs_from_its_root_file_system(tmp_path):
    busybox = Path(shutil.which("busybox")).read_bytes()
    script = b"#!/bin/sh\nsame $1; echo more >>/bin/same; stat -c '%h %s' /bin/greet; ls /etc"
    more = [("bin/busybox", FILE, busybox), ("bin/sh", LINK, b"busybox"), ("init", FILE, script)]
    root = tmp_path / "root.cpio"
    root.write_bytes(cpio(ENTRIES + more))
    console = twzsim("run", "rootfs:/init", "--rootfs", root, *QUICK, "--", "you")["console"]
    assert console.startswith("hello you\n2 29\ncaf")
    assert "no executable file /etc" in refusal("run", "rootfs:/etc", "--rootfs", root)


def test_a_dynamic_program_needs_its_libraries(tmp_path):
    source, built, root = tmp_path / "a.c", tmp_path / "a", tmp_path / "root.tar"
    source.write_text('#include <stdio.h>\nint main(int n) { printf("%d", n); return 0; }')
    subprocess.run(["gcc", "-w", source, "-o", built], check=True)
    needed = re.findall(r"(/\S+) \(", subprocess.check_output(["ldd", built], text=True))
    root.write_bytes(tar([(path, FILE, Path(path).read_bytes()) for path in needed]))
    document = twzsim("run", built, "--rootfs", root, *QUICK, "--", "x")
    assert document["console"] == "2" and "host_files" not in document["provenance"]["runs"][0]
    root.write_bytes(tar([("a", stat.S_IFREG | 0o755, built.read_bytes())]))
    assert "dynamically linked" in refusal("run", "rootfs:/a", "--rootfs", root)

    whole = built.read_bytes()
    for data, cause in (
        (b"#!/bin/sh\n", "neither a C or C++ file nor a Linux executable"),
        (whole[:40], "damaged"),
        (whole[:18] + b"\xb7" + whole[19:], "not for x86-64"),
        (whole[:16] + b"\x01" + whole[17:], "not an executable"),
    ):
        built.write_bytes(data)
        assert cause in refusal("run", built)
    assert "needs --rootfs" in refusal("run", "rootfs:/init")
    assert "No such file" in refusal("run", "hello", "--rootfs", tmp_path / "missing")
