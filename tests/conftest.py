"""Fixtures that several test files use."""

import shutil

import pytest

from support import ENVIRONMENT
from twzsim.base.paths import build_folder
from twzsim.build import products


@pytest.fixture
def own_cache(tmp_path):
    """An environment and its build folder, which has the quick engine and may be pruned."""
    frozen, shared = products.quick(), build_folder()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TWZSIM_CACHE", str(tmp_path / "cache"))
        folder = build_folder()
    shutil.copytree(frozen, folder / "frozen" / frozen.name)
    shutil.copy(shared / "quick.stamp", folder)
    (shared / "runtimes").mkdir(exist_ok=True)
    (folder / "runtimes").symlink_to(shared / "runtimes")
    return ENVIRONMENT | {"TWZSIM_CACHE": str(tmp_path / "cache")}, folder
