"""The protected file system. TWZSIM_TEST_PFS_LONG adds the runs at full size."""

import base64
import errno
import io
import os
import random
import shutil
import struct
import subprocess
import tarfile

import pytest

from support import (
    ATOMIC,
    O3,
    QUICK,
    TIMING,
    guest_program,
    needs_busybox,
    needs_gem5,
    regions,
    settings,
    text,
    twzsim,
)
from twzsim.errors import InputError
from twzsim.store import images, nvm_image

SMALL = settings(nvm__size="8MiB")  # so /pfs has 2 MiB
ACCESS = ["protection", "permissions", "crossings", "mappings"]
long = pytest.mark.skipif(
    "TWZSIM_TEST_PFS_LONG" not in os.environ,
    reason="takes minutes: set TWZSIM_TEST_PFS_LONG, as ./run-campaign pfs does",
)
long_on_gem5 = [long, needs_gem5]


def compiled(folder, *sources):
    text("cc", "-O2", "-g", *sources, "-o", folder / "program")
    return folder / "program"


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("parts"), *(guest_program("pfs")).glob("*.c"))


def run_parts(parts, options, *words):
    document = twzsim("run", parts, *options, "--", *words)
    said = [line for line in document["console"].splitlines() if line.startswith("ok ")]
    assert said == [f"ok {word}" for word in words if "=" not in word]
    return document


def checked(image):
    return images.verify(image)["pfs"]


@pytest.mark.parametrize("entry", ["jmpp", "syscall", "unprotected"])
@pytest.mark.parametrize(
    ("engine", "size"),
    [
        pytest.param(QUICK, 300, id="quick"),
        pytest.param(ATOMIC, 300, id="atomic", marks=long_on_gem5),
        pytest.param(O3, 60, id="o3", marks=long_on_gem5),
    ],
)
def test_access_fuzzing_and_races(parts, engine, size, entry, tmp_path):
    machine = settings(cpu__cores=3, guest__timer="50us", pfs__entry=entry)
    options = [*engine, *SMALL, *machine, "--nvm", tmp_path / "image"]
    words = [*ACCESS, f"size={size}", "races", f"size={size // 5}", "kills"]
    run = run_parts(parts, options, *words, *([f"size={size * 8}", "fuzz"] * (size > 100)))
    assert (run["counters"].get("jmpp.calls", 0) > 0) == (entry == "jmpp")
    assert checked(tmp_path / "image")["unfinished"] == 0


@needs_gem5
def test_two_cores_of_o3_share_it(parts):
    run_parts(parts, [*O3, *SMALL, *settings(cpu__cores=2)], "size=4", "kills")


@pytest.mark.parametrize(
    ("engine", "count"),
    [
        pytest.param(QUICK, 5000, id="quick"),
        pytest.param(ATOMIC, 500, id="atomic", marks=needs_gem5),
        pytest.param(QUICK, 100_000, id="quick-long", marks=long),
        pytest.param(ATOMIC, 10_000, id="atomic-long", marks=long_on_gem5),
    ],
)
def test_random_operations_end_as_on_the_host(engine, count, tmp_path):
    source, folder = guest_program("pfs_random.c"), tmp_path / "tree"
    subprocess.run(["gcc", "-O1", source, "-o", tmp_path / "host"], check=True)
    folder.mkdir()
    words = [str(count), "1"]
    expected = subprocess.check_output([tmp_path / "host", ".", *words], cwd=folder, text=True)
    subprocess.run(["chmod", "-R", "u+rwx", folder], check=True)
    results = [int(line.split()[1]) for line in expected.splitlines()]
    assert len(results) == count and sum(each >= 0 for each in results) > count / 3
    run = twzsim("run", source, *engine, "--nvm", tmp_path / "image", "--", "/pfs", *words)
    found = run["console"].splitlines()
    for number, pair in enumerate(zip(found, expected.splitlines(), strict=True)):
        assert pair[0] == pair[1], f"operation {number}"
    assert checked(tmp_path / "image")["unfinished"] == 0


def a_tree_as_tar():
    generator, data = random.Random(1), io.BytesIO()
    with tarfile.open(fileobj=data, mode="w", format=tarfile.GNU_FORMAT) as archive:

        def add(name, kind, contents=b"", **facts):
            member = tarfile.TarInfo(name)
            member.type, member.size, member.mtime = kind, len(contents), 10**9 + len(name)
            member.uid, member.gid = len(name) % 3, len(name) % 5
            for key, value in facts.items():
                setattr(member, key, value)
            archive.addfile(member, io.BytesIO(contents))

        for folder in ("tree", "tree/deep", "tree/deep/" + "long" * 40):
            add(folder, tarfile.DIRTYPE, mode=0o751)
            for size in (0, 1, 4096, 9001):
                mode = generator.choice([0o644, 0o600, 0o4755])
                add(f"{folder}/é {size}", tarfile.REGTYPE, generator.randbytes(size), mode=mode)
        add("tree/soft", tarfile.SYMTYPE, linkname="deep/é 1", mode=0o777, uid=0, gid=0)
        add("tree/one", tarfile.REGTYPE, b"shared")
        add("tree/two", tarfile.LNKTYPE, linkname="tree/one")
    return data.getvalue()


def members(data):
    """busybox restores the times only of files, and either of two links may come first."""
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        found = {
            each.name: (each.mode, each.uid, each.gid, each.isdir(), each.issym() and each.linkname)
            + (
                (each.mtime, archive.extractfile(each).read())
                if each.isfile() or each.islnk()
                else ()
            )
            for each in archive
        }
        return found, sum(each.islnk() for each in archive)


@needs_busybox
@pytest.mark.parametrize(
    "engine", [pytest.param(QUICK, id="quick"), pytest.param(ATOMIC, id="gem5", marks=long_on_gem5)]
)
def test_busybox_unpacks_a_tree_and_a_later_run_repacks_it(engine, tmp_path):
    given = a_tree_as_tar()
    (tmp_path / "given.tar").write_bytes(given)
    with tarfile.open(tmp_path / "root.tar", "w") as root:
        root.add(tmp_path / "given.tar", "given.tar")
    run = ["run", shutil.which("busybox"), *engine, "--nvm", tmp_path / "image"]
    unpack = "cd /pfs && cp /proc/self/exe busybox && ./busybox tar xpf /given.tar"
    twzsim(*run, "--rootfs", tmp_path / "root.tar", "--", "sh", "-c", unpack)
    repack = "cd /pfs && tar cf again.tar tree && base64 again.tar"
    again = base64.b64decode(twzsim(*run, "--", "sh", "-c", repack)["console"])
    assert members(again) == members(given)
    assert "/pfs has 16 files and 4 directories" in text("image", "check", tmp_path / "image")


@pytest.mark.parametrize(
    "engine", [pytest.param(QUICK, id="quick"), pytest.param(ATOMIC, id="gem5", marks=long_on_gem5)]
)
def test_a_full_file_system_stays_whole(parts, engine, tmp_path):
    options = [*engine, *SMALL, "--nvm", tmp_path / "image"]
    run_parts(parts, options, "full", "size=1500", "large")
    found = checked(tmp_path / "image")
    assert (found["files"], found["directories"], found["unfinished"]) == (0, 1, 0)


@pytest.mark.parametrize(
    ("options", "operations"),
    [
        pytest.param(QUICK, ["create", "link", "delete", "move_over"], id="quick"),
        *(
            pytest.param(
                QUICK + settings(pfs__entry=entry, cpu__cores=cores), [], id=entry, marks=long
            )
            for entry, cores in (("jmpp", 2), ("syscall", 1), ("unprotected", 1))
        ),
        pytest.param(ATOMIC, ["create", "link", "delete", "move"], id="gem5", marks=long_on_gem5),
    ],
)
def test_a_program_is_killed_at_every_step(options, operations, tmp_path):
    run = ["run", guest_program("pfs_steps"), *options, *SMALL, "--nvm", tmp_path / "image"]
    lines = twzsim(*run, "--", *operations)["console"].splitlines()
    assert len(lines) == (len(operations) or 16)
    assert checked(tmp_path / "image")["unfinished"] == 0


@pytest.mark.parametrize(
    ("engine", "cuts"),
    [pytest.param(QUICK, 30, id="quick"), pytest.param(TIMING, 200, id="gem5", marks=long_on_gem5)],
)
def test_power_cuts_lose_no_completed_operation(parts, engine, cuts):
    run = twzsim(
        "crash",
        parts,
        *engine,
        *settings(nvm__size="1GiB"),
        *("--scope", "all", "--states", 4),
        "--cuts",
        cuts,
        "--",
        "size=60",
        "script",
    )
    assert run["cuts_that_lost_stores"] > 0


def test_a_mount_takes_time_in_proportion_to_the_files(parts, tmp_path):
    cycles = []
    for count in (250, 1000, 4000):
        options = [*QUICK, "--nvm", tmp_path / f"{count}"]
        run_parts(parts, [*options, *settings(pfs__size="64MiB")], f"size={count}", "populate")
        run = run_parts(parts, options, "mount_time")
        assert run["console"].startswith(f"{count} files")
        cycles.append(regions(run)["mount"]["cycles"])
    assert (cycles[2] - cycles[1]) / (cycles[1] - cycles[0]) == pytest.approx(4, rel=0.25)


@pytest.mark.parametrize(
    ("engine", "count"),
    [pytest.param(QUICK, 1200, id="quick"), pytest.param(O3, 1200, id="gem5", marks=long_on_gem5)],
)
def test_creates_in_one_directory_scale(parts, engine, count):
    one, four = (
        regions(
            run_parts(
                parts,
                [*engine, "--machine", "simurgh", *settings(cpu__cores=cores)],
                f"size={count}",
                "creates",
            )
        )
        for cores in (1, 4)
    )
    assert one["creates"]["cycles"] >= 3 * four["creates"]["cycles"]


def test_damage_is_named_by_the_checker_and_refused_by_a_mount(parts, tmp_path):
    image = tmp_path / "image"
    run_parts(parts, [*QUICK, *SMALL, "--nvm", image], "size=1", "populate")
    sound, start = image.read_bytes(), 6 << 20

    def word(offset):
        return struct.unpack_from("<Q", sound, start + offset)[0]

    root = word(16)
    block = word(root + 16)
    lines = range(block + 64, block + nvm_image.PAGE, 64)
    (slot,) = (line + 16 for line in lines if word(line + 16))
    name = word(slot) % 2**40
    for offset, value, complaint in [
        (8, 3, "format 3"),
        (slot + 8, word(slot), "one name twice"),
        (name + 8, root, "two names"),
        (name + 24, ord("x"), "hash"),
        (word(name + 8), 0, "not valid"),
        (slot - 8, 1 << 30, "no place"),
    ]:
        damaged = bytearray(sound)
        struct.pack_into("<Q", damaged, start + offset, value)
        image.write_bytes(damaged)
        with pytest.raises(InputError, match=complaint):
            images.verify(image)
        if complaint in ("format 3", "no place"):
            said = twzsim("run", parts, *QUICK, "--nvm", image, "--", "full", status=1)["console"]
            assert said.endswith(f"errno {errno.EMEDIUMTYPE if offset == 8 else errno.EUCLEAN}\n")


def test_a_handle_from_an_earlier_boot_is_stale(parts, tmp_path):
    options = [*QUICK, *SMALL, "--nvm", tmp_path / "image"]
    said = [run_parts(parts, options, "stale")["console"] for _ in range(2)]
    assert said == ["ok stale\n", f"error {errno.ESTALE}\nok stale\n"]


def test_a_machine_without_room_for_it_says_so(parts):
    said = twzsim("run", parts, *QUICK, *settings(pfs__size=0), "--", "full", status=1)["console"]
    assert said.endswith(f"errno {errno.ENODEV}\n")
