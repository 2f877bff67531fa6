"""The build cache: one copy of a root file system, its bound, and what pruning spares."""

import io
import os
import random
import signal
import tarfile

from support import QUICK, program, refusal, start, twzsim, wait_until
from twzsim.build import cache

MIB = 1 << 20


def test_programs_share_one_copy_of_a_root_file_system(own_cache, tmp_path):
    environment, folder = own_cache
    data = random.Random(1).randbytes(4 * MIB)
    with tarfile.open(tmp_path / "root.tar", "w") as archive:
        member = tarfile.TarInfo("usr/share/deeper/than/a/program")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    for place in (7, len(data) - 1):
        body = f"""FILE *file = fopen("/{member.name}", "r");
            fseek(file, {place}, SEEK_SET);
            printf("%d", getc(file));"""
        source = program(tmp_path, body, "#include <stdio.h>").rename(tmp_path / f"at{place}.c")
        result = twzsim("run", source, *QUICK, "--rootfs", tmp_path / "root.tar", env=environment)
        assert result["console"] == str(data[place])
    assert sum(data[:4096] in path.read_bytes() for path in folder.glob("programs/*")) == 1


def test_a_command_ends_within_the_bound_and_the_longest_unused_go(own_cache):
    environment, folder = own_cache
    engine = twzsim("cache", env=environment)["bytes"]
    (folder / "programs").mkdir()
    for age, name in enumerate(("new", "old", "oldest")):
        (folder / "programs" / name).write_bytes(bytes(MIB))
        os.utime(folder / "programs" / name, (0, 1000 - age))
    bound = engine + 2 * MIB
    twzsim("run", "hello", *QUICK, env=environment | {cache.LIMIT_VARIABLE: str(bound)})
    assert sorted(path.suffix or path.name for path in folder.glob("programs/*")) == [".elf", "new"]
    assert twzsim("cache", "prune", "--keep", bound, env=environment)["freed"] == 0
    pruned = twzsim("cache", "prune", env=environment)
    assert (pruned["bytes"], pruned["needed"], pruned["limit"]) == (engine, engine, 4 << 30)
    assert cache.LIMIT_VARIABLE in refusal("cache", env=environment | {cache.LIMIT_VARIABLE: "4G"})


def test_pruning_spares_a_run_until_it_is_gone(own_cache, tmp_path):
    environment, folder = own_cache
    source = program(tmp_path, "for (volatile long n = 0;; n++) {}")
    running = start("run", source, *QUICK, "--out", tmp_path / "out", env=environment)
    try:
        wait_until((tmp_path / "out/command").exists, "the run")
        (folder / "quick.stamp").unlink()  # as if the engine had been built anew since
        used = {*folder.glob("programs/*"), *folder.glob("frozen/*")}
        (folder / "programs/unused").write_bytes(bytes(MIB))
        assert twzsim("cache", "prune", env=environment)["freed"] >= MIB
        assert {*folder.glob("programs/*"), *folder.glob("frozen/*")} == used
        assert len(used) == 2
    finally:
        running.send_signal(signal.SIGKILL)
        running.communicate()
    assert twzsim("cache", "prune", env=environment)["bytes"] == 0
