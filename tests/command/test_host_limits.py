"""A full disk, little memory and deep trees give a result or a message, never a traceback."""

import os
import resource
import subprocess
import tarfile

import pytest

from support import ENVIRONMENT, QUICK, needs_busybox, program, refusal, settings, twzsim
from twzsim import api
from twzsim.errors import HostError


@pytest.fixture
def small(tmp_path):
    """A disk of 256 KiB."""
    folder = tmp_path / "small"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=256k", "none", folder]
    if os.geteuid() != 0 or subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("filling a disk needs the right to mount a small tmpfs")
    yield folder
    subprocess.run(["umount", folder], check=True)


def leave(folder, pages):
    disk = os.statvfs(folder)
    (folder / ".filler").write_bytes(bytes(disk.f_bavail * disk.f_frsize - 4096 * pages))


def failure(*words, **options):
    return twzsim(*words, status=3, **options)["error"]


@pytest.mark.parametrize("pages", [0, 2, 24])
def test_a_full_result_folder_is_named(small, pages):
    leave(small, pages)
    out = small / "out"
    assert f"the disk with {out} is full" in failure("run", "hello", *QUICK, "--out", out)
    with pytest.raises(HostError, match=f"the disk with {out} is full"):
        api.run("hello", options=api.Options(engine="quick", out=out))


def test_a_full_temporary_folder_is_named(small):
    leave(small, 1)
    error = failure("run", "hello", *QUICK, env=ENVIRONMENT | {"TMPDIR": str(small)})
    assert error.startswith(f"the disk with {small}/")


def test_a_full_build_folder_is_named(small):
    leave(small, 0)
    error = failure("run", "hello", *QUICK, env=ENVIRONMENT | {"TWZSIM_CACHE": str(small)})
    assert error.startswith(f"the disk with {small}/")


def test_an_image_on_a_full_disk_is_named_and_stays_whole(small):
    words = ["run", "hello", *QUICK, "--nvm", small / "image", *settings(nvm__size="64MiB")]
    twzsim(*words)
    before = (small / "image").read_bytes()
    leave(small, 1)
    assert f"the disk with {small} is full" in failure(*words)
    assert (small / "image").read_bytes() == before


def address_space(mebibytes):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (mebibytes << 20,) * 2)}


def test_too_little_address_space_names_the_parameter_that_cures_it():
    error = failure("run", "hello", *QUICK, **address_space(4096))
    assert "nvm.size (64GiB)" in error
    assert "`ulimit -v` allows 4,096 MiB" in error
    smaller = settings(nvm__size="256MiB")
    assert "5050" in twzsim("run", "hello", *QUICK, *smaller, **address_space(4096))["console"]


@pytest.mark.parametrize("mebibytes", [40, 100])
def test_too_little_for_python_or_the_compiler_is_not_blamed_on_the_program(mebibytes):
    error = failure("run", "hello", *QUICK, **address_space(mebibytes))
    assert f"`ulimit -v` allows {mebibytes} MiB" in error


def deep_root(folder, depth):
    with tarfile.open(folder / "root.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("d/" * depth + "leaf"))
    return ["--rootfs", folder / "root.tar"]


@needs_busybox
def test_a_deep_root_file_system_runs_or_is_refused(tmp_path):
    path = "/d" * 1500 + "/leaf"
    words = ["shell", *QUICK, *deep_root(tmp_path, 1500), "--", "-c", f"stat -c %F {path}"]
    assert twzsim(*words, stdin=subprocess.DEVNULL)["console"] == "regular empty file\n"
    assert "root.tar" in refusal("run", "hello", *deep_root(tmp_path, 2100))


def test_deep_folders_on_the_host_and_in_an_image(tmp_path):
    deep = tmp_path.joinpath(*["d"] * 200)
    deep.mkdir(parents=True)
    source, image = program(deep, 'twz_printf("deep");'), deep / "image"
    assert twzsim("run", source, *QUICK, "--nvm", image, "--out", deep / "out")["console"] == "deep"
    twzsim("image", "import", image, source, "/d" * 200 + "/file")
    listed = twzsim("image", "list", image)["objects"]
    assert ["/d" * 200 + "/file"] in [each["paths"] for each in listed]
    (deep / "sweep.toml").write_text("args = " + "[" * 2000 + "]" * 2000)
    assert "sweep.toml" in refusal("sweep", deep / "sweep.toml")
