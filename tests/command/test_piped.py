"""Piped input reaches the guest, and the writer's pace reaches no figure."""

import json
import subprocess
import zlib

import pytest

from support import QUICK, needs_gem5, program, settings, start, twzsim, wait_until
from twzsim import api

ADLER = """
    if (argc > 1 && argv[1][0] == 'v')
        return getchar() != EOF;
    unsigned low = 1, high = 0;
    for (int byte; (byte = getchar()) != EOF && byte != '.'; high = (high + low) % 65521)
        low = (low + byte) % 65521;
    printf("%u", high << 16 | low);"""
LONG = "".join(f"{n}\n" for n in range(14_000))  # more than one step


def adler(text):
    return str(zlib.adler32(text.encode()))


@pytest.fixture
def source(tmp_path):
    return program(tmp_path, ADLER, "#include <stdio.h>")


def fed(text, command, *words):
    out, errors = start(command, "--json", *words, stdin=subprocess.PIPE).communicate(text)
    assert json.loads(out)["status"] == "ok", errors
    return json.loads(out)


@pytest.mark.parametrize(
    "engine", [QUICK, pytest.param(["--engine", "gem5", "--cpu", "atomic"], marks=needs_gem5)]
)
def test_a_pipe_reaches_the_program(engine, source):
    assert fed(LONG, "run", source, *engine)["console"] == adler(LONG)


def test_a_late_writer_and_a_file_give_the_same_run(source, tmp_path):
    child = start("run", source, *QUICK, "--json", "--out", tmp_path / "out", stdin=subprocess.PIPE)
    wait_until((tmp_path / "out/input-wanted").exists, "the first read")
    late = json.loads(child.communicate(LONG)[0])
    (tmp_path / "text").write_text(LONG)
    with (tmp_path / "text").open() as file:
        prompt = twzsim("run", source, *QUICK, stdin=file)
    assert late["console"] == prompt["console"] == adler(LONG)
    assert late["cycles"] == prompt["cycles"]


def test_input_is_left_alone_until_it_is_read_and_may_be_endless(source, tmp_path):
    with subprocess.Popen(["yes", "ab."], stdout=subprocess.PIPE) as endless:
        assert twzsim("run", source, *QUICK, stdin=endless.stdout)["console"] == adler("ab")
        endless.kill()
    with source.open("rb", buffering=0) as file:
        twzsim("run", "hello", *QUICK, *settings(guest__heap="nvm"), stdin=file)
        assert file.tell() == 0


def test_a_silent_pipe_meets_the_timeout(source):
    child = start("run", source, *QUICK, *settings(run__timeout="1s"), stdin=subprocess.PIPE)
    assert child.wait() == 1
    assert "run.timeout" in child.communicate()[1]


def test_every_point_gets_it_and_other_input_runs_them_again(source, tmp_path):
    spec, out = tmp_path / "spec.toml", tmp_path / "out"
    spec.write_text('workload = "program.c"\nengine = "quick"\ngrid.cpu.width = [2, 4]')
    for text, ran in (("one", 2), ("one", 0), ("one more", 2), ("", 2)):
        assert fed(text, "sweep", spec, "--out", out)["ran"] == ran
        assert [each.read_text() for each in out.glob("points/*/console")] == [adler(text)] * 2


def test_crash_gives_it_to_the_run_and_not_to_verify(source):
    assert fed("some", "crash", source, "--cuts", 2)["console"] == adler("some")


def test_the_api_takes_it_as_an_option(source):
    frame = api.run(source, options=api.Options(engine="quick", input="given"))
    assert frame.attrs["console"] == adler("given")
