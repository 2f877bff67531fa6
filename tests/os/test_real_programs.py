"""Other people's programs, as the host or Debian has them."""

import os
import shutil
import subprocess
from hashlib import sha256
from pathlib import Path

import pytest

from support import (
    ATOMIC,
    QUICK,
    guest_program,
    needs_gem5,
    program,
    refusal,
    require_package,
    rows,
    settings,
    takes_minutes,
    text,
    twzsim,
)
from twzsim import api

quick_and_atomic = pytest.mark.parametrize(
    "engine", [pytest.param(QUICK, id="quick"), pytest.param(ATOMIC, id="gem5", marks=needs_gem5)]
)
slow_on_gem5 = pytest.mark.parametrize(
    "engine",
    [
        pytest.param(QUICK, id="quick"),
        pytest.param(ATOMIC, id="gem5", marks=[needs_gem5, takes_minutes]),
    ],
)


def installed(name):
    return shutil.which(name) or pytest.skip(f"no {name}")


def brought(*paths):
    return [word for path in paths for word in ("--file", path)]


def gcc(folder, *words):
    subprocess.run([installed("gcc"), *words], cwd=folder, check=True)


@quick_and_atomic
def test_a_dynamic_program_takes_the_hosts_libraries(engine, tmp_path):
    (tmp_path / "answer.c").write_text("int answer(void) { return 42; }")
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #include <stdlib.h>
        int answer(void);
        int main(void) { printf("%d %s", answer(), getenv("WORDS")); }""")
    gcc(tmp_path, "-shared", "-fPIC", "answer.c", "-o", "libanswer.so")
    gcc(tmp_path, "main.c", "-L.", "-lanswer", "-Wl,-rpath,$ORIGIN", "-o", "main")
    document = twzsim("run", tmp_path / "main", *engine, "--env", "WORDS=a b=c")
    assert document["console"] == "42 a b=c"
    library = tmp_path / "libanswer.so"
    files = document["provenance"]["runs"][0]["host_files"]
    assert files[str(library)]["sha256"] == sha256(library.read_bytes()).hexdigest()
    assert any(name.endswith("/libc.so.6") for name in files)
    library.unlink()
    assert "libanswer.so" in refusal("run", tmp_path / "main", *engine)


def test_files_and_variables_reach_a_sweep(tmp_path):
    (tmp_path / "in put").mkdir()
    (tmp_path / "in put/number").write_text("7")
    body = """
        int number;
        TWZ_CHECK(fscanf(fopen("in put/number", "r"), "%d", &number) == 1);
        twz_row("given", "sum", "", number + atoi(getenv("MORE")), "", 1);"""
    source = program(tmp_path, body, "#include <stdio.h>\n#include <stdlib.h>\n")
    spec = tmp_path / "sweep.toml"
    spec.write_text(
        f'workload = "{source.name}"\nfiles = ["in put"]\nenv = {{ MORE = 30 }}\n'
        '[grid]\n"cpu.cores" = [1]\n'
    )
    frame = api.sweep(spec, 1, options=api.Options(engine="quick", out=tmp_path / "out"))
    assert list(frame[frame["row"] == "sum"]["value"]) == [37]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--file", "/no/such/file"], "/no/such/file: No such file"),
        (["--file", f"{__file__}:/nvm/x"], "image import"),
        (["--file", f"{__file__}:"], "PATH:GUEST_PATH"),
        (["--file", "/dev/null"], "neither a regular file"),
        (["--env", "=x"], "environment variable's name"),
        (["--env", "NO_SUCH_VARIABLE"], "NAME=VALUE"),
    ],
)
def test_a_bad_file_or_variable_is_refused(words, complaint):
    assert complaint in refusal("run", "hello", *QUICK, *words)


@quick_and_atomic
def test_make_builds_only_what_is_out_of_date(engine, tmp_path):
    (tmp_path / "Makefile").write_text(
        "all: a.out b.out\n\tcat $^ > $@; cat $@\n%.out: %.in\n\tcat $< $< > $@\n"
    )
    for age, name in enumerate(["b.out", "b.in", "a.in", "a.out"]):
        (tmp_path / name).write_text(f"{name}\n")
        os.utime(tmp_path / name, (2e9 + age, 2e9 + age))  # long after the guest's clock
    files = brought(tmp_path, f"{installed('sh')}:/bin/sh", f"{installed('cat')}:/bin/cat")
    console = twzsim("run", installed("make"), *engine, *files, "--", "-C", tmp_path)["console"]
    assert console == subprocess.check_output(["make", "-C", tmp_path], env={}, text=True)
    assert "a.out\nb.in\nb.in\n" in console


def test_bash_runs_a_script(tmp_path):
    script = """
        declare -A squares; for n in {1..4}; do squares[$n]=$((n * n)); done
        while read -r line; do echo "${line^^} ${squares[3]}"; done < <(printf 'a\\nb\\n')
        coproc { read -r word; echo "got $word"; }
        exec 7<&${COPROC[0]}; echo it >&${COPROC[1]}; read -r -u 7 x
        trap 'echo "$x" trapped' USR1; kill -USR1 $$; (exit 3) & wait $!; echo $? $(ulimit -c)
        read -r first <<< "here string"; echo $first"""
    script = "ulimit -c 0" + script
    expected = subprocess.check_output([installed("bash"), "-c", script], env={}, text=True)
    assert twzsim("run", installed("bash"), *QUICK, "--", "-c", script)["console"] == expected


def test_ps_and_free_see_the_guest():
    files = brought(installed("ps"), installed("free"))
    script = "ps -e -o pid,ppid,user,stat,comm --no-headers; free -m; true"
    # With short turns the shell has reached its wait before ps looks.
    machine = settings(dram__size="512MiB", guest__timer="100us")
    console = twzsim("run", installed("sh"), *QUICK, *machine, *files, "--", "-c", script)[
        "console"
    ]
    lines = [line.split() for line in console.splitlines()]
    assert lines[:2] == [["2", "1", "root", "S", "sh"], ["3", "2", "root", "R", "ps"]]
    assert lines[3][0] == "Mem:" and 450 < int(lines[3][1]) <= 512


@takes_minutes
def test_gcc_compiles_a_program_that_then_runs(tmp_path):
    def named(what):
        return Path(subprocess.check_output([installed("gcc"), what], text=True).strip())

    source = tmp_path / "sum.c"
    source.write_text('int printf(const char *, ...); int main(void) { printf("%d", 6 * 7); }')
    own = named("-print-libgcc-file-name").parent
    system = named("-print-file-name=libc.so").resolve().parent
    ours = ["cc1", "collect2", "liblto_plugin.so", "lto-wrapper", "libgcc.a", "libgcc_s.so"]
    files = [*(own / name for name in ours), *own.glob("crt*S.o"), *system.glob("*crt[1in].o")]
    files += [system / "libc.so", system / "libc_nonshared.a", *map(installed, ["gcc", "as", "ld"])]
    files += ["/usr/include/stdc-predef.h"]
    script = f"gcc -O2 {source} -o /tmp/sum && /tmp/sum"
    run = ["run", installed("sh"), *QUICK, *brought(source, *files), "--", "-c", script]
    assert twzsim(*run)["console"] == "42"


@slow_on_gem5
@pytest.mark.parametrize("folder", ["/nvm", pytest.param("/pfs", marks=takes_minutes)])
def test_stock_pmdk_finds_its_pool_after_a_reboot(engine, folder, tmp_path):
    library = Path("/usr/lib/x86_64-linux-gnu/libpmemobj.so.1")
    if not library.exists():
        pytest.skip("no libpmemobj1")
    gcc(tmp_path, guest_program("pool.c"), library, "-o", "pool")
    machine = settings(nvm__size="32GiB", pfs__size="12GiB")
    run = ["run", tmp_path / "pool", *engine, *machine, "--nvm", tmp_path / "image"]
    consoles = [twzsim(*run, "--", f"{folder}/pool")["console"] for _ in range(2)]
    assert consoles == ["visit 1\n", "visit 2\n"]


@slow_on_gem5
def test_memcached_keeps_what_its_clients_set(engine):
    require_package("memcached")
    document = twzsim("run", "memcached", *engine, *settings(cpu__cores=2), "--", 20, 2, 2, 10)
    assert document["console"] == "80 requests on 20 keys\n"
    assert 1 < rows(document)["get_p50", ""] <= rows(document)["get_p95", ""]


@slow_on_gem5
def test_git_restores_a_tree(engine):
    require_package("git")
    document = twzsim("run", "fs-git", *engine, *settings(run__fast_forward="on"))
    assert [row["row"] for row in document["rows"]] == ["git_add", "git_commit", "git_reset"]


@takes_minutes
def test_rocksdb_keeps_its_log_in_nvm():
    require_package("rocksdb")
    document = twzsim("run", "rocksdb", *QUICK, "--", 200, 1, "/nvm")
    puts = int(document["console"].split()[3])
    assert document["regions"][0]["counters"]["nvm.writes"] >= puts > 0


@takes_minutes
@quick_and_atomic
def test_openmp_uses_every_core(engine, tmp_path):
    require_package("openmp")
    (tmp_path / "sum.c").write_text("""
        #include <omp.h>
        #include <stdio.h>
        int main(void) {
            long sum = 0, seen = 0, late = 0;
            #pragma omp parallel for reduction(+: sum) reduction(|: seen)
            for (int n = 0; n < 1000; n++) sum += n, seen |= 1 << omp_get_thread_num();
            #pragma omp parallel
            #pragma omp single
            for (int n = 0; n < 5; n++) {
                #pragma omp task depend(inout: late)
                late = 2 * late + n;
            }
            printf("%ld %ld %ld", sum, seen, late);
        }""")
    text("cc", "-O2", "-fopenmp", "-c", "sum.c", cwd=tmp_path)
    text("cc", "-fopenmp", "sum.o", "-o", "sum", cwd=tmp_path)
    run = ["run", tmp_path / "sum", *engine, *settings(cpu__cores=3)]
    assert twzsim(*run)["console"] == "499500 7 26"
    assert twzsim(*run, "--env", "OMP_NUM_THREADS=2")["console"] == "499500 3 26"
