"""Sweeps and windows on a real one-node Slurm, which these tests start on loopback."""

import getpass
import ipaddress
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from support import ENVIRONMENT, O3, QUICK, needs_gem5, program, refusal, start, twzsim, wait_until
from twzsim.errors import HostError
from twzsim.sweep import cluster as commands

ARRAY_SIZE = 3
DAEMONS = ("munged", "slurmctld", "slurmd")
SEARCH = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def configuration(home):
    host, user = socket.gethostname().split(".")[0], getpass.getuser()
    address = socket.gethostbyname(host)
    return f"""
        ClusterName=test
        SlurmctldHost={host}({address})
        SlurmctldPort={free_port()}
        SlurmdPort={free_port()}
        CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
        SlurmUser={user}
        SlurmdUser={user}
        AuthInfo=socket={home}/munge.socket
        StateSaveLocation={home}/state
        SlurmdSpoolDir={home}/spool
        SlurmctldPidFile={home}/slurmctld.pid
        SlurmdPidFile={home}/slurmd.pid
        ProctrackType=proctrack/linuxproc
        TaskPlugin=task/none
        SelectType=select/cons_tres
        SlurmdParameters=config_overrides
        SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
        MaxArraySize={ARRAY_SIZE}
        MailProg=/bin/true
        NodeName={host} NodeAddr={address} CPUs=8 RealMemory=32000 Features=fast
        PartitionName=only Nodes={host} Default=YES State=UP
        PartitionName=hidden Nodes={host} Hidden=YES State=DOWN
    """


def said(environment, *command):
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=False
    ).stdout


@pytest.fixture(scope="module")
def cluster():
    programs = [shutil.which(name, path=SEARCH) for name in DAEMONS]
    if not all(programs) or not shutil.which("sbatch"):
        pytest.skip("no Slurm: install slurmctld, slurmd, slurm-client and munge")
    # Slurm can only be told to listen on the address of the host's name.
    if not ipaddress.ip_address(socket.gethostbyname(socket.gethostname())).is_loopback:
        pytest.skip("the host's name is not on loopback, so a test Slurm would not be either")
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (home / "slurm.conf").write_text(configuration(home))
        (home / "key").write_bytes(os.urandom(128))
        (home / "key").chmod(0o600)
        environment = ENVIRONMENT | {"SLURM_CONF": str(home / "slurm.conf")}
        files = {
            "socket": "munge.socket",
            "key-file": "key",
            "pid-file": "pid",
            "seed-file": "seed",
        }
        munge = [
            "--foreground",
            "--force",
            *(f"--{flag}={home / name}" for flag, name in files.items()),
        ]
        log = stack.enter_context((home / "log").open("w"))
        for executable, words in zip(programs, (munge, ["-D"], ["-D"]), strict=True):
            daemon = subprocess.Popen([executable, *words], env=environment, stdout=log, stderr=log)
            stack.callback(daemon.wait)
            stack.callback(daemon.terminate)
            wait_until((home / "munge.socket").exists, "munge", 30)
        wait_until(lambda: "idle" in said(environment, "sinfo"), "the node", 90)
        yield environment


def sweep_words(folder, values, slurm='partition = "only"\ntime = "5min"\nmemory = "1GiB"'):
    program(folder, "volatile long n = atol(argv[1]); while (n >= 9) n++; return n == 1;")
    spec = 'workload = "program.c"\nengine = "quick"\n'
    spec += f'args = ["{{n}}", "$(touch {folder}/ran)\\n#SBATCH -x"]'
    (folder / "spec.toml").write_text(f'{spec}\n[slurm]\n{slurm}\n[grid]\n"arg.n" = {values}')
    return ["sweep", folder / "spec.toml", "--executor", "slurm", "--out", folder / "my out"]


@pytest.fixture
def queue(cluster):
    """Gives a field of each job. No test inherits another's jobs."""

    def fields(form):
        return said(cluster, "squeue", "-ahr", "--sort=i", f"--format={form}").splitlines()

    yield fields
    said(cluster, "scancel", f"--user={getpass.getuser()}")
    wait_until(lambda: not fields("%i"), "the cancellation", 90)


def counts(document):
    return [document[key] for key in ("ran", "reused", "failed", "pending")]


def test_submit_detach_collect_and_cancel(cluster, tmp_path):
    def queue_is_empty():
        return not said(cluster, "squeue", "-h")

    assert counts(twzsim(*sweep_words(tmp_path, [0, 1, 2]), env=cluster, status=1)) == [3, 0, 1, 0]

    words = sweep_words(tmp_path, [0, 3, 4])
    said(cluster, "scontrol", "update", "PartitionName=only", "State=DOWN")
    for _ in range(2):
        assert counts(twzsim(*words, "--detach", env=cluster)) == [0, 1, 0, 2]
    assert len(said(cluster, "squeue", "-hr").splitlines()) == 2
    assert "Slurm jobs to collect" in refusal(*words, "--executor", "local", env=cluster)
    said(cluster, "scontrol", "update", "PartitionName=only", "State=UP")
    wait_until(queue_is_empty, "the jobs")
    assert counts(twzsim(*words, "--detach", env=cluster)) == [2, 1, 0, 0]
    assert counts(twzsim(*words, "--executor", "local", env=cluster)) == [0, 3, 0, 0]

    waiting = start(*sweep_words(tmp_path, [9]), env=cluster)
    try:
        wait_until(lambda: " R " in said(cluster, "squeue", "-h"), "the endless job")
    finally:
        waiting.send_signal(signal.SIGINT)
        waiting.communicate()
    wait_until(queue_is_empty, "the cancellation", 90)

    refused = twzsim(*sweep_words(tmp_path, [5], 'partition = "absent"'), env=cluster, status=3)
    assert "Slurm refused" in refused["error"]
    assert not (tmp_path / "ran").exists()


def stand_in(folder, environment, name, first):
    """The environment, in which the command runs the shell line `first` before the real one."""
    (folder / "bin").mkdir(exist_ok=True)
    (folder / "bin" / name).write_text(f'#!/bin/sh\n{first}\nexec {shutil.which(name)} "$@"\n')
    (folder / "bin" / name).chmod(0o755)
    return environment | {"PATH": f"{folder / 'bin'}:{environment['PATH']}"}


def test_waiting_jobs_stay_pending_whatever_hides_them(cluster, queue, tmp_path):
    words = [*sweep_words(tmp_path, [0, 2], 'partition = "hidden"'), "--detach"]
    hiding = cluster | {"SQUEUE_STATES": "R", "SQUEUE_PARTITION": "only", "SQUEUE_NAMES": "other"}
    # Slurm hides no partition from its administrator, so this does.
    line = 'case "$*" in *--all*) ;; *) set -- "$@" --partition=only ;; esac\n'
    line += f"mkdir {tmp_path}/once 2>/dev/null && echo Socket timed out >&2 && exit 1"
    environment = stand_in(tmp_path, hiding, "squeue", line)
    for _ in range(2):
        assert counts(twzsim(*words, env=environment)) == [0, 0, 0, 2]
    assert (tmp_path / "once").exists()
    assert queue("%P %T") == ["hidden PENDING"] * 2

    said(cluster, "scancel", queue("%i")[0])
    document = twzsim(*words, env=environment, status=1)
    assert counts(document) == [1, 0, 1, 1]
    assert "left no result" in document["failures"][0]["error"]


def test_a_controller_that_stays_silent_is_an_error_not_an_empty_queue(
    cluster, tmp_path, monkeypatch
):
    monkeypatch.setenv("PATH", stand_in(tmp_path, cluster, "squeue", "exit 1")["PATH"])
    monkeypatch.setattr(commands, "RETRY_SECONDS", (0, 0))
    with pytest.raises(HostError, match="the same command collects them"):
        commands.states()


@pytest.mark.parametrize("parallel", [2, 4])
def test_parallel_bounds_a_sweep_of_several_arrays(cluster, queue, tmp_path, parallel):
    table = f"parallel = {parallel}"
    assert (
        twzsim(*sweep_words(tmp_path, [*range(9, 16)], table), "--detach", env=cluster)["pending"]
        == 7
    )
    # A larger grid, while the first is still there
    twzsim(*sweep_words(tmp_path, [*range(9, 17)], table), "--detach", env=cluster)

    def settled():
        jobs = queue("%T %r")
        waiting = {"PENDING Dependency", "PENDING JobArrayTaskLimit"}
        return len(jobs) == 8 and all(job in waiting or "RUNNING" in job for job in jobs)

    wait_until(settled, "the scheduler")
    assert queue("%T").count("RUNNING") == parallel


def test_options_reach_sbatch_as_text_and_override_its_variables(cluster, queue, tmp_path):
    comment = f"a 'b' \\ #c $(touch {tmp_path}/ran)"
    table = f"""partition = "only"\ntime = "5min"\nmem_per_cpu = "100M"\nconstraint = "fast|fast"
        hold = true\nexclusive = false\ncomment = '''{comment}'''"""
    variables = cluster | {"SBATCH_PARTITION": "hidden", "SBATCH_WAIT": "1"}
    twzsim(*sweep_words(tmp_path, [0], table), "--detach", env=variables)
    assert queue("%P %l %m %f %r %k") == [f"only 5:00 100M fast|fast JobHeldUser {comment}"]
    assert not (tmp_path / "ran").exists()
    said(cluster, "scancel", *queue("%i"))
    (failure,) = twzsim(*sweep_words(tmp_path, [0], table), env=cluster, status=1)["failures"]
    assert "ended as CANCELLED" in failure["error"]
    error = twzsim(*sweep_words(tmp_path, [2], "qso = 1"), env=cluster, status=3)["error"]
    assert re.search("Slurm refused.*qso", error)


def test_pruning_spares_queued_jobs_until_they_are_collected(cluster, queue, own_cache, tmp_path):
    environment, folder = own_cache[0] | {"SLURM_CONF": cluster["SLURM_CONF"]}, own_cache[1]
    words = sweep_words(tmp_path, [0, 2, 3, 4], 'hold = true\nexport = "NONE"')
    twzsim(*words, "--detach", env=environment)
    stamp = (folder / "quick.stamp").rename(tmp_path / "stamp")  # as after a newer build
    assert twzsim("cache", "prune", env=environment)["freed"] == 0
    stamp.rename(folder / "quick.stamp")
    said(cluster, "scontrol", "release", ",".join(set(queue("%F"))))
    assert counts(twzsim(*words, env=environment)) == [4, 0, 0, 0]
    twzsim("cache", "prune", env=environment)
    assert not list(folder.glob("programs/*"))


@needs_gem5
def test_windows_of_a_sample_give_the_same_as_on_the_host(cluster, tmp_path):
    body = """
        twz_setup_done();
        twz_region_begin("work");
        for (int n = 0; n < 10000; n++) asm volatile("mfence");
        twz_region_end("work");
        return 0;"""
    words = ["run", program(tmp_path, body), *O3, "--sample", "--set", "run.fast_forward=on"]
    there = [*words, "--executor", "slurm", "--out", tmp_path / "my out"]
    before = said(cluster, "squeue", "-h", "--states=all")
    found = twzsim(*there, env=cluster)
    assert said(cluster, "squeue", "-h", "--states=all") != before
    assert found["regions"] == twzsim(*words)["regions"]
    assert found["provenance"]["runs"][0]["windows"] > 1
    assert not (tmp_path / "my out/sampling").exists()


def test_slurm_has_nothing_to_do_for_a_whole_run(cluster, tmp_path):
    words = ["run", "hello", *QUICK, "--executor", "slurm"]
    assert "windows of --sample" in refusal(*words, "--out", tmp_path / "out", env=cluster)
    assert "needs an --out" in refusal(*words, "--sample", env=cluster)
    assert "has none" in refusal(*words, "--sample", "--out", tmp_path / "out", env=cluster)
