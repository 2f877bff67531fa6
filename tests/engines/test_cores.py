"""Several cores, on both engines."""

import pytest

from support import (
    FLUSHES,
    QUICK,
    TINY_CACHES,
    both_engines,
    conforming_regions,
    every_cpu,
    needs_gem5,
    needs_linux,
    program,
    refusal,
    settings,
    twzsim,
)


def on_cores(engine, cores, timer="1ms", **values):
    return conforming_regions("cores.c", engine, cpu__cores=cores, guest__timer=timer, **values)


@every_cpu
def test_threads_on_two_cores(engine):
    assert on_cores(engine, 2, timer="50us")["last member"]["passes"] == 1


@pytest.mark.parametrize("quantum", [1, 37, 5000])
def test_other_interleavings(quantum):
    contended = on_cores(QUICK, 8, run__quantum=quantum, timer="50us")["contended"]
    assert contended["counters"]["coherence.snoop_hits"] >= 8


@both_engines
def test_cores_race_within_a_block_but_not_within_an_instruction(engine, tmp_path):
    before = """
        static _Alignas(64) volatile long plain, locked;
        static volatile int arrived;
        static int race(uint64_t unused) {
            __atomic_fetch_add(&arrived, 1, __ATOMIC_SEQ_CST);
            while (arrived < 2) continue;
            long carries = 0;
            for (int n = 0; n < 300; n++)
                __asm__ volatile(
                    "lock incq %1; mov %0, %%rax; .rept 20; imul $1, %%rax; .endr;"
                    "inc %%rax; cmp $-1, %%rax; mov %%rax, %0; adc $0, %2"
                    : "+m"(plain), "+m"(locked), "+r"(carries) : : "rax", "cc");
            return carries != 300;
        }"""
    body = """
        struct twz_thread other;
        twz_thread_spawn(&other, race, 0, 0);
        int flags_lost = race(0) | twz_thread_join(&other);
        twz_printf("%ld %ld", plain, locked);
        return flags_lost;"""
    document = twzsim("run", program(tmp_path, body, before), *engine, *settings(cpu__cores=2))
    plain, locked = map(int, document["console"].split())
    assert locked == 600
    assert plain < 500


def test_a_region_has_elapsed_cycles_and_summed_instructions():
    one, eight = (on_cores(QUICK, cores)["parallel"] for cores in (1, 8))
    assert eight["instructions"] >= 8 * 3000
    assert one["cycles"] <= eight["cycles"] < 2 * one["cycles"]


def test_several_cores_run_the_same_every_time():
    assert on_cores(QUICK, 4) == on_cores(QUICK, 4)


@every_cpu
def test_flushed_writes_to_shared_lines_lose_nothing(engine):
    cores = settings(cpu__cores=3)
    document = twzsim("crash", FLUSHES, "--cuts", 60, "--states", 3, *engine, *cores, *TINY_CACHES)
    assert document["violations"] == []
    assert document["outcomes"]["during\n"] >= 10


def test_a_fence_does_not_order_the_flushes_of_another_core():
    words = [FLUSHES, "--cuts", 200, *QUICK, *settings(cpu__cores=2), "--", "planted"]
    assert twzsim("crash", *words, status=1)["violations"]


SLEEPER = """
    static volatile int done;
    static int sleep_and_set(uint64_t cycles) {
        twz_thread_sync(0, 0, twz_now() + cycles);
        done = 1;
        return 0;
    }
    static int block(uint64_t unused) {
        static uint32_t never;
        return twz_wait(&never, 0, TWZ_FOREVER);
    }
    __attribute__((noinline)) void spin(void) { while (!done) __builtin_ia32_pause(); }"""
IMPATIENT = settings(cpu__cores=2, run__hang_time="200us", guest__timer="100us")
both_cheaply = pytest.mark.parametrize(
    "engine",
    [
        pytest.param(QUICK, id="quick"),
        pytest.param(["--engine", "gem5", "--cpu", "timing"], id="gem5", marks=needs_gem5),
    ],
)


@both_cheaply
def test_waiting_for_a_sleeper_is_no_hang(engine, tmp_path):
    body = """
        struct twz_thread thread;
        sleep_and_set(2000000);
        done = 0;
        twz_thread_spawn(&thread, sleep_and_set, 2000000, 0);
        spin();
        return 0;"""
    assert twzsim("run", program(tmp_path, body, SLEEPER), *engine, *IMPATIENT)["cycles"] > 4e6


@pytest.mark.parametrize(
    "system",
    [
        pytest.param(settings(guest__timer="10ms"), id="twz"),
        pytest.param(
            ["--os", "linux", *settings(run__hang_time="1ms")], marks=needs_linux, id="linux"
        ),
    ],
)
def test_spinning_for_a_thread_that_has_no_core_yet_is_no_hang(system, tmp_path):
    (tmp_path / "spin.c").write_text("""
        #include <pthread.h>
        static volatile int stage;
        static void *other(void *unused) { stage = 1; while (stage != 2); return unused; }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, 0, other, 0);
            while (stage != 1);
            stage = 2;
            return pthread_join(thread, 0);
        }""")
    assert twzsim("run", tmp_path / "spin.c", *QUICK, *system)["cycles"] > 4e6


@both_cheaply
def test_spinning_beside_an_idle_core_is_a_hang(engine, tmp_path):
    body = "struct twz_thread thread; twz_thread_spawn(&thread, block, 0, 0); spin(); return 0;"
    error = twzsim("run", program(tmp_path, body, SLEEPER), *engine, *IMPATIENT, status=1)["error"]
    assert "hangs in spin+" in error


def test_too_many_cores():
    assert "1 to 32" in refusal("run", "hello", *QUICK, *settings(cpu__cores=33))
