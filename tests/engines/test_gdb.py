"""--gdb, with a real gdb in batch mode."""

import json
import re
import shlex
import shutil
import signal
import socket
import subprocess
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import (
    QUICK,
    both_engines,
    every_cpu,
    guest_program,
    needs_gem5,
    refusal,
    settings,
    start,
    twzsim,
)

needs_gdb = pytest.mark.skipif(shutil.which("gdb") is None, reason="no gdb on PATH")
DEBUGGEE = guest_program("debuggee")


class Run:
    def __init__(self, child):
        self.child = child
        for line in child.stderr:
            if line.startswith("  gdb "):
                self.command = shlex.split(line)
                return
        pytest.fail(child.stdout.read())

    @property
    def port(self):
        return int(Path(self.command[-1]).read_text().rsplit(":", 1)[1])

    def start_gdb(self, *commands):
        words = [word for command in commands for word in ("-ex", command)]
        return subprocess.Popen(
            [*self.command, "-nx", "-batch", *words],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def gdb(self, *commands):
        return self.start_gdb(*commands).communicate(timeout=300)[0]

    def result(self, status=0):
        out, errors = self.child.communicate(timeout=300)
        assert self.child.returncode == status, out + errors
        return json.loads(out)


@contextmanager
def debugged(*words, program=DEBUGGEE):
    child = start("run", "--json", "--gdb", program, *words)
    try:
        yield Run(child)
    finally:
        child.kill()
        child.communicate()


def in_order(text, *patterns):
    rest = text
    for pattern in patterns:
        found = re.search(pattern, rest)
        assert found, f"no {pattern} in its place in:\n{text}"
        rest = rest[found.end() :]


@needs_gdb
@every_cpu
def test_a_session_from_boot_to_exit(engine, tmp_path):
    out = tmp_path / "a b's <&> $#}*"
    with debugged(*engine, "--out", out, *settings(guest__timer="20us")) as run:
        text = run.gdb(
            "tbreak cpu_init", "tbreak *scale", "tbreak triple",
            "continue", "print $cs", "continue",
            "print $xmm0.v2_double[0]", "set $xmm0.v2_double[0] = 2.5", "next", "next", "next",
            "print progress", "backtrace", "finish", "set var offset = 2000", "print scale(3, 3.0)",
            "break *each_turn", "ignore $bpnum 17", "continue", "print $ecx", "delete $bpnum",
            "tbreak *first_touch", "continue", "print $eflags", "print *(char *)$rax", "stepi",
            "print $pc", "print $eflags", "print/d *(char *)$rax", "set $eflags &= ~1",
            "continue", "print $depth", "set $rdi = 7", "continue",
        )  # fmt: skip
        in_order(
            text,
            r"breakpoint 1, cpu_init .* at .*cpu\.c", r"= 8\n",
            r"started\n", r"breakpoint 2, scale .* at .*main\.c", r"= 1\.5\n",
            r"return product;", r"= 4\n",
            r"#0  scale \(count=4, factor=2\.5\)", r"#1 .* outer \(count=4\)", r"#2 .* main ",
            r"Value returned is \$\d = 10\n", r"= 9\n", r"= 3\n",
            r"\[ CF PF ZF IF \]", r"Cannot access memory",
            r"<main\+\d+>|after_touch", r"\[ CF PF ZF IF \]", r"= 7\n",
            r"breakpoint 3, triple \(value=5\) at .*helper\.c", r"= 1\n", r"exited normally",
        )  # fmt: skip
        document = run.result()
    assert document["console"] == "started\n2010 7 21\n"
    assert document["provenance"]["debugged"]
    assert any("do not publish" in note for note in document["notes"])


@needs_gdb
@both_engines
def test_ctrl_c_and_detach(engine):
    with debugged(*engine, *settings(run__fast_forward="on"), "--", "spin") as run:
        gdb = run.start_gdb(
            "tbreak *spinning", "continue", "continue",
            "info threads", "set var released = 1", "break scale", "detach",
        )  # fmt: skip
        assert any("breakpoint 1," in line for line in gdb.stdout)
        time.sleep(1)  # gdb ignores a Ctrl-C that comes between two commands
        gdb.send_signal(signal.SIGINT)
        in_order(gdb.communicate(timeout=120)[0], "signal SIGINT", "core 0", "detached")
        assert run.result()["console"] == "started\n1006 8 15\n"


@needs_gdb
@every_cpu
def test_cores_are_threads_and_none_misses_a_breakpoint(engine):
    machine = settings(cpu__cores=2, run__fast_forward="on", run__quantum=10)
    with debugged(*engine, *machine, "--", "threads") as run:
        text = run.gdb(
            'dprintf scale,"thread %d has %d\\n", $_thread, count', "break scale if count == 4",
            'dprintf *racing,"races with %d\\n", $ecx',
            "continue", "info threads", "thread apply all print $cs & 3", "delete", "continue",
        )  # fmt: skip
        assert run.result()["console"] == "started\n1006 8 15\n"
    hits = Counter(re.findall(r"thread (\d) has ([12])", text))
    assert list(hits.values()) == [5, 5], text
    assert list(Counter(re.findall(r"races with (\d+)", text)).values()) == [2] * 20
    assert {thread for thread, _ in hits} == {"1", "2"}
    in_order(text, "core 0", "core 1", "exited normally")
    assert sorted(re.findall(r"^\$\d = (\d)$", text, re.MULTILINE)) == ["0", "3"]


@needs_gdb
@both_engines
def test_time_with_gdb_is_not_the_runs(engine):
    seconds = 2 if engine == QUICK else 15
    machine = settings(run__timeout=f"{seconds}s", run__fast_forward="on")
    with debugged(*engine, *machine, "--", "spin") as run:
        text = run.gdb(
            f"shell sleep {seconds}", "break *spinning", "ignore 1 3", "continue", "delete",
            "tbreak scale if progress > 0", "set var released = 1", "continue",
            "set var offset = 3", "continue",
        )  # fmt: skip
        in_order(text, "breakpoint 2, scale", "exited with code 03")
        assert run.result(status=1)["exit_code"] == 3


@needs_gdb
@both_engines
def test_kill_and_a_failed_run(engine):
    with debugged(*engine, *settings(run__fast_forward="on")) as run:
        assert "killed" in run.gdb("break scale", "continue", "kill")
        assert "gdb ended the run in scale" in run.result(status=1)["error"]
    with debugged(*engine, *settings(run__fast_forward="on"), "--", "crash") as run:
        text = run.gdb("continue", "backtrace", "continue")
        in_order(
            text,
            "The run has failed",
            "SIGABRT",
            "host_fault",
            r"main .*main\.c",
            "terminated with signal",
        )
        assert "invalid opcode" in run.result(status=1)["error"]


@needs_gdb
@pytest.mark.parametrize(
    "engine",
    [QUICK, pytest.param(["--engine", "gem5", "--cpu", "atomic"], marks=needs_gem5)],
    ids=["quick", "gem5"],
)
def test_a_backtrace_leads_from_the_kernel_through_twix_to_the_program(engine, tmp_path):
    source = tmp_path / "greet.c"
    source.write_text('#include <stdio.h>\nint main(void) {\n printf("hi");\n return !!fflush(0);}')
    with debugged(*engine, program=source) as run:
        text = run.gdb(
            "break greet.c:3", "continue", "next", "break host_console", "continue",
            "backtrace", "delete", "continue",
        )  # fmt: skip
        in_order(
            text,
            r'3\s+printf\("hi"\);', r"4\s+return !!fflush", r"#0 .*host_console",
            r"#\d+ .* at \S*twix/",
            r"#\d+ .*fflush", r"#\d+ .* main .*greet\.c:4", "hi", "exited normally",
        )  # fmt: skip
        assert run.result()["console"] == "hi"


@needs_gdb
def test_stopping_changes_no_cycle_on_the_quick_engine():
    plain = twzsim("run", DEBUGGEE, *QUICK)
    with debugged(*QUICK) as run:
        assert "exited normally" in run.gdb("break scale", "continue", "stepi 30", "continue")
        watched = run.result()
    assert (watched["cycles"], watched["counters"]) == (plain["cycles"], plain["counters"])
    assert "debugged" not in plain["provenance"]


def test_it_listens_on_loopback_and_survives_a_bad_client():
    def ask(packet, checksum=None):
        client.sendall(b"$%s#%02x" % (packet, sum(packet) % 256 if checksum is None else checksum))
        if replies.read(1) == b"-":
            return None
        reply = b"".join(iter(lambda: replies.read(1), b"#"))
        replies.read(2)
        return reply[1:]

    with debugged(*QUICK) as run:
        sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        listening = [each[1] for each in sockets if each[3] == "0A"]
        assert [each for each in listening if each.endswith(f":{run.port:04X}")] == [
            f"0100007F:{run.port:04X}"
        ]
        with socket.create_connection(("127.0.0.1", run.port), timeout=60) as client:
            with client.makefile("rb") as replies:
                assert ask(b"g", checksum=0) is ask(b"m" * 100_000) is None
                assert ask(b"") == ask(b"nonsense") == b""
                assert len(ask(b"m200000,ffffffffffffffff")) == 0x4000
                bad = b"m m0 m800000000000,1 M0,2:00 M0,1:zz P99=00 P0=00 Hg9 Z0, vCont vCont;s:9"
                assert all(ask(packet).startswith(b"E") for packet in bad.split())
                assert ask(b"qXfer:threads:read::ffff,1").startswith(b"E")
            client.sendall(b"$m0")
        assert run.result()["console"] == "started\n1006 8 15\n"


def test_only_a_single_run_can_be_debugged():
    assert "only with run and shell" in refusal("reproduce", "--gdb")
