"""Power cuts."""

import re
import shlex

import pytest

from support import (
    O3,
    QUICK,
    both_engines,
    every_cpu,
    guest_program,
    needs_gem5,
    program,
    refusal,
    settings,
    text,
    twzsim,
)

BUGS = guest_program("bugs.c")
SCENARIOS = re.findall(r"^    SCENARIO\((\w+),", BUGS.read_text(), re.MULTILINE)


@every_cpu
def test_litmus_under_adr(engine):
    document = twzsim("crash", guest_program("litmus.c"), "--cuts", 120, "--states", 3, *engine)
    assert (document["cuts"], document["violations"]) == (120, [])
    assert any("lost unflushed" in outcome for outcome in document["outcomes"])


@both_engines
def test_litmus_under_eadr(engine):
    document = twzsim(
        "crash", guest_program("litmus.c"), "--cuts", 120, *engine, "--machine", "eadr"
    )
    if engine == O3:  # whose write buffers survive too
        assert document["cuts_that_lost_stores"] == 0
    assert set(document["outcomes"]) == {"before\n", "during\n"}


@every_cpu
def test_flushes_among_misses_and_evictions_lose_nothing(engine):
    tiny = settings(
        l1d__size="1KiB", l1d__ways=2, l2__size="4KiB", l2__ways=4, l3__size="8KiB", l3__ways=4
    )
    document = twzsim(
        "crash", guest_program("flush_stress.c"), "--cuts", 100, "--states", 2, *engine, *tiny
    )
    assert document["outcomes"]["during\n"] >= 20


def test_there_are_enough_planted_bugs():
    assert len(SCENARIOS) >= 10


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_planted_bug_is_found_and_its_twin_passes(scenario):
    assert twzsim("crash", BUGS, "--cuts", 200, "--", scenario, "planted", status=1)["violations"]
    assert twzsim("crash", BUGS, "--cuts", 200, "--", scenario)["violations"] == []


@both_engines
def test_a_violation_names_the_lost_store_and_replays(engine):
    document = twzsim(
        "crash",
        BUGS,
        "--cuts",
        150 if engine == QUICK else 1000,  # gem5 cuts by time, and the bug has 1% of the run
        "--seed",
        5,
        *engine,
        "--",
        "missing_flush",
        "planted",
        status=1,
    )
    violation = document["violations"][-1]
    lines = BUGS.read_text().splitlines()
    (line,) = (
        number for number, each in enumerate(lines, 1) if "the store of missing_flush" in each
    )
    assert any(f"(bugs.c:{line})" in store["source"] for store in violation["lost_stores"])
    assert twzsim(*shlex.split(violation["replay"])[1:], status=1)["violations"] == [violation]
    assert f"bugs.c:{line}" in text(*shlex.split(violation["replay"])[1:], status=1)


@both_engines
def test_objects_and_fots_survive_any_cut(engine, tmp_path):
    image = tmp_path / "nvm.img"
    twzsim("run", "journal", *engine, "--nvm", image, "--", 1)
    before = image.stat()
    document = twzsim("crash", "journal", "--cuts", 200, *engine, "--nvm", image, "--", 20)
    lengths = {int(outcome.split()[0]) for outcome in document["outcomes"]}
    assert min(lengths) == 1
    assert len(lengths) > 5
    assert image.stat().st_mtime_ns == before.st_mtime_ns


@pytest.mark.parametrize("planted", [True, False])
def test_a_bug_in_recovery_needs_a_cut_in_recovery(planted, tmp_path):
    # Recovery moves a value to another line. Planted, it may clear the old one first.
    body = f"""
        volatile long *old = twz_obj_open("x", TWZ_RW | TWZ_PERSISTENT), *new = old + 8;
        if (argc == 1) {{
            *old = 7;
            return 0;
        }}
        if (*old) {{
            *new = *old;
            {"" if planted else "twz_persist(new, 8);"}
            *old = 0;
            twz_persist(old, 128);
        }}
        return *new != 7;"""
    start = [program(tmp_path, body), *QUICK, "--nvm", tmp_path / "nvm.img"]
    twzsim("run", *start)
    words = ["crash", *start, "--cuts", 80]
    assert twzsim(*words)["recovery_cuts"] == 0
    document = twzsim(*words, "--recovery-cuts", 1, status=int(planted))
    assert document["recovery_cuts"] == document["cuts"]
    if planted:
        violation = document["violations"][0]
        assert "then during recovery" in violation["moment"]
        assert "program.c:11" in violation["lost_stores"][0]["source"]
        assert twzsim(*shlex.split(violation["replay"])[1:], status=1)["violations"] == [violation]


@pytest.mark.parametrize("planted", [True, False])
def test_a_fence_covers_only_its_own_cores_flushes(planted, tmp_path):
    helper = f"""
        static volatile long *data, step;
        static int helper(uint64_t unused) {{
            *data = 1;
            twz_clwb(data);
            {"" if planted else "twz_sfence();"}
            step = 1;
            while (step != 2) __builtin_ia32_pause();
            return 0;
        }}"""
    body = """
        data = twz_obj_open("x", TWZ_RW | TWZ_PERSISTENT);
        if (argc > 1) return data[8] && !*data;
        data[16] = step = 0;
        struct twz_thread thread;
        TWZ_CHECK(twz_thread_spawn(&thread, helper, 0, 0) == 0);
        while (step != 1) __builtin_ia32_pause();
        twz_sfence();
        data[8] = 1;
        twz_persist(data + 8, 8);
        step = 2;
        return twz_thread_join(&thread);"""
    words = ["crash", program(tmp_path, body, helper), "--cuts", 200, *settings(cpu__cores=2)]
    violations = twzsim(*words, status=int(planted))["violations"]
    assert any("on core 0" in each["moment"] for each in violations) == planted
    # The fence is in an inlined function, so the program's own line is that of the call.
    assert any(", from program.c:" in each["moment"] for each in violations) == planted


@both_engines
def test_a_share_of_the_campaign(engine):
    cuts, steps = (100, 60) if engine == QUICK else (20, 8)
    words = [
        "--cuts",
        cuts,
        "--recovery-cuts",
        1,
        "--check-store",
        "--scope",
        "all",
        "--states",
        3,
        *engine,
        "--",
        steps,
        1,
    ]
    document = twzsim("crash", guest_program("durable"), *words)
    assert (document["violations"], document["recovery_cuts"]) == ([], cuts)
    assert document["distinct_states"] > cuts


def test_cuts_reach_the_kernel(tmp_path):
    body = """
        volatile char *data = twz_obj_open("x", TWZ_RW);
        return argc > 1 ? 1 : *data;"""
    violations = twzsim("crash", program(tmp_path, body), "--scope", "kernel", status=1)[
        "violations"
    ]
    assert any("journal_commit" in each["moment"] for each in violations)


@needs_gem5
def test_a_cut_at_a_chosen_tick():
    assert twzsim("crash", "journal", *O3, "--cuts", 1, "--at", "1ns")["outcomes"] == {
        "0 entries\n": 1
    }
    assert "within the run" in refusal("crash", "journal", *O3, "--cuts", 1, "--at", "1s")
