"""Root file systems in disk images, as e2fsprogs and sfdisk make them, and Buildroot's folder"""

import gzip
import os
import random
import re
import shutil
import stat
import subprocess
from pathlib import Path

import pytest

from support import QUICK, needs_busybox, refusal, twzsim
from twzsim.base import abi
from twzsim.base.paths import ROOT
from twzsim.errors import InputError
from twzsim.guest import buildroot, rootfs

PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
LARGE = random.Random(0).randbytes(300_000)  # with blocks of 1 KiB, ext2 needs two levels
ODD_NAME = b"caf\xe9 ?\n."
MIB = 1 << 20

pytestmark = pytest.mark.skipif(
    not all(shutil.which(tool, path=PATH) for tool in ("mke2fs", "sfdisk")),
    reason="no mke2fs or sfdisk: install e2fsprogs and fdisk",
)


def tool(*words, given=""):
    command = [shutil.which(words[0], path=PATH), *map(str, words[1:])]
    subprocess.run(command, input=given, text=True, capture_output=True, check=True)


@pytest.fixture
def files(tmp_path):
    top = tmp_path / "files"
    (top / "usr/bin").mkdir(parents=True)
    (top / "usr/bin/large").write_bytes(LARGE)
    (top / "usr/bin/large").chmod(0o4751)
    os.utime(top / "usr/bin/large", (0, 12345))
    os.link(top / "usr/bin/large", top / "same")
    (top / "bin").symlink_to("usr/bin")
    (top / "far").symlink_to("./" * 40 + "same")
    (top / os.fsdecode(ODD_NAME)).write_text("small")
    with (top / "sparse").open("wb") as file:
        file.seek(MIB)
        file.write(b"end")
    return top


def file_system(files, *options, name="root?.img"):
    made = files.with_name("draft")
    made.unlink(missing_ok=True)
    tool("mke2fs", "-q", "-d", files, *(options or ["-t", "ext4"]), made, "8M")
    return made.rename(files.with_name(name))


def disk(label, *volumes):
    path = volumes[0].with_name("disk.img")
    with path.open("wb") as file:
        for number, volume in enumerate(volumes):
            file.seek((1 + 8 * number) * MIB)
            file.write(volume.read_bytes())
        file.truncate((2 + 8 * len(volumes)) * MIB)
    table = "".join(f"{1 + 8 * number}MiB,8MiB,L\n" for number in range(len(volumes)))
    tool("sfdisk", path, given=f"label: {label}\n{table}")
    return path


def check(tree):
    large = tree.find(b"/bin/large")
    assert large is tree.find(b"/same") is tree.find(b"/far")
    assert (large.data, large.mode, large.modified) == (LARGE, stat.S_IFREG | 0o4751, 12345)
    assert tree.find(ODD_NAME).data == b"small"
    assert tree.find(b"/sparse").data == bytes(MIB) + b"end"


@pytest.mark.parametrize(
    "options", ["-t ext2 -b 1024", "-t ext3", "-t ext4 -b 4096", "-t ext4 -I 256 -O inline_data"]
)
def test_each_kind_gives_the_files(options, files):
    image = file_system(files, *options.split(), name="root.img")
    changes = "mknod device c 4 64\nsif same uid 70000\nsif same gid 80000\n"
    tool("debugfs", "-w", "-f", "-", image, given=changes)
    check(tree := rootfs.read(image))
    assert (tree.find(b"same").user, tree.find(b"same").group) == (70000, 80000)
    assert tree.find(b"device").device == 4 << 8 | 64


@pytest.mark.parametrize("label", ["dos", "gpt"])
def test_the_root_is_found_among_partitions(label, files, tmp_path):
    (tmp_path / "boot/grub").mkdir(parents=True)
    root, boot = file_system(files), file_system(tmp_path / "boot", name="boot.img")
    whole = disk(label, boot, root)
    check(rootfs.read(whole))
    (tmp_path / "disk.gz").write_bytes(gzip.compress(whole.read_bytes(), 1))
    check(rootfs.read(tmp_path / "disk.gz"))
    os.truncate(whole, 12 * MIB)
    with pytest.raises(InputError, match=r"cut short|table is empty or damaged"):
        rootfs.read(whole)
    with pytest.raises(InputError, match="partition 1 and partition 2 each look like a root"):
        rootfs.read(disk(label, root, root))
    root.write_bytes(bytes(MIB))
    with pytest.raises(InputError, match="none of its partitions holds"):
        rootfs.read(disk(label, root))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("clri usr", "is damaged; e2fsck says"),
        ("sif same block[0] 0", "is damaged; e2fsck says"),
        ("feature needs_recovery", "was not unmounted"),
        ("sif sparse size 0x40000000", "holds more than"),
    ],
)
def test_damage_is_named(change, cause, files):
    image = file_system(files, name="root.img")
    tool("debugfs", "-w", "-R", change, image)
    assert cause in refusal("run", "hello", "--rootfs", image)


def test_an_image_that_is_cut_short_or_of_another_kind_is_named(files):
    os.truncate(image := file_system(files), 4 * MIB)
    assert "its file system is cut short" in refusal("run", "hello", "--rootfs", image)
    image.write_bytes(b"QFI\xfb" + bytes(5000))
    assert "but a qcow2 image" in refusal("run", "hello", "--rootfs", image)
    assert "without any of Buildroot's" in refusal("run", "hello", "--rootfs", files)


@needs_busybox
def test_a_folder_of_images_runs(files, tmp_path):
    shutil.copy(shutil.which("busybox"), files / "bin/cat")
    images = tmp_path / "output/images"
    images.mkdir(parents=True)
    (images / "rootfs.tar").write_text("from an earlier configuration")
    os.utime(images / "rootfs.tar", (0, 0))
    file_system(files).rename(images / "rootfs.ext2")
    (images / "bzImage").touch()
    for folder in (images, images.parent):
        words = ["rootfs:/bin/cat", "--rootfs", folder, *QUICK, "--", os.fsdecode(ODD_NAME)]
        assert twzsim("run", *words)["console"] == "small"
    assert buildroot.kernel_in(images) == images / "bzImage"
    assert "bzImage" in refusal("run", "rootfs:/bin/cat", "--rootfs", images, "--os", "linux")


def test_the_external_tree_names_files_that_exist():
    tree = ROOT / "guest-linux/buildroot"
    texts = "".join(path.read_text() for path in tree.rglob("*") if path.is_file())
    named = re.findall(r"BR2_EXTERNAL_TWZSIM_PATH\)?/([\w./]+)", texts)
    assert len(named) >= 4 and [name for name in named if not Path(tree, name).exists()] == []
    own = (tree / "board/linux.config").read_text()
    assert f"CONFIG_NR_CPUS={abi.MAX_CORES}\n" in own
    wanted = re.findall(r"^CONFIG_\w+", (ROOT / "guest-linux/kernel.config").read_text(), re.M)
    assert {*wanted} & {*re.findall(r"CONFIG_\w+", own)} == set()
