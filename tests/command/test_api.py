"""The Python API takes what a Python programmer would pass, and gives numbers."""

import numpy as np
import pytest

from support import program
from twzsim import api
from twzsim.errors import InputError


def test_paths_may_be_strings_and_names_may_be_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "slow.toml").write_text('"cpu.clock" = "1GHz"')
    options = api.Options(engine="quick", machine=tmp_path / "slow.toml", nvm="a.img", out="out")
    frame = api.run("hello", options=options)
    assert (tmp_path / "a.img").exists()
    assert api.load("out")["cycles"].tolist() == frame["cycles"].tolist()
    assert [path.name for path in api.report("out", "md")] == ["report.md"]
    for name in ("kernel", "rootfs", "client"):
        with pytest.raises(InputError, match="absent"):
            api.run("hello", options=api.Options(engine="quick", **{name: "absent"}))
    with pytest.raises(InputError, match="not a string"):
        api.run("hello", "word")


def test_a_dict_is_a_sweep_and_its_quantities_are_numbers(tmp_path):
    source = program(tmp_path, 'twz_printf("%s %s,", argv[1], argv[2]);')
    grid = {
        "cpu.clock": ("900MHz", "2GHz"),
        "l2.size": ["512KiB"],
        "nvm.wear_stall": ["2us"],
        "cpu.cores": range(1, 2),
        "arg.share": np.array([0.5]),
        "arg.name": ["007"],
    }
    sweep = {"workload": source, "args": ["{share}", "{name}"], "engine": "quick", "grid": grid}
    frame = api.sweep(sweep, options=api.Options(out=str(tmp_path / "out")))
    assert frame.attrs["console"] == "0.5 007," * 2
    assert frame[list(grid)].to_numpy().tolist() == [
        [hertz, 512 << 10, 2_000_000, 1, 0.5, "007"] for hertz in (900_000_000, 2_000_000_000)
    ]
    assert frame.attrs["units"] == {"cpu.clock": "Hz", "l2.size": "B", "nvm.wear_stall": "ps"}
    assert frame["published"].dtype == float
    with pytest.raises(InputError, match="did you mean 'grid'"):
        api.sweep({"workload": "hello", "gird": {}})
