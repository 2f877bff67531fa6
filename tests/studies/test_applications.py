"""The programs with no persistence code. Each checks its own answers, and fails the run if not."""

import pytest

from support import QUICK, regions, require_package, settings, takes_minutes, twzsim
from twzsim.build import packages
from twzsim.build.package_files import UnavailableError


def run(program, *arguments, cores=1, status=0):
    machine = settings(cpu__cores=cores, guest__timer="50us")
    return twzsim("run", program, *QUICK, *machine, "--", *arguments, status=status)


@pytest.mark.parametrize(
    ("program", "work", "size"), [("hashstore", 300, 64), ("wordcount", 2, 4), ("kmeans", 3, 200)]
)
def test_the_output_does_not_depend_on_the_interleaving(program, work, size):
    alone, together = (run(program, work, 3, size, cores=cores) for cores in (1, 3))
    assert alone["console"] == together["console"] != ""
    assert regions(together)["work"]["cycles"] < regions(alone)["work"]["cycles"]


def test_a_bad_argument_is_named():
    assert (
        "argument 2, the threads, must be from 1 to 64"
        in run("kmeans", 1, "x", status=1)["console"]
    )


@takes_minutes
def test_redis_keeps_its_log_in_nvm():
    require_package("redis")
    plain, logged = run("redis", 20, 2, 10, cores=2), run("redis", 20, 2, 10, 100, "/nvm", cores=2)
    assert plain["console"] == logged["console"] == "80 requests on 20 keys\n"
    assert regions(plain)["set"]["counters"]["nvm.writes"] == 0
    assert regions(logged)["set"]["counters"]["nvm.writes"] >= 40 * 100 / 64


def test_another_release_of_a_source_package_is_left_out(tmp_path, monkeypatch):
    client = tmp_path / "apt-get"
    client.write_text("#!/bin/sh\necho other > redis.orig.tar.gz\n")
    client.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("TWZSIM_CACHE", str(tmp_path / "cache"))
    with pytest.raises(UnavailableError, match="does not have the SHA-256"):
        packages.use(["redis"])
