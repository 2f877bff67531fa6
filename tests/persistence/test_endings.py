"""What a program made durable stays in its image, however the run ends."""

import os
import signal
import subprocess

import pytest

from support import (
    ATOMIC,
    QUICK,
    needs_busybox,
    needs_gem5,
    processes_naming,
    program,
    settings,
    start,
    twzsim,
    wait_until,
)

both_cheaply = pytest.mark.parametrize(
    "engine", [pytest.param(QUICK, id="quick"), pytest.param(ATOMIC, id="gem5", marks=needs_gem5)]
)
ENDLESS = "for (volatile long i = 0;; i++)"
CUT = "keeps what was durable, as after a power cut"
WHOLE = "keeps all that the program wrote"


def counter(folder, ending):
    """With an argument it only shows the count."""
    body = f"""
        volatile long *count = twz_obj_open("count", TWZ_RW);
        if (argc > 1)
            return twz_printf("%ld", *count), 0;
        *count += 7;
        twz_persist(count, 8);
        twz_printf("saved");
        {ending};"""
    return ["run", program(folder, body), "--nvm", folder / "a.img"]


def count(run):
    return int(twzsim(*run, *QUICK, "--", "show")["console"])


@both_cheaply
@pytest.mark.parametrize(
    ("ending", "cause", "fate"),
    [
        ("*(volatile int *)16 = 1", "page fault", CUT),
        ("static volatile int never; while (!never)", "hangs", CUT),
        ("static uint32_t never; twz_wait(&never, 0, TWZ_FOREVER)", "deadlock", CUT),
        ('__asm__ volatile("vaddps %ymm0, %ymm1, %ymm2")', "does not implement", CUT),
        (ENDLESS, "run.timeout", CUT),
        ('twz_region_begin("a")', "never ends", WHOLE),
        ('twz_row("t", "r", "", __builtin_nan(""), "x", 1)', "nan", WHOLE),
    ],
)
def test_a_failure_keeps_what_was_durable(engine, ending, cause, fate, tmp_path):
    run = counter(tmp_path, ending)
    timeout = "3s" if ending == ENDLESS else "600s"
    limits = settings(run__hang_time="200us", guest__timer="100us", run__timeout=timeout)
    error = twzsim(*run, *engine, *limits, status=1)["error"]
    assert cause in error
    assert f"a.img {fate}" in error
    assert count(run) == 7


@needs_gem5
@pytest.mark.parametrize(("domain", "kept"), [("adr", 7), ("eadr", 8)])
def test_a_fault_on_gem5_keeps_what_the_domain_holds(domain, kept, tmp_path):
    run = counter(tmp_path, "++*count; __builtin_trap()")
    twzsim(*run, "--engine", "gem5", "--cpu", "o3", *settings(nvm__domain=domain), status=1)
    assert count(run) == kept


@both_cheaply
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_to_the_whole_group_keeps_it_even_when_repeated(engine, sent, tmp_path):
    run = counter(tmp_path, ENDLESS)
    child = start(
        *run,
        *engine,
        *("--out", tmp_path / "out"),
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    wait_until((tmp_path / "out/console").exists, "the store")
    os.killpg(child.pid, sent)
    wait_until(lambda: child.poll() or (tmp_path / "out/stop").exists(), "the request to stop")
    if child.poll() is None:
        os.killpg(child.pid, sent)
    assert f"interrupted\n{tmp_path}/a.img {CUT}" in child.communicate()[1]
    assert count(run) == 7


def test_ctrl_c_ends_a_wait_for_gdb(tmp_path):
    run = counter(tmp_path, ENDLESS)
    child = start(*run, *QUICK, "--gdb", "--out", tmp_path / "out")
    wait_until((tmp_path / "out/gdb.port").exists, "the port")
    child.send_signal(signal.SIGINT)
    assert CUT in child.communicate()[1]
    assert child.returncode == 130


def test_a_killed_engine_leaves_the_old_image_and_says_so(tmp_path):
    out = ["--out", tmp_path / "out"]
    twzsim(*counter(tmp_path, "return 0"), *QUICK, *out)
    (tmp_path / "out/console").unlink()
    run = counter(tmp_path, ENDLESS)
    child = start(*run, *QUICK, *out)
    wait_until((tmp_path / "out/console").exists, "the store")
    (engine,) = processes_naming(tmp_path / "out/settings")
    os.kill(engine, signal.SIGKILL)
    assert "a.img is unchanged" in child.communicate()[1]
    assert (child.returncode, count(run)) == (3, 7)


def test_a_client_that_fails_keeps_it(tmp_path):
    run = counter(tmp_path, 'twz_client_send("x", 1)')
    (tmp_path / "client.py").write_text(
        "class Client:\n"
        "    def __init__(self, arguments): pass\n"
        "    def exchange(self, now, replies): assert not replies\n"
    )
    assert CUT in twzsim(*run, *QUICK, "--client", tmp_path / "client.py", status=1)["error"]
    assert count(run) == 7


@needs_busybox
def test_a_shell_whose_reader_goes_away_keeps_its_files(tmp_path):
    shell = ["shell", *QUICK, "--nvm", tmp_path / "a.img", "--", "-c"]
    child = start(*shell, "echo kept > /nvm/file; yes", stdin=subprocess.DEVNULL)
    assert child.stdout.readline() == "y\n"
    child.stdout.close()
    child.wait()
    assert twzsim(*shell, "cat /nvm/file")["console"] == "kept\n"
