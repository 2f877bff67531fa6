"""A gem5 later than the tested ones. The one at hand plays that part."""

import shutil
from dataclasses import replace

import pytest

from support import needs_gem5
from twzsim import api
from twzsim.build import gem5, products, toolchain
from twzsim.errors import HostError, InputError
from twzsim.run import engines


@pytest.fixture
def later(monkeypatch):
    monkeypatch.setattr(gem5, "TESTED", ((22, 1), (23, 0)))
    choice = engines.choose("gem5")
    for verdict in products.plugin_folder(choice.gem5).glob("passed-*"):
        verdict.unlink()
    return choice


@needs_gem5
def test_its_results_are_marked(later):
    frame = api.run("hello", options=api.Options(engine="gem5", cpu="atomic"))
    assert any(f"untested with gem5 {later.gem5.version}" in note for note in frame.attrs["notes"])
    assert engines.prepare(later).provenance()["gem5_untested"] is True


@needs_gem5
def test_it_is_refused_if_an_instruction_is_wrong(later, monkeypatch, tmp_path):
    wrong = shutil.copytree(products.plugin(later.gem5), tmp_path / "wrong")
    guest = (wrong / "self_check.elf").read_bytes()
    mul, imul = bytes.fromhex("48f7e19c"), bytes.fromhex("48f7e99c")  # each before a pushfq
    assert mul in guest
    (wrong / "self_check.elf").write_bytes(guest.replace(mul, imul))
    monkeypatch.setattr(products, "plugin", lambda _: wrong)
    with pytest.raises(
        InputError, match=r"works with gem5 22.1 and 23.0; .* gets `mul %rcx` wrong"
    ):
        engines.prepare(later)


@needs_gem5
def test_it_is_refused_if_the_plug_in_does_not_build(later, monkeypatch):
    def fail(_):
        raise HostError("no member named fetchChunk")

    monkeypatch.setattr(products, "plugin", fail)
    with pytest.raises(InputError, match=r"works with gem5 22.1 and 23.0; .* fetchChunk"):
        engines.prepare(later)


@pytest.mark.parametrize(
    ("version", "tested"), [("24.0.0.1", True), ("25.1.0.2", True), ("26.0.0.0", False)]
)
def test_which_versions_are_tested(version, tested, tmp_path):
    found = gem5.Gem5(tmp_path, tmp_path, "", "", "", "")
    assert replace(found, version=version).tested == tested


def test_the_standard_is_the_one_that_gem5_builds_with(tmp_path):
    (tmp_path / "SConstruct").write_text("env.Append(CXXFLAGS=['-std=c++20'])\n")
    assert toolchain.gem5_flags(tmp_path)[-1] == "-std=c++20"
