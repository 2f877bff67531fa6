"""The most cores and the most DRAM."""

import os

import pytest

from support import (
    O3,
    QUICK,
    TEAM,
    both_engines,
    needs_gem5,
    needs_linux,
    program,
    settings,
    twzsim,
)


@pytest.mark.parametrize(
    "engine", [QUICK, pytest.param(["--engine", "gem5", "--cpu", "timing"], marks=needs_gem5)]
)
def test_32_threads_run_at_once(engine, tmp_path):
    work = """
        static unsigned seen;
        static int work(uint64_t member) {
            __atomic_fetch_or(&seen, 1U << member, __ATOMIC_SEQ_CST);
            meet(32);
            return seen != ~0U;
        }"""
    source = program(tmp_path, "run_team(32, work); return core_count() != 32;", TEAM + work)
    document = twzsim("run", source, *engine, *settings(cpu__cores=32, guest__timer="1s"))
    assert document["exit_code"] == 0
    assert sum(core["instructions"] > 0 for core in document["cores"]) == 32


@both_engines
def test_nvm_keeps_its_data_when_dram_grows_past_its_place(engine, tmp_path):
    body = """
        long *count = twz_obj_open("count", TWZ_RW | TWZ_PERSISTENT);
        twz_row("table", "count", "", ++*count, "boots", 1);
        twz_persist(count, sizeof *count);
        return 0;"""
    words = [program(tmp_path, body), *engine, "--nvm", tmp_path / "image"]
    found = [twzsim("run", *words, *settings(dram__size=size)) for size in ("512MiB", "64GiB")]
    assert [each["rows"][0]["value"] for each in found] == [1, 2]


@needs_linux
def test_linux_finds_them_all():
    machine = settings(cpu__cores=32, dram__size="6GiB")
    files = ["/proc/meminfo", "/proc/stat"]
    said = twzsim("run", "/bin/cat", *QUICK, "--os", "linux", *machine, "--", *files)["console"]
    assert 5.7 < int(said.split()[1]) / (1 << 20) < 6
    assert "\ncpu31 " in said


@pytest.mark.skipif(
    "TWZSIM_TEST_LARGE" not in os.environ, reason="takes 5 GiB twice over: use ./run-tests --all"
)
@pytest.mark.parametrize("engine", [QUICK, pytest.param(O3, marks=needs_gem5)], ids=["quick", "o3"])
@pytest.mark.parametrize("system", ["twz", pytest.param("linux", marks=needs_linux)])
def test_a_program_uses_more_than_4gib(engine, system, tmp_path):
    """Each page keeps its own number, so none is the devices' hole or wraps around to another."""
    (tmp_path / "large.c").write_text("""
        #include <gem5/m5ops.h>
        #include <stdlib.h>
        #include <twz/region.h>
        enum { PARTS = 17, PAGES = 1 << 16, WORDS = 512 };
        static long *parts[PARTS + 1];
        static void fill(long part, long pages) {
            parts[part] = malloc(PAGES * WORDS * sizeof(long));
            for (long page = 0; page < pages; page++)
                parts[part][page * WORDS] = part * PAGES + page;
        }
        static int is_wrong(long pages, long step) {
            for (long each = 0; each < pages; each += step)
                if (parts[each / PAGES][each % PAGES * WORDS] != each) return 1;
            return 0;
        }
        int main(void) {
            for (long part = 0; part < PARTS; part++) fill(part, PAGES);
            if (is_wrong(PARTS * PAGES, 1)) return 1;
            twz_setup_done();
            fill(PARTS, 4);
            if (is_wrong(PARTS * PAGES + 4, 4096)) return 1;
            m5_exit(0); // Linux would take 200 million instructions to free the pages
            return 1;
        }""")
    machine = settings(dram__size="6GiB", run__fast_forward="on")
    found = twzsim("run", tmp_path / "large.c", *engine, "--os", system, *machine)
    assert found["exit_code"] == 0
