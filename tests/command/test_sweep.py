"""Sweeps."""

import csv
import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from support import (
    O3,
    QUICK,
    both_engines,
    needs_gem5,
    processes_naming,
    program,
    quick_or_with_all_gem5,
    refusal,
    settings,
    start,
    twzsim,
    wait_until,
)  # fmt: skip
from twzsim.base.paths import CONFIGS

COUNTS = ("points", "ran", "reused", "failed")
CHASE = 'workload = "chase"\nengine = "quick"\nargs = ["{n}", 64]\n'


def sweep(folder, content, *words, status=0):
    (folder / "spec.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    document = twzsim("sweep", folder / "spec.toml", "--out", folder / "out", *words, status=status)
    return document.get("error") if status in (2, 3) else [document[key] for key in COUNTS]


def table(out):
    with (out / "results.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def example(name, out, engine):
    twzsim("sweep", CONFIGS / f"sweeps/{name}.toml", "--out", out, *engine)
    keys = json.loads((out / "sweep.json").read_text())["keys"]
    return {
        (*(line[key] for key in keys), line["row"], line["variant"]): float(line["value"])
        for line in table(out)
        if line["row"]
    }


@quick_or_with_all_gem5
@pytest.mark.parametrize(("fill", "slower"), [("software", 5), ("walker", 3)])
def test_example_fot_size(engine, fill, slower, tmp_path):
    found = example("fot-size", tmp_path, engine + settings(fot__fill=fill))
    hop = {key[:2]: value for key, value in found.items()}
    assert hop["16", "8"] > slower * hop["16", "32"]
    assert hop["64", "32"] > slower * hop["64", "128"]
    assert hop["4", "8"] == hop["4", "128"]
    points = [json.loads(path.read_text()) for path in tmp_path.glob("points/*/result.json")]
    skipped = [point["params"]["run.fast_forward"] == "on" for point in points]
    assert skipped == [engine == O3] * 9


def test_example_fot_policy(tmp_path):
    hop = {key[:2]: value for key, value in example("fot-policy", tmp_path, QUICK).items()}
    assert hop["40", "mru"] < hop["40", "lru"] / 2


def test_example_nvm_latency(tmp_path):
    found = example("nvm-latency", tmp_path, QUICK)
    assert found["450ns", "rand_read", "nvm"] - found["150ns", "rand_read", "nvm"] > 250
    assert found["450ns", "rand_read", "dram"] == pytest.approx(
        found["150ns", "rand_read", "dram"], rel=0.01
    )


def test_example_protected_call(tmp_path):
    found = example("protected-call", tmp_path, QUICK)
    for width in "248":
        fast, slow = (
            found[design, width, "jmpp_pret", "steady"] for design in ("speculative", "serializing")
        )
        assert fast < slow < found["serializing", width, "syscall_sysret", "steady"]


def test_reuse_and_what_makes_a_point_rerun(tmp_path):
    source = program(tmp_path, "return 0;", '#include "extra.h"\nvolatile int used = VALUE;')
    (tmp_path / "extra.h").write_text("#define VALUE 1\n")
    spec = f'workload = "{source.name}"\nengine = "quick"\n[grid]\nfot.entries = '
    assert sweep(tmp_path, spec + "[8, 16]") == [2, 2, 0, 0]
    assert sweep(tmp_path, 'timeout = "99"\n' + spec + "[16, 8, 4]") == [3, 1, 2, 0]
    assert sweep(tmp_path, spec + "[8]", *settings(cpu__clock="1GHz")) == [1, 1, 0, 0]
    (tmp_path / "extra.h").write_text("#define VALUE 2\n")
    assert sweep(tmp_path, spec + "[8, 16]") == [2, 2, 0, 0]
    assert [line["fot.entries"] for line in table(tmp_path / "out")] == ["8", "16"]


def test_a_points_command_reruns_it(tmp_path):
    sweep(tmp_path, CHASE + '[grid]\n"arg.n" = [3]')
    (point,) = (tmp_path / "out/points").iterdir()
    marks = (point / "marks.jsonl").read_text()
    (point / "marks.jsonl").unlink()
    subprocess.run(["sh", point / "command"], check=True)
    assert (point / "marks.jsonl").read_text() == marks


def test_each_point_starts_from_the_image(tmp_path):
    twzsim("run", "journal", *QUICK, "--nvm", tmp_path / "start.img")
    spec = 'workload = "journal"\nengine = "quick"\nnvm = "start.img"\n[grid]\nargs = [[1], [2]]'
    assert sweep(tmp_path, spec) == [2, 2, 0, 0]
    assert {path.read_text() for path in tmp_path.glob("out/points/*/console")} == {
        "11 entries\n",
        "12 entries\n",
    }
    assert sweep(tmp_path, spec) == [2, 0, 2, 0]
    twzsim("run", "journal", *QUICK, "--nvm", tmp_path / "start.img")
    assert sweep(tmp_path, spec) == [2, 2, 0, 0]


def test_failed_and_timed_out_points_do_not_stop_the_rest(tmp_path):
    program(tmp_path, "volatile long n = atol(argv[1]); while (n >= 2) n++; return n;")
    spec = (
        'workload = "program.c"\nengine = "quick"\ntimeout = "1s"\n[grid]\nargs = [[1], [2], [0]]'
    )
    assert sweep(tmp_path, spec, status=1) == [3, 3, 0, 2]
    failed, slow, good = table(tmp_path / "out")
    assert "status 1" in failed["error"]
    assert "run.timeout" in slow["error"]
    assert (slow["cycles"], good["status"]) == ("", "ok")
    assert sweep(tmp_path, spec, status=1) == [3, 2, 1, 2]


@both_engines
@pytest.mark.parametrize("kill", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_sweep_resumes(engine, kill, tmp_path):
    count = 30 if engine == QUICK else 5
    values = list(range(1, count + 1))
    spec = f'workload = "chase"\nargs = [3, 512]\n[grid]\n"fot.hit_cycles" = {values}'
    (tmp_path / "spec.toml").write_text(spec)
    out = tmp_path / "out"
    child = start("sweep", tmp_path / "spec.toml", *engine, "--out", out, "--jobs", 2)
    try:
        wait_until(
            lambda: list(out.glob("points/*/result.json")) and processes_naming(out / "points"),
            "a point",
        )
    finally:
        child.send_signal(kill)
        child.communicate()
    assert child.returncode != 0
    wait_until(lambda: not processes_naming(out), "the simulators to end", 10)
    finished = {path: path.stat().st_mtime_ns for path in out.glob("points/*/result.json")}
    assert 0 < len(finished) < count
    assert sweep(tmp_path, spec, *engine) == [count, count - len(finished), len(finished), 0]
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    assert len([line for line in table(out) if line["row"]]) == count


@needs_gem5
def test_a_grid_over_engines(tmp_path):
    assert sweep(tmp_path, 'workload = "hello"\n[grid]\nengine = ["quick", "gem5"]') == [2, 2, 0, 0]
    assert [line["engine"] for line in table(tmp_path / "out")] == ["quick", "gem5"]


def test_files_as_people_save_them_name_the_same_points(tmp_path):
    head = CHASE.replace("{n}", "2")
    assert sweep(
        tmp_path, head + '[set]\n"cpu.clock" = "2.3GHz"\n[grid]\n"nvm.read_latency" = ["300ns"]'
    ) == [1, 1, 0, 0]
    first = table(tmp_path / "out")
    other = head + '[set]\ncpu.clock = "2.3ghz"\n[grid.nvm]\nread_latency = ["300 ns"]'
    assert sweep(tmp_path, other.replace("\n", "\r\n").encode("utf-8-sig")) == [1, 0, 1, 0]
    assert table(tmp_path / "out") == first


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ('[grid]\n"fot.entrys" = [8]', "did you mean 'fot.entries'"),
        ('[grid]\n"nvm.read_latency" = ["150ns", 300]', "nvm.read_latency: 300 has no unit"),
        ('[grid]\n"nvm.read_latency" = ["300ns", "0.3us"]', "same value twice"),
        ('[grid]\n"fot.entries" = 8', "needs a list"),
        (
            '[grid]\n"fot.entries" = [8, 9]\n"fot.ways" = [2]',
            r"at fot.entries=9, fot.ways=2: .*multiple",
        ),
        ('[set]\nfot.entries = 8\n[grid]\n"fot.entries" = [8]', "both set and swept"),
        ('[grid]\nengine = ["quick"]', "both set and swept"),
        ('[grid]\n"arg.m" = [1]', "no argument contains {m}"),
        ('table = "calls"', "exactly one"),
        ("timout = 5", "did you mean 'timeout'"),
        ('[slurm]\npartition = "a\\n#SBATCH --x"', "slurm.partition"),
        ("[slurm]\ntime = 30", "has no unit"),
        ('[slurm]\narr = "0-9"', "slurm.arr cannot be given"),
        ('[slurm]\nqos = ["a"]', "slurm.qos takes one line"),
        ('[slurm]\nmemory = "1GiB"\nmem-per-cpu = "1G"', "only one of memory"),
        (
            "[grid]\n"
            + "".join(f'"l{n}.mshrs" = {list(range(2, 200))}\n' for n in ("1d", "1i", 2, 3)),
            "limit is 10,000",
        ),
    ],
)
def test_a_bad_sweep_is_refused_before_any_point(rest, cause, tmp_path):
    error = sweep(tmp_path, CHASE + rest, status=2)
    assert re.search(f"spec.toml: .*{cause}", error)
    assert not (tmp_path / "out").exists()


def test_another_commands_folder_is_refused(tmp_path):
    twzsim("run", "hello", *QUICK, "--out", tmp_path)
    assert "twzsim run" in refusal(
        "sweep", CONFIGS / "sweeps/fot-size.toml", *QUICK, "--out", tmp_path
    )
    assert (tmp_path / "result.json").exists()


def test_a_full_disk_keeps_finished_points(tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=800k", "none", out]
    if os.geteuid() != 0 or subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("filling a disk needs the right to mount a small tmpfs")
    try:
        spec = CHASE + f'[grid]\n"arg.n" = {list(range(2, 22))}'
        assert re.search("disk with .* is full|No space left", sweep(tmp_path, spec, status=3))
        kept = len(list(out.glob("points/*/result.json")))
        assert 0 < kept < 20
        shutil.copytree(out, tmp_path / "moved")
    finally:
        subprocess.run(["umount", out], check=True)
    (tmp_path / "moved").replace(out)
    assert sweep(tmp_path, spec) == [20, 20 - kept, kept, 0]
