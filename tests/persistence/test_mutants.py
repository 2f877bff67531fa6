"""Power cuts must notice the loss of any flush or fence of the kernel's store or of /pfs."""

import os
from functools import cache

import mutants
import pytest

from support import guest_program, released
from twzsim.run.options import Options

ALL = mutants.find_all()
SAMPLE = ("apply.flush", "journal_commit.fence.1")
DEATHS = ("truncate", "fill_hole", "delete", "rename_over", "move_over")
WORKLOADS = {  # the program, its arguments and its cores
    "store": ("durable", ("60", "1"), 1),
    "outside": ("store_cuts.c", (), 2),
    "tour": ("pfs_cuts", (), 1),
    "elsewhere": ("pfs_cuts", (), 2),
    "upgrade": ("pfs_cuts", ("upgrade",), 1),
    **{name: ("pfs_cuts", ("deaths", name), 1) for name in DEATHS},
    "rescued": ("pfs_cuts", ("deaths", "fill_hole"), 2),
}
# In every workload, another fence of the same core comes before the next store.
COVERED = {
    "contents_trim.fence",
    "journal_recover.fence",
    "mark_and_sweep.fence",
    "record.fence",
    "repair_log.fence",
}
# These allow new states, and all that are tried pass, for these reasons.
NEEDLESS = {
    "finish_deletion.fence": "an invalid name means deleted, and its seat locks before reusing it",
    "format.fence.2": "the sweep that follows fences before anyone is let in",
    "free_blocks.fence": "only this seat reuses the blocks, and it locks first",
    "free_slot.fence.2": "the new name is persisted before the slot is filled",
    "show.fence": "a page is shown by a system call, and on several cores that takes a lock",
    "zero_slab.fence": "an object is persisted before anything leads to it",
}

long = pytest.mark.skipif(
    "TWZSIM_TEST_MUTANTS" not in os.environ, reason="takes minutes: use ./run-campaign mutants"
)


def prepared(name, folder):
    program, arguments, cores = WORKLOADS[name]
    options = Options(engine="quick", set={"nvm.size": "256MiB", "cpu.cores": cores})
    if name == "upgrade":
        options = Options(engine="quick", nvm=released("pfs-1", folder))
    return mutants.Workload(guest_program(program), arguments, options, folder)


@pytest.fixture(scope="module")
def workload(tmp_path_factory):
    return cache(lambda name: prepared(name, tmp_path_factory.mktemp(name)))


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name in SAMPLE else long) for name in ALL]
)
def test_a_mutant_is_caught_or_redundant(name, workload):
    verdicts = set()
    for each in map(workload, WORKLOADS):
        if ALL[name] in each.addresses:
            verdicts.add(each.judge(ALL[name]))
        if "caught" in verdicts:
            break
    verdict = next((each for each in ("caught", "passes", "covered") if each in verdicts), "unused")
    assert verdict == ("covered" if name in COVERED else "passes" if name in NEEDLESS else "caught")


@long
@pytest.mark.parametrize("name", WORKLOADS)
def test_the_workloads_pass_as_they_are(name, workload):
    assert workload(name).violations() == []


def test_the_redundant_ones_exist():
    assert COVERED | NEEDLESS.keys() < ALL.keys()
