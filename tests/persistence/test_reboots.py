"""Boots by forking, and campaigns that are interrupted."""

import json
import random
import signal
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from support import guest_program, start, twzsim, wait_until
from twzsim.crash import cuts, jobs, reboots, trace, verifier
from twzsim.crash.plan import Campaign
from twzsim.crash.trace import Owner
from twzsim.run.measurements import read_marks
from twzsim.run.options import Options
from twzsim.run.simulation import simulate
from twzsim.store import nvm_image


@pytest.mark.parametrize(
    ("program", "arguments", "cores"),
    [("durable", ["30", "2"], 1), ("pfs", ["size=10", "script"], 2)],
)
def test_a_forked_boot_is_a_whole_one_to_the_cycle(program, arguments, cores, tmp_path):
    options = Options(engine="quick", set={"cpu.cores": cores, "nvm.size": "1GiB"})
    path = str(guest_program(program))
    job = jobs.prepare("crash", path, arguments, options, None)
    simulate(replace(job, host=trace.tracing_settings(job.program)), tmp_path / "run")
    replay = cuts.Replay(job, tmp_path / "run", tuple(Owner))
    positions = dict(enumerate(replay.sites.in_turn(10, random.Random(1))))
    checker, cycles = verifier.job_for(job, Campaign(path, arguments), 0), set()

    def result(folder):
        last = read_marks(folder)[-1]
        return last["cycles"], last["instructions"], sorted(trace.words_read(folder))

    with reboots.started(checker, tmp_path / "forked") as rebooter:
        for cut in replay.cuts(positions):
            rebooter.boot(cut.durable)
            nvm_image.write_pages(tmp_path / "pages", cut.durable)
            host = {**checker.host, "host.nvm_pages": str(tmp_path / "pages")}
            simulate(replace(checker, host=host), tmp_path / "whole")
            assert result(tmp_path / "forked") == result(tmp_path / "whole")
            cycles.add(result(tmp_path / "whole")[0])
    assert len(cycles) > 5


def has_kept_cuts(child):
    for link in Path(f"/proc/{child.pid}/fd").iterdir():
        with suppress(OSError):
            if link.readlink().parent.name == "campaigns" and link.stat().st_size > 1000:
                return True
    return False


def test_ctrl_c_keeps_the_results_and_the_same_command_goes_on():
    words = ["journal", "--cuts", 300, "--seed", 77, "--jobs", 1, "--", 151]
    whole = twzsim("crash", *words)
    child = start("crash", "--json", *words)
    wait_until(lambda: has_kept_cuts(child), "the first cuts")
    child.send_signal(signal.SIGINT)
    part = json.loads(child.communicate()[0])
    assert child.returncode == 130
    assert 0 < part["cuts"] < whole["cuts"]
    child = start("crash", "--json", *words)
    output, errors = child.communicate()
    assert f"Going on after {part['cuts']} cuts" in errors
    for key in ("cuts", "coverage", "outcomes", "distinct_states", "cuts_that_lost_stores"):
        assert json.loads(output)[key] == whole[key]
