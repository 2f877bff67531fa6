"""Linux on the simulated machine. Most of these need its kernel, which CI has no time to build."""

import csv
import gzip
import shutil
import stat
import struct
import subprocess
import tarfile

import pytest

from support import (
    ENVIRONMENT,
    LINUX_ASKED,
    O3,
    QUICK,
    guest_program,
    needs_busybox,
    needs_gem5,
    needs_linux,
    refusal,
    regions,
    rows,
    settings,
    twzsim,
)
from twzsim.build import compiler, toolchain
from twzsim.errors import HostError, InputError
from twzsim.guest import file_tree, rootfs
from twzsim.linux import kernel, userland

LINUX = ["--os", "linux"]
PROGRAM = guest_program("linux.c")
boots_on_gem5 = pytest.mark.skipif(
    not LINUX_ASKED, reason="Linux's first boot on gem5 takes a minute: use ./run-tests --all"
)
CYCLES_A_MILLISECOND = 2.3e6
SMALL = settings(dram__size="128MiB", linux__nvm_size="16MiB")  # halves the boot


def bzimage(payload):
    head = bytearray(1024)
    head[0x1F1] = 1
    head[0x202:0x206] = b"HdrS"
    struct.pack_into("<2I", head, 0x248, 0, len(payload))
    return bytes(head) + payload


@needs_linux
@pytest.mark.parametrize(
    ("engine", "cores", "mitigations"),
    [
        pytest.param(QUICK, 1, "off", id="quick"),
        pytest.param(QUICK + SMALL, 2, "auto", id="quick-2"),
        pytest.param(QUICK + SMALL, 8, "pti", id="quick-8"),
        pytest.param(O3 + SMALL, 4, "pti", id="gem5-4", marks=[needs_gem5, boots_on_gem5]),
    ],
)
def test_dax_threads_time_and_rows(engine, cores, mitigations):
    machine = settings(cpu__cores=cores, linux__mitigations=mitigations)
    document = twzsim("run", PROGRAM, *LINUX, *engine, *machine, "--", "a 'b' é")
    facts = document["provenance"]["runs"][0]["linux"]
    assert document["console"] == f"{facts['release']} a 'b' é\n"
    assert ("Retpolines" in facts["mitigations"]["spectre_v2"]) == (mitigations != "off")
    assert rows(document) == {("cores", "child"): cores}
    found = regions(document)
    assert found["persist"]["counters"]["nvm.writes"] >= 64
    assert found["msync"]["counters"]["nvm.writes"] >= 64
    for number in range(2):
        assert 0 < found[f"sleep-{number}"]["cycles"] / CYCLES_A_MILLISECOND - number - 1 < 0.3
    assert any("NOVA" in note for note in document["notes"])


@needs_linux
@pytest.mark.parametrize(
    ("argument", "cause"), [("exit", "status 42"), ("fault", "0x1230 in store_wildly")]
)
def test_a_failure_gives_its_cause(argument, cause):
    document = twzsim("run", PROGRAM, *LINUX, *QUICK, *SMALL, "--", argument, status=1)
    assert cause in document["error"]
    assert document["console"].endswith(f" {argument}\n")


@needs_linux
@needs_gem5
@boots_on_gem5
def test_gem5_takes_over_four_cores_after_the_boot_or_the_set_up(tmp_path):
    machine = [
        *LINUX,
        "--engine",
        "gem5",
        *SMALL,
        *settings(cpu__cores=4, linux__mitigations="pti"),
    ]
    (tmp_path / "typed").write_text("echo kept > /nvm/file; cat /nvm/file; nproc\n")
    with (tmp_path / "typed").open() as typed:
        assert twzsim("shell", *machine, "--cpu", "atomic", stdin=typed)["console"] == "kept\n4\n"
    timing = ["--cpu", "timing", *settings(run__fast_forward="on", l2__size="256KiB")]
    assert rows(twzsim("run", PROGRAM, *machine, *timing, "--", "x")) == {("cores", "child"): 4}


@pytest.mark.skipif(shutil.which("gcc") is None, reason="no gcc")
@needs_busybox
@pytest.mark.parametrize(
    ("address", "code", "status", "cause"),
    [
        ("0x1000000", "ud2", 1, "Linux did not boot"),
        ("0x1000000", "mov (%rax), %rbx", 1, "in culprit+0x0: Invalid memory read"),
        ("0x1000000", "mov %rbx, (%rax)", 1, "in culprit+0x0: Invalid memory write"),
        ("0x400000", "ud2", 2, "must load at 16 MiB"),
    ],
)
def test_a_kernel_that_cannot_boot(address, code, status, cause, tmp_path):
    (tmp_path / "kernel.s").write_text(
        f".globl _start; _start: mov $0xf0000000, %eax; culprit: {code}; after: nop; jmp after\n"
        '.ascii "Linux version 0"\n'
    )
    link = ["gcc", "-nostdlib", "-static", f"-Wl,-Ttext-segment={address}", "kernel.s"]
    subprocess.run(link, cwd=tmp_path, check=True)
    own = ["--kernel", tmp_path / "a.out", *settings(nvm__size=0)]
    assert cause in twzsim("run", PROGRAM, *LINUX, *QUICK, *own, status=status)["error"]


@needs_linux
def test_both_systems_share_a_table():
    document = twzsim("reproduce", "syscalls", "calls", "--os", "all", *QUICK)
    value = rows(document)
    for row in ("getpid", "read", "open", "mmap"):
        quotient = value[row, "linux"] / value[row, "twz"]
        assert value[row, "linux/twz"] == pytest.approx(quotient, rel=1e-3)
    quotient = value["mmap", "linux"] / value["map", "software"]
    assert value["mmap", "linux/map"] == pytest.approx(quotient, rel=1e-3)
    assert value["empty_syscall", "linux-steady"] > value["syscall_sysret", "steady"]
    published = {(row["row"], row["variant"]): row["published"] for row in document["rows"]}
    assert published["empty_syscall", "linux"] == 1200
    assert published["mmap", "linux/map"] == 13.3
    assert {"getpid", "linux:getpid"} <= regions(document).keys()


@needs_linux
def test_a_sweep_over_both_systems(tmp_path):
    (tmp_path / "both.toml").write_text('table = "syscalls"\nos = "all"\nengine = "quick"\n')
    assert twzsim("sweep", tmp_path / "both.toml", "--out", tmp_path / "out")["ran"] == 2
    with (tmp_path / "out/results.csv").open() as file:
        found = {(line["os"], line["variant"]) for line in csv.DictReader(file) if line["row"]}
    assert found == {("twz", "twz"), ("linux", "linux")}


@needs_linux
@needs_busybox
def test_own_kernel_and_root_in_a_shell(tmp_path):
    (tmp_path / "bzImage").write_bytes(bzimage(gzip.compress(kernel.ours().read_bytes(), 1)))
    (tmp_path / "greeting").write_text("from the root\n")
    with tarfile.open(tmp_path / "root.tar", "w") as archive:
        archive.add(tmp_path / "greeting", "etc/greeting")
    (tmp_path / "typed").write_text("cat /etc/greeting\ngrep -c 'ext4.*dax' /proc/mounts\n")
    own = ["--kernel", tmp_path / "bzImage", "--rootfs", tmp_path / "root.tar"]
    with (tmp_path / "typed").open() as typed:
        document = twzsim("shell", *LINUX, *QUICK, *SMALL, *own, stdin=typed)
    assert document["console"] == "from the root\n1\n"


@needs_linux
@pytest.mark.skipif(shutil.which("gcc") is None, reason="no gcc")
def test_a_glibc_program_has_regions(tmp_path):
    includes = [f"-I{folder}" for folder in toolchain.INCLUDES]
    command = ["gcc", "-static", "-O2", *includes, PROGRAM, compiler.LINUX_REGIONS]
    subprocess.run([*command, "-o", tmp_path / "glibc"], check=True)
    document = twzsim("run", tmp_path / "glibc", *LINUX, *QUICK, *SMALL, "--", "x")
    assert regions(document).keys() == {"persist", "msync", "sleep-0", "sleep-1"}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run", "hello", *LINUX], "has no [linux]"),
        (["run", "syscalls", "--os", "all"], "for reproduce and sweep"),
        (["run", "syscalls", *LINUX, "--nvm", "new.img"], "Linux takes none"),
        (["run", "syscalls", *LINUX, "--gdb"], "does not work with Linux"),
        (["run", "syscalls", *LINUX, "--set", "guest.heap=nvm"], "needs twix"),
        (["run", "syscalls", *LINUX, "--kernel", __file__], "neither a vmlinux nor a bzImage"),
        (["run", "syscalls", *LINUX, "--kernel", "zstd"], "give its vmlinux"),
        (["run", "syscalls", "--kernel", "zstd"], "needs --os linux"),
        (["crash", "syscalls", "--cuts", "1", *LINUX], "only with --os twz"),
    ],
)
def test_refusals_come_before_any_build(words, cause, tmp_path):
    (tmp_path / "zstd").write_bytes(bzimage(b"\x28\xb5\x2f\xfd"))
    unbuilt = ENVIRONMENT | {"TWZSIM_CACHE": str(tmp_path / "cache")}
    assert cause in refusal(*words, *QUICK, env=unbuilt, cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["zstd"]


def test_a_damaged_bzimage_is_refused(tmp_path):
    (tmp_path / "cut").write_bytes(bzimage(gzip.compress(b"\x7fELF" + bytes(100))[:-12]))
    with pytest.raises(InputError, match="not a whole"):
        kernel.vmlinux(tmp_path / "cut")


def test_the_build_names_what_it_lacks(tmp_path, monkeypatch):
    monkeypatch.setenv("TWZSIM_CACHE", str(tmp_path))
    monkeypatch.setenv(kernel.SOURCE_VARIABLE, str(tmp_path / "source.tar"))
    with pytest.raises(HostError, match=f"install {kernel.PACKAGE}"):
        kernel.ours()
    (tmp_path / "source.tar").touch()
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(HostError, match=r"needs these packages: .*flex bison"):
        kernel.ours()


def test_the_initramfs_keeps_links_and_devices(tmp_path):
    tree, program = file_tree.Tree(), file_tree.Node(stat.S_IFREG | 0o4755, b"odd", user=7)
    tree.add(b"/bin/one", program)
    tree.add(b"/sbin/two", program)
    tree.add(b"/three", file_tree.symbolic_link(b"bin/one"))
    tree.add(b"/dev/null", file_tree.Node(stat.S_IFCHR | 0o666, device=0x103))
    (tmp_path / "root.cpio").write_bytes(userland.cpio(tree))
    back = rootfs.read(tmp_path / "root.cpio")
    found = back.find(b"/three")
    assert found is back.find(b"/sbin/two")
    assert (found.data, found.mode, found.user) == (b"odd", program.mode, 7)
    assert back.find(b"/dev/null").device == 0x103
