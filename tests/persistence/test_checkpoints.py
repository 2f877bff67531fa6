"""Whole-system checkpoints: restoring, external synchrony, and what a pause costs."""

import pytest

from support import (
    QUICK,
    both_engines,
    guest_program,
    needs_gem5,
    program,
    refusal,
    rows,
    settings,
    text,
    twzsim,
)
from twzsim.store import checkpoint, medium, nvm_image

# Pages warm and cool within a short run. A small L3 is quicker to set up.
OFTEN = {"checkpoint__interval": "100us", "checkpoint__cold_after": 2, "l3__size": 0}
SELDOM = settings(checkpoint__interval="1s")
STORE = ["--", 100, 3, 64]


def crash(name, cuts, *words, status=0, **values):
    chosen = settings(**(OFTEN | values))
    return twzsim("crash", name, "--cuts", cuts, "--jobs", 1, *chosen, *words, status=status)


def chunks(image):
    with medium.opened(image, "it") as opened:
        return len(list(opened.members(checkpoint.chunk_list(opened))))


@pytest.mark.parametrize("domain", ["adr", "eadr"])
def test_every_kind_of_kernel_state_comes_back(domain):
    more = ["--recovery-cuts", 2, "--check-store"]
    document = crash(guest_program("restored"), 5, *more, cpu__cores=2, nvm__domain=domain)
    assert document["outcomes"] == {document["console"]: 5}
    assert document["console"].count("ok ") == 11
    assert document["recovery_cuts"] > 0
    assert bool(document["cuts_that_lost_stores"]) == (domain == "adr")
    counters = document["counters"]
    assert all(counters[f"checkpoint.{name}"] for name in ("postponed", "warmed", "cooled"))


@pytest.mark.parametrize("copy", ["cow", "hybrid"])
def test_an_unmodified_program_ends_with_the_same_output(copy):
    document = crash("hashstore", 5, *STORE, cpu__cores=2, checkpoint__copy=copy)
    assert document["outcomes"] == {twzsim("run", "hashstore", *QUICK, *STORE)["console"]: 5}
    assert bool(document["counters"]["checkpoint.hot_copies"]) == (copy == "hybrid")


def test_repeated_cuts_leak_nothing_and_the_image_restores(tmp_path):
    image = tmp_path / "image"
    run = ["run", "hashstore", *QUICK, "--nvm", image, *settings(**OFTEN)]
    work = ["--", 60000, 2, 64]
    held, said = [], ""
    for _ in range(5):
        document = twzsim(*run, "--cut-at", "1230us", *work)
        assert document["exit_code"] is None
        held.append(chunks(image))
        said += document["console"]
    assert held[-1] == held[1] > 0
    assert twzsim("image", "check", image)["checkpoint"] > 20
    assert "another program" in refusal(*run, "--", 1)
    assert "keeps its checkpoint" in str(twzsim("run", "hello", *QUICK, "--nvm", image)["notes"])
    last = twzsim(*run, *work)
    assert said + last["console"] == twzsim("run", "hashstore", *QUICK, *work)["console"]
    assert rows(last)["restore", "hybrid"] > 0
    assert chunks(image) == 0


def test_a_checkpoint_can_be_forgotten(tmp_path):
    image = tmp_path / "image"
    twzsim("run", guest_program("outgrow.c"), *QUICK, "--nvm", image, "--cut-at", "300us", *SELDOM)
    assert twzsim("image", "forget", image)["forgotten"] > 0
    assert "no checkpoint" in refusal("image", "forget", image)
    assert chunks(image) > 0
    twzsim("run", "hello", *QUICK, "--nvm", image)
    assert chunks(image) == 0


@both_engines
def test_the_last_checkpoint_outlives_one_that_finds_no_room(engine, tmp_path):
    run = ["run", guest_program("outgrow.c"), "--nvm", tmp_path / "image", *SELDOM]
    first = twzsim(*run, *QUICK, "--set", "nvm.size=4MiB", "--cut-at", "20ms")
    assert first["counters"]["checkpoint.failed"] == 3
    assert twzsim(*run, *engine)["console"] == "back at step 3 with 3\n"


def test_files_that_do_not_roll_back(tmp_path):
    run = ["run", guest_program("restored_files.c"), *QUICK, "--nvm", tmp_path / "image", *SELDOM]
    assert twzsim(*run, "--cut-at", "20ms")["console"] == ""
    stale = -116
    assert twzsim(*run)["console"].split() == [
        *("kept", "3", "gone", str(stale), "gone", str(stale)),
        *("pfs", str(stale), "pfs", "3", "tmp", "1"),
    ]


def test_a_client_holds_no_reply_for_a_lost_write():
    assert crash("server", 8, "--recovery-cuts", 1, "--", 6, 8)["violations"] == []
    off = crash("server", 8, "--", 60, 8, status=1, checkpoint__external_synchrony="off")
    assert any("was confirmed, but" in each["failure"] for each in off["violations"])


@both_engines
def test_a_reply_waits_about_one_interval(engine):
    def latency(synchrony):
        chosen = settings(checkpoint__interval="200us", checkpoint__external_synchrony=synchrony)
        return rows(twzsim("run", "server", *engine, *chosen, "--", 5, 1))["latency", "median"]

    assert latency("off") < 20
    assert 180 < latency("on") < 260


def test_a_posix_program_reaches_the_client_and_fills_the_console_ring(tmp_path):
    source = program(
        tmp_path,
        """char data[2048];
        int client = open("/dev/client", O_RDWR);
        for (long size; (size = read(client, data, sizeof data)) > 0;)
            write(client, data, size), write(1, data, size);""",
        "#include <fcntl.h>\n#include <unistd.h>",
    )
    client = tmp_path / "client.py"
    client.write_text(
        "class Client:\n"
        "    def __init__(self, arguments): self.sent, self.heard = [], []\n"
        "    def exchange(self, now, replies):\n"
        "        self.heard += replies\n"
        "        if self.sent: return []\n"
        "        self.sent = [b'%2000d' % n for n in range(60)]\n"
        "        return [*self.sent, b'']\n"
        "    def finish(self): assert self.heard == self.sent\n"
    )
    small = settings(checkpoint__interval="1ms", nvm__size="8MiB")
    said = twzsim("run", source, *QUICK, "--client", client, *small)["console"]
    assert said.split() == [str(n) for n in range(60)]
    client.write_text("class Client: pass\n")
    assert "the client failed: TypeError" in refusal("run", source, *QUICK, "--client", client)


def test_output_of_a_failed_run_is_not_held_back(tmp_path):
    source = program(tmp_path, 'twz_printf("last words"); __builtin_trap();')
    assert twzsim("run", source, *QUICK, *SELDOM, status=1)["console"] == "last words"


def test_the_pause_follows_what_changed_and_not_the_memory_in_use(tmp_path):
    source = program(
        tmp_path,
        """volatile char *pages = twz_obj_new(TWZ_RW | TWZ_VOLATILE);
        for (int n = 0; n < 8 * argv[1][0]; n++)
            pages[n * 4096] = 1;
        for (int round = 0; round < 6; round++) {
            if (round == 3)
                twz_region_begin("work");
            for (int n = 0; n < argv[2][0]; n++)
                pages[n * 4096]++;
            twz_checkpoint_wait(TWZ_CHECKPOINT_NOW);
        }
        twz_region_end("work");""",
    )

    def pause(memory, written):
        run = twzsim("run", source, *QUICK, *SELDOM, "--", chr(memory), chr(written))
        return rows(run)["pause", "hybrid"]

    small = pause(8, 8)
    assert pause(127, 8) < 1.2 * small
    assert pause(8, 64) > 4 * small


@needs_gem5
def test_gem5_cuts_and_restores(tmp_path):
    run = ["run", guest_program("restored"), "--nvm", tmp_path / "image", "--engine", "gem5"]
    run += settings(**OFTEN, cpu__cores=2)
    first = twzsim(*run, "--cpu", "o3", "--cut-at", "500us")
    assert first["counters"]["checkpoint.hot_copies"] > 0
    last = twzsim(*run, "--cpu", "atomic")
    assert (first["console"] + last["console"]).count("ok ") == 11
    assert "went on from checkpoint" in str(last["notes"])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (settings(checkpoint__interval="1us"), "at least 20us"),
        (settings(checkpoint__interval="1ms", nvm__size=0), "needs a machine with NVM"),
        (settings(checkpoint__interval="1ms", guest__heap="nvm"), "would not roll back"),
        (settings(checkpoint__interval="1ms", pfs__entry="syscall"), "pfs.entry = jmpp"),
        (["--cut-at", "5"], "has no unit"),
        (["--client", "absent.py"], "cannot read the client"),
        ([*settings(checkpoint__interval="1ms"), "--os", "linux"], "Linux has no"),
    ],
)
def test_bad_input(words, cause):
    assert cause in refusal("run", "hashstore", *QUICK, *words)


def test_nothing_is_said_of_checkpoints_when_they_are_off():
    assert "checkpoint" not in text("run", "hello", *QUICK)


def test_a_cut_while_the_kernel_reports_its_restore(tmp_path):
    """A search for the earliest cut that leaves anything in the log"""
    image, run = tmp_path / "image", ["run", "hashstore", *QUICK, *settings(**OFTEN)]
    work = ["--", 60000, 1, 64]
    twzsim(*run, "--nvm", image, "--cut-at", "1230us", *work)
    silent, spoken = 0, 2000_000
    while spoken - silent > 20:
        time, copy = (silent + spoken) // 2, tmp_path / "copy"
        nvm_image.copy(image, copy)
        twzsim(*run, "--nvm", copy, "--cut-at", f"{time}ns", "--out", tmp_path / "out", *work)
        log = tmp_path / "out/kernel.log"
        silent, spoken = (silent, time) if log.exists() else (time, spoken)
        assert not log.exists() or log.read_text().endswith("\n")
    assert silent > 0 and spoken < 2000_000
