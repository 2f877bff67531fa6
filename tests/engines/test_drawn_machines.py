"""On any machine that the parameters allow, `hello` gives its answer or is refused."""

import json
import os
import random
import subprocess
import sys
from contextlib import suppress

import pytest

from support import ENVIRONMENT, QUICK
from twzsim.errors import InputError
from twzsim.machine.parameters import Parameters, declared

MACHINES = int(os.environ.get("TWZSIM_TEST_MACHINES", "12"))
# Two end a run on purpose, and one needs a twz_setup_done, which `hello` lacks.
NOT_DRAWN = ("run.timeout", "run.hang_time", "run.fast_forward")
BASE_UNITS = {"time": "ps", "size": "B", "frequency": "Hz", "bandwidth": "B/s"}


def draw_value(parameter, rng):
    if parameter.choices:
        return rng.choice(parameter.choices)
    least, most = parameter.limits
    power = 1 << rng.randint(least.bit_length(), most.bit_length())
    return rng.choice([least, most, min(power, most), rng.randint(least, most)])


def draw_machine(seed):
    """Changes a quarter of the keys, and keeps each change that fits the others."""
    rng, words = random.Random(seed), []
    machine = Parameters({key: each.default for key, each in declared().items()})
    keys = [key for key in declared() if key not in NOT_DRAWN]
    for key in rng.sample(keys, len(keys) // 4):
        parameter = declared()[key]
        value = draw_value(parameter, rng)
        text = f"{value}{BASE_UNITS.get(parameter.kind, '')}"
        with suppress(InputError):
            machine = machine.changed({key: parameter.parse(text)})
            words += ["--set", f"{key}={text}"]
    return words


@pytest.mark.parametrize("seed", range(MACHINES))
def test_hello_is_right_or_refused(seed, tmp_path):
    machine = draw_machine(seed)
    assert len(machine) > 20
    command = [sys.executable, "-P", "-m", "twzsim", "run", "hello", "--json", *QUICK, *machine]
    done = subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, check=False)
    document = json.loads(done.stdout)
    assert done.returncode in (0, 2), (machine, document["error"])
    if done.returncode == 0:
        assert document["console"] == "1 + ... + 100 = 5050\n", machine
    else:
        assert any(key in document["error"] for key in declared()), document["error"]
