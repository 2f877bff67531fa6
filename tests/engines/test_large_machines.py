"""The most cores and the most DRAM."""

import pytest

from support import QUICK, TEAM, both_engines, needs_gem5, needs_linux, program, settings, twzsim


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
