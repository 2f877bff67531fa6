"""The kernel and twix with many cores in them at once."""

import subprocess

import pytest

from support import QUICK, TIMING, guest_program, needs_gem5, settings, twzsim
from twzsim.base.paths import ROOT

OFTEN = {"guest__timer": "50us", "run__hang_time": "20ms"}


def crowd(name, engine, *arguments, **values):
    words = [guest_program(name), *engine, *settings(**OFTEN, **values), "--", *arguments]
    assert twzsim("run", *words)["exit_code"] == 0


@pytest.mark.parametrize(
    ("cores", "threads", "values"),
    [
        (16, 16, {}),
        (16, 16, {"checkpoint__interval": "100us"}),
        (3, 9, {"run__quantum": 1}),
    ],
)
def test_threads_race_in_the_kernel(cores, threads, values):
    crowd("crowded_kernel.c", QUICK, 2, threads, cpu__cores=cores, **values)


@pytest.mark.parametrize(
    ("cores", "values"), [(16, {}), (16, {"checkpoint__interval": "200us"}), (3, {})]
)
def test_threads_race_in_twix(cores, values):
    crowd("crowded_twix.c", QUICK, "/tmp", 2, 8, cpu__cores=cores, **values)


@needs_gem5
def test_they_race_on_gem5():
    crowd("crowded_kernel.c", TIMING, 1, cpu__cores=4)


def test_power_fails_while_they_change_the_store():
    words = [guest_program("crowded_cuts.c"), "--cuts", 12, "--states", 2, "--scope", "all"]
    found = twzsim("crash", *words, "--check-store", *QUICK, *settings(cpu__cores=4, l3__size=0))
    assert (found["cuts"], found["violations"]) == (12, [])


def test_the_host_passes_what_twix_must(tmp_path):
    compiler = ["g++", "-xc", "-O1", "-pthread", guest_program("crowded_twix.c")]
    subprocess.run([*compiler, "-o", tmp_path / "crowd"], check=True)
    assert subprocess.run([tmp_path / "crowd", tmp_path, "50", "8"], check=False).returncode == 0


def test_work_that_shares_nothing_scales():
    found = twzsim("reproduce", "parallel", *QUICK)["rows"]
    one, many = (
        {row["row"]: row["value"] for row in found if row["threads"] == n} for n in (1, 16)
    )
    gains = {row: one[row] / many[row] for row in one}
    assert gains["fault"] >= 10
    assert min(gains[row] for row in ("futex", "pipe", "fstat", "write")) >= 5


@pytest.mark.parametrize(
    ("steps", "is_refused"),
    [
        ("lock(LOCK_TREE); lock(LOCK_STORE); require_lock(LOCK_TREE);", False),
        ("lock(LOCK_STORE); unlock(LOCK_STORE); lock(LOCK_TREE);", False),
        ("kernel_lock(); require_lock(LOCK_KERNEL); require_lock(LOCK_STORE);", False),
        ("lock(LOCK_STORE); lock(LOCK_TREE);", True),
        ("lock(LOCK_TREE); lock(LOCK_TREE);", True),
        ("lock(LOCK_TREE); require_lock(LOCK_STORE);", True),
        ("require_lock(LOCK_KERNEL);", True),
    ],
)
def test_the_order_of_locks_is_checked(steps, is_refused, tmp_path):
    """The kernel's own file, on the host. Every run on several cores makes the same checks."""
    source = tmp_path / "order.c"
    source.write_text(
        f"""#include <stdlib.h>
        #include "{ROOT}/guest-kernel/arch/locks.c"
        struct core cores[TWZ_MAX_CORES];
        unsigned core_count = 2;
        void shootdown_serve(void) {{}}
        void panic(const char *reason) {{ _Exit(7); }}
        static void steps(void) {{ kernel_share(); {steps} _Exit(0); }}
        int main(void) {{ __asm__("mov %0, %%rsp; call *%1" : : "r"(cores + 1), "r"(steps)); }}"""
    )
    includes = [f"-I{ROOT / folder}" for folder in ("guest-kernel/abi", "isa/include")]
    command = ["g++", "-xc", "-Wl,-z,now", *includes, source, "-o", tmp_path / "order"]
    subprocess.run(command, check=True)
    assert subprocess.run([tmp_path / "order"], check=False).returncode == (7 if is_refused else 0)
