"""Installed outside the checkout, twzsim builds into the user's cache."""

import json
import os
import shutil
import subprocess
import sys

from twzsim.base.paths import ROOT


def pip(*words):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *words, "--no-deps"], check=True)


def files(folder):
    return {path for path in folder.rglob("*") if "__pycache__" not in path.parts}


def test_reproduce_from_a_wheel_and_from_git(tmp_path):
    pip("wheel", "--wheel-dir", tmp_path, ROOT)
    packages = list(tmp_path.glob("*.whl"))
    assert len(packages) == 1
    if (ROOT / ".git").exists():  # an unpacked archive has no URL to install from
        packages.append(f"git+{ROOT.as_uri()}")
    # Both go to one place in turn, so that the second compiles only what differs.
    site = tmp_path / "site"
    environment = os.environ | {
        "PYTHONPATH": str(site),
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
        "TWZSIM_CACHE": "",
    }
    words = ["reproduce", "calls", "--engine", "quick", "--json"]
    for package in packages:
        pip("install", "--target", site, package)
        installed = files(site)
        done = subprocess.run(
            [sys.executable, site / "bin/twzsim", *words],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        assert any(row["row"] == "jmpp_pret" for row in json.loads(done.stdout)["rows"])
        assert list((tmp_path / "cache/twzsim").rglob("kernel.elf"))
        assert files(site) == installed
        shutil.rmtree(site)
