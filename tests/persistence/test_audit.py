"""`twzsim audit`"""

import re

import pytest

from support import guest_program, program, refusal, settings, text, twzsim

BODY = """volatile long *data = twz_obj_open("x", TWZ_RW | TWZ_PERSISTENT);
    volatile long *dram = twz_obj_new(TWZ_RW | TWZ_VOLATILE);
    for (volatile int n = 0; n < 3; n++) {
        data[8 * n] = 1;
        twz_persist(&data[8 * n], 8);
        twz_clwb(&data[8 * n]); /* redundant_flush */
        twz_sfence();
        twz_sfence(); /* redundant_fence */
        data[64 + 8 * n] = 1; /* never_flushed */
        twz_ntstore((volatile uint64_t *)dram, 1);
        twz_thread_yield();
        twz_sfence();
    }
    data[128] = 1;
    twz_clwb(&data[128]); /* never_fenced */
    return 0;"""


def test_each_kind_is_found_at_its_line_and_nothing_else(tmp_path):
    source = program(tmp_path, BODY)
    marked = {
        kind: (number, 1 if kind == "never_fenced" else 3)
        for number, line in enumerate(source.read_text().splitlines(), 1)
        for kind in re.findall(r"/\* (\w+) \*/", line)
    }
    findings = twzsim("audit", source)["findings"]
    assert len(findings) == len(marked) == 4
    for each in findings:
        line, count = marked[each["kind"]]
        assert f"program.c:{line})" in each["place"]
        assert each["count"] == count
    assert "Findings: 4." in text("audit", source)


def test_a_planted_bug_needs_no_verify():
    def kinds(*words):
        found = twzsim("audit", guest_program("bugs.c"), "--", "missing_flush", *words)
        return {each["kind"] for each in found["findings"]}

    assert "never_flushed" in kinds("planted") - kinds()


def test_checkpoints_are_refused():
    assert "no audit" in refusal("audit", "hello", *settings(checkpoint__interval="1ms"))


def test_a_redundant_flush_costs_what_the_program_saves_without_it(tmp_path):
    body = """volatile long *data = twz_obj_open("x", TWZ_RW | TWZ_PERSISTENT);
        for (int n = 0; n < 500; n++) {
            data[8 * n] = 1;
            twz_persist(&data[8 * n], 8);
            AGAIN;
        }
        return 0;"""
    again = "twz_clflush(&data[8 * n]); twz_sfence()"
    wasteful = twzsim("audit", program(tmp_path, body.replace("AGAIN", again)))
    mended = twzsim("audit", program(tmp_path, body.replace("AGAIN", "")))
    assert (mended["findings"], mended["redundant_cycles"]) == ([], 0)
    saved = wasteful["cycles"] - mended["cycles"]
    assert saved > 5000
    assert wasteful["redundant_cycles"] == pytest.approx(saved, rel=0.1)
    assert max(each["cycles"] for each in wasteful["findings"]) > saved / 2


@pytest.mark.parametrize("workload", ["hello", "journal"])
def test_libtwz_and_the_examples_have_no_finding(workload):
    assert twzsim("audit", workload)["findings"] == []


def test_a_commit_writes_a_line_back_once(tmp_path):
    body = """struct { struct twz_tx tx; long words[8]; } *data = twz_obj_open("x", TWZ_RW);
        return TXSTART(&data->tx) {
            for (int n = 0; n < 8; n++) {
                TXRECORD(&data->words[n]);
                data->words[n] = 1;
            }
        } TXEND;"""
    findings = twzsim("audit", program(tmp_path, body))["findings"]
    assert [each for each in findings if "mutex.c" not in each["place"]] == []
