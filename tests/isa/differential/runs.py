"""Runs forms on the host and on an engine, going on after a form that stops the engine."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from twzsim.base.paths import ROOT

from . import program
from .comparison import compare
from .records import Records

_HOST_FEATURES = {"sse4_2", "popcnt", "cx16", "lahf_lm", "bmi1", "bmi2", "abm", "movbe"}
_FORMS_A_PROGRAM = 12_000
_FORMS_A_WRITE = 64  # on gem5, where a write costs as much as several forms
_MOST_STOPS = 25


@dataclass
class Result:
    forms: int = 0
    cases: int = 0
    instructions: int = 0
    not_run: int = 0
    differences: list[str] = field(default_factory=list)


def host_lacks():
    """Why this host cannot be the reference, or nothing."""
    missing = sorted(_HOST_FEATURES - set(Path("/proc/cpuinfo").read_text().split()))
    missing += [] if shutil.which("gcc") else ["gcc"]
    return f"the host lacks {', '.join(missing)}" if missing else ""


def on_host(executable, first=0, batch=_FORMS_A_WRITE):
    command = [executable, str(first), str(batch)]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


def _on_engine(executable, options, first, batch):
    """The records that came out, and the run's JSON."""
    with tempfile.TemporaryDirectory(dir=executable.parent) as out:
        command = [sys.executable, "-P", "-m", "twzsim", "run", executable, "--json", *options]
        done = subprocess.run(
            [*command, "--out", out, "--", str(first), str(batch)],
            env={**os.environ, "PYTHONPATH": str(ROOT / "scripts")},
            capture_output=True,
            text=True,
            check=False,
        )
        console = Path(out, "console")
        if done.returncode not in (0, 1, 3) or not done.stdout:
            raise RuntimeError(f"twzsim could not run the forms: {done.stdout}{done.stderr}")
        return console.read_bytes() if console.exists() else b"", json.loads(done.stdout)


def _split(data, all_records):
    """The whole forms' shares of the output."""
    shares, start = [], 0
    for records in all_records:
        end = start + records.size * records.count
        if end > len(data):
            break
        shares.append(data[start:end])
        start = end
    return shares


def _check_program(all_records, options, racing, result, report):
    inputs = [records.inputs() for records in all_records]
    with tempfile.TemporaryDirectory(prefix="twzsim-forms-") as folder:
        executable = program.build(all_records, inputs, racing, Path(folder))
        expected = _split(on_host(executable), all_records)
        first, stops = 0, 0
        batch = 1 if "quick" in options else _FORMS_A_WRITE
        while first < len(all_records) and stops < _MOST_STOPS:
            data, document = _on_engine(executable, options, first, batch)
            result.instructions += document.get("instructions", 0)
            for got in _split(data, all_records[first:]):
                result.forms += 1
                result.cases += all_records[first].count
                report(compare(all_records[first], inputs[first], expected[first], got))
                first += 1
            error = document.get("error", "the program ended early")
            if first == len(all_records):
                report(document.get("error"))
            elif batch == 1:
                row = all_records[first].form.row
                report(f"{all_records[first].form.name}\n    stopped the run: {error}")
                result.forms += 1
                first, stops = first + 1, stops + 1
                # The row's other forms would each cost a boot, to say the same.
                while (
                    first < len(all_records)
                    and all_records[first].form.row.template == row.template
                ):
                    first += 1
                    result.not_run += 1
            else:  # even if it does not happen again
                report(f"one of the next {batch} forms stopped the run: {error}")
            batch = 1
        result.not_run += len(all_records) - first


def check(forms, options, racing, seed, values, show=lambda _: None):
    """`options` are those of `twzsim run`. `show` gets each difference as it is found."""
    result = Result()

    def report(text):
        if text:
            result.differences.append(text)
            show(text)

    options = [*options, *(["--set", "cpu.cores=2"] if racing else [])]
    for start in range(0, len(forms), _FORMS_A_PROGRAM):
        some = [Records(form, seed, values) for form in forms[start : start + _FORMS_A_PROGRAM]]
        _check_program(some, options, racing, result, report)
    return result
