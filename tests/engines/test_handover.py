"""The quick engine runs a set-up, and gem5 goes on with the machine."""

import json
import subprocess

import pytest

from support import (
    FLUSHES,
    O3,
    QUICK,
    TINY_CACHES,
    both_engines,
    guest_program,
    needs_gem5,
    needs_linux,
    program,
    regions,
    rows,
    settings,
    twzsim,
)

FORWARD = settings(run__fast_forward="on")


@needs_gem5
@pytest.mark.parametrize("cpu", ["atomic", "timing", "o3"])
@pytest.mark.parametrize("system", ["twz", pytest.param("linux", marks=needs_linux)])
def test_every_register_goes_on_as_on_the_host(cpu, system, tmp_path):
    source = guest_program("handed_state.c")
    subprocess.run(["g++", "-xc", "-O1", "-DHOST", source, "-o", tmp_path / "host"], check=True)
    expected = subprocess.run(
        [tmp_path / "host"], capture_output=True, text=True, check=True
    ).stdout
    machine = ["--cpu", cpu, "--os", system, *FORWARD, *settings(dram__size="128MiB", nvm__size=0)]
    document = twzsim("run", source, "--engine", "gem5", *machine)
    assert document["console"] == expected
    assert not any("only the quick engine" in note for note in document["notes"])


@needs_gem5
@pytest.mark.parametrize(
    ("cpu", "design"), [("o3", "serializing"), ("o3", "speculative"), ("timing", "speculative")]
)
def test_it_computes_the_same_inside_a_protected_call(cpu, design, tmp_path):
    engine = ["--engine", "gem5", "--cpu", cpu, *settings(guest__timer="50us", jmpp__design=design)]
    whole = twzsim("run", guest_program("resume"), *engine)
    (tmp_path / "spec.toml").write_text(f'workload = "{guest_program("resume")}"')
    twzsim("sweep", tmp_path / "spec.toml", *engine, "--out", tmp_path / "out")
    (path,) = tmp_path.glob("out/points/*/result.json")
    handed = json.loads(path.read_text())
    first, second = path.with_name("command").read_text().splitlines()
    assert "twzsim-guest" in first and "run_guest.py" in second
    assert not path.with_name("handover").exists()
    assert whole["console"] == handed["console"] == "before\n321 1 1 42 43 44\n"
    assert rows(handed) == pytest.approx(rows(whole), rel=0.02)


WARM = """
    #include <twz/bench.h>
    static volatile char *dram, *nvm;
    static twz_ptr *link;
    static const uint64_t pattern = 0x9e3779b97f4a7c15;
    __attribute__((noinline)) static void touch(volatile char *base, int lines, int stride) {
        TWZ_ROLLED for (int n = 0; n < lines; n++) (void)base[n * 37 % lines * stride];
    }
    __attribute__((noinline)) static void guess(void) {
        uint64_t bits = pattern;
        TWZ_ROLLED for (int n = 0; n < 64; n++)
            __asm__ volatile("shr %0; jc 1f; nop; 1:" : "+r"(bits));
    }
    #define REGION(name, work) \\
        if (measured) twz_region_begin(name); work; if (measured) twz_region_end(name)
    __attribute__((noinline)) static void round_of(int measured) {
        REGION("l3", touch(dram, 2048, 64));
        REGION("tlb", touch(dram + (1 << 20), 200, 4096 + 64));
        REGION("branches", guess());
        REGION("fot", TWZ_USE(twz_ptr_lea_hardware(link, *link)));
        twz_clflush(nvm);
        __asm__ volatile("mfence");
        REGION("nvm", (void)*nvm);
    }"""


@both_engines
def test_caches_tlbs_predictors_and_the_nvm_start_warm(engine, tmp_path):
    body = """
        dram = twz_obj_new(TWZ_RW), nvm = twz_obj_new(TWZ_RW | TWZ_PERSISTENT);
        link = twz_obj_new(TWZ_RW);
        twz_ptr_store(link, (void *)dram, TWZ_RW);
        for (int n = 0; n < 12; n++) round_of(0);
        twz_setup_done();
        round_of(1);
        return 0;"""
    machine = settings(l2__size="64KiB", l1d__prefetcher="none", l2__prefetcher="none")
    found = regions(twzsim("run", program(tmp_path, body, WARM), *engine, *machine, *FORWARD))
    counts = {name: region["counters"] for name, region in found.items()}
    assert counts["l3"]["l2.misses"] > 1900 and counts["l3"]["l3.misses"] < 8
    assert counts["tlb"]["dtlb.misses"] >= 190 and counts["tlb"]["tlb.walks"] < 4
    assert counts["branches"]["cpu.mispredicts"] < 16, "a cold predictor gets half of the 64 wrong"
    assert (counts["fot"]["fot.hits"], counts["fot"]["fot.misses"]) == (1, 0)
    assert (counts["nvm"]["nvm.reads"], counts["nvm"]["nvm.ait_misses"]) == (1, 0)


@needs_gem5
def test_what_the_set_up_wrote_stays_dirty_and_reaches_the_image(tmp_path):
    body = """
        long *data = twz_obj_open("data", TWZ_RW | TWZ_PERSISTENT);
        if (argc > 1) return twz_printf("%ld %ld", data[0], data[4096]), 0;
        data[4096] = 5, data[0] = 6;
        twz_setup_done();
        twz_region_begin("flush");
        twz_persist(data, 8);
        twz_region_end("flush");
        return 0;"""
    words = ["run", program(tmp_path, body), "--nvm", tmp_path / "nvm.img"]
    assert twzsim(*words, *O3, *FORWARD)["regions"][0]["counters"]["nvm.writes"] == 1
    assert twzsim(*words, *QUICK, "--", "again")["console"] == "6 5"


@needs_gem5
def test_the_clock_and_a_delayed_m5op_go_on(tmp_path):
    body = """
        m5_exit(30000);
        uint64_t before = twz_now();
        twz_setup_done();
        twz_printf("%d", twz_now() - before < 2000);
        for (volatile long n = 0;; n++) continue;"""
    document = twzsim("run", program(tmp_path, body, "#include <gem5/m5ops.h>"), *O3, *FORWARD)
    assert document["console"] == "1"
    assert 0 < document["cycles"] - 30000 * 2.3 < 20000


@needs_gem5
def test_a_cut_during_set_up_says_that_gem5_did_not_run(tmp_path):
    body = "while (twz_now() < 5000000) continue; twz_setup_done(); return 0;"
    document = twzsim("run", program(tmp_path, body), *O3, *FORWARD, "--cut-at", "1ms")
    assert any("only the quick engine" in note for note in document["notes"])


@needs_gem5
def test_four_flushing_cores_lose_nothing(tmp_path):
    words = ["run", FLUSHES, "--nvm", tmp_path / "nvm.img", *settings(cpu__cores=4)]
    handed = twzsim(
        *words, *O3, *TINY_CACHES, *settings(run__fast_forward="on", guest__timer="20us")
    )
    assert handed["counters"]["cpu.mispredicts"] > 0
    assert twzsim(*words, *QUICK, "--", "verify")["console"] == "during\n"


@needs_gem5
def test_busy_and_idle_cores_go_on(tmp_path):
    worker = """
        static volatile uint64_t *nvm, go;
        static int work(uint64_t word) {
            twz_ntstore(&nvm[word], word);
            twz_sfence();
            while (go == 0) __builtin_ia32_pause();
            __atomic_fetch_add(&nvm[0], nvm[word], __ATOMIC_SEQ_CST);
            while (nvm[0] != 24) __builtin_ia32_pause();
            return 0;
        }
        static int sleep(uint64_t deadline) {
            twz_thread_sync(0, 0, deadline);
            return twz_now() - deadline > 100000;
        }"""
    body = """
        struct twz_thread early, late, sleeper;
        nvm = twz_obj_new(TWZ_RW | TWZ_PERSISTENT);
        twz_thread_spawn(&early, work, 8, 0);
        while (nvm[8] == 0) twz_thread_yield();
        twz_thread_spawn(&sleeper, sleep, twz_now() + 200000, 0);
        for (uint64_t until = twz_now() + 50000; twz_now() < until;) continue;
        twz_setup_done();
        twz_thread_spawn(&late, work, 16, 0);
        go = 1;
        while (nvm[0] != 24) __builtin_ia32_pause();
        twz_printf("%lu %lu", nvm[8], nvm[16]);
        return twz_thread_join(&early) | twz_thread_join(&late) | twz_thread_join(&sleeper);"""
    machine = settings(cpu__cores=4, guest__timer="20us")
    assert (
        twzsim("run", program(tmp_path, body, worker), *O3, *machine, *FORWARD)["console"] == "8 16"
    )
