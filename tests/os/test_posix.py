"""POSIX programs under twix print what they print on the host."""

import os
import resource
import shlex
import shutil
import subprocess

import pytest

from support import (
    ATOMIC,
    COMMAND,
    ENVIRONMENT,
    O3,
    QUICK,
    both_engines,
    guest_program,
    needs_busybox,
    needs_gem5,
    program,
    regions,
    rows,
    settings,
    start,
    takes_minutes,
    text,
    twzsim,
)
from twzsim import api

PARTS = ["files", "floats", "memory", "processes", "signals", "sockets", "threads"]
IN_A_FOLDER = ["mappings", "file_calls", "datagrams", "mutexes", "limits"]
IN_A_FOLDER += ["users"] if os.geteuid() == 0 else []  # which the host needs, to change users
CALLS = [*IN_A_FOLDER, "timers", "sharing", "proc"]
HEADERS = "".join(
    f"#include <{name}.h>\n"
    for name in ("errno", "fcntl", "stdio", "stdlib", "sys/mman", "sys/syscall", "unistd")
)


def make(folder, *variables):
    if shutil.which("make") is None:
        pytest.skip("no make")
    source = guest_program("posix")
    command = ["make", "-f", source / "Makefile", f"VPATH={source}", *variables]
    subprocess.run(command, cwd=folder, env=ENVIRONMENT, check=True)
    return folder / "posix"


@pytest.fixture(scope="module")
def with_glibc(tmp_path_factory):
    return make(tmp_path_factory.mktemp("glibc"), "CC=gcc", "LDFLAGS=-static")


@pytest.fixture(scope="module")
def with_musl(tmp_path_factory):
    return make(tmp_path_factory.mktemp("musl"), f"CC={shlex.join(COMMAND)} cc")


def on_host(*command, folder):
    return subprocess.run(
        command,
        cwd=folder,
        env={},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        timeout=120,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)),
    ).stdout


def gem5_case(*values, id):
    return pytest.param(*values, id=id, marks=needs_gem5)


@pytest.mark.parametrize(
    ("library", "options", "folder", "parts"),
    [
        pytest.param(
            "musl", QUICK, "/tmp", [*CALLS, *PARTS, "random_files", "vectors"], id="quick"
        ),
        pytest.param(
            "musl", QUICK, "/nvm", [*IN_A_FOLDER, "files", "memory", "random_files"], id="quick-nvm"
        ),
        pytest.param(
            "glibc",
            QUICK,
            "/pfs",
            [*IN_A_FOLDER, "files", "memory", "random_files"],
            id="quick-pfs",
        ),
        *(
            pytest.param(
                library,
                QUICK + settings(cpu__cores=4),
                "/tmp",
                [*CALLS, *PARTS, "signal_storm"],
                id=f"quick-4-cores-{library}",
            )
            for library in ("musl", "glibc")
        ),
        gem5_case(
            "musl",
            ATOMIC + settings(cpu__cores=2),
            "/nvm",
            [*PARTS, "vectors"],
            id="atomic-2-cores",
        ),
        pytest.param(
            "musl", ATOMIC, "/pfs", CALLS, id="atomic-calls", marks=[needs_gem5, takes_minutes]
        ),
        gem5_case("musl", O3, "/tmp", ["files", "floats", "threads"], id="o3"),
        gem5_case("glibc", ATOMIC, "/tmp", ["floats", "signals", "threads"], id="atomic-glibc"),
    ],
)
def test_c_program_prints_what_it_does_on_linux(
    library, options, folder, parts, with_glibc, request, tmp_path
):
    expected = on_host(with_glibc, ".", *parts, folder=tmp_path)
    assert expected.endswith(f"{parts[-1]} done\n")
    built = request.getfixturevalue(f"with_{library}")
    console = twzsim("run", built, *options, "--", folder, *parts)["console"]
    assert console.splitlines() == expected.splitlines()


def test_musl_makes_no_system_call_of_linux(with_musl):
    code = subprocess.check_output(["objdump", "-d", with_musl], text=True)
    assert "call   *%rcx" in code
    assert "\tsyscall" not in code


@needs_busybox
@pytest.mark.parametrize("engine", [pytest.param(QUICK, id="quick"), gem5_case(ATOMIC, id="gem5")])
def test_busybox_prints_what_it_does_on_linux(engine, tmp_path):
    busybox, script = shutil.which("busybox"), (guest_program("busybox.sh")).read_text()
    expected = on_host(busybox, "sh", "-c", script, folder=tmp_path)
    assert expected.endswith("6 lines\n")
    assert twzsim("run", busybox, *engine, "--", "sh", "-c", script)["console"] == expected


@needs_busybox
@pytest.mark.parametrize("engine", [pytest.param(QUICK, id="quick"), gem5_case(ATOMIC, id="gem5")])
def test_shell_answers_before_its_input_ends(engine):
    with start("shell", *engine, stdin=subprocess.PIPE) as child:
        try:
            child.stdin.write("echo $((6 * 7))\n")
            child.stdin.flush()
            assert child.stdout.readline() == "42\n"
            out, errors = child.communicate("echo $HOME\nfalse\n")
        finally:
            child.terminate()
    assert (out, child.returncode) == ("/root\n", 1)
    assert "exited with status 1" in errors


@needs_busybox
def test_shell_on_a_terminal_outlives_a_ctrl_d():
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"cat >note\ntyped\n\x04rev note\n\x04")
    out = text("shell", *QUICK, stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert "/ # depyt\n/ # " in out


@both_engines
def test_syscalls_table(engine):
    document = twzsim("reproduce", "syscalls", *engine)
    measured = rows(document)
    assert set(measured) == {(name, "twz") for name in ("getpid", "read", "open", "mmap")}
    assert 0 < measured["getpid", "twz"] < measured["read", "twz"] < measured["open", "twz"]
    published = [row for row in document["rows"] if row["published"]]
    assert len(published) == 2
    assert all(row["value"] <= 2 * row["published"] for row in published)


def test_what_twix_lacks_is_named_once(tmp_path):
    body = """
        for (int n = 0; n < 2; n++)
            TWZ_CHECK(syscall(SYS_swapoff, 0) == -1 && errno == ENOSYS && syscall(999) == -1);
        TWZ_CHECK(syscall(SYS_fallocate, 0, 8, 0, 1) == -1);
        if (argc > 1) abort();"""
    source = program(tmp_path, body, HEADERS)
    notes = twzsim("run", source, *QUICK)["notes"]
    assert "These system calls returned ENOSYS: swapoff, call 999." in notes
    assert any("fallocate that moves" in note for note in notes)
    failure = twzsim("run", source, *QUICK, "--", "abort", status=1)
    assert failure["exit_code"] == 134
    assert "swapoff" in failure["error"] and "Signal 6" in failure["error"]


def test_a_fault_names_its_line(tmp_path):
    source = program(tmp_path, 'puts("x"); *(volatile int *)5000 = 1;', HEADERS)
    error = twzsim("run", source, *QUICK, status=1)["error"]
    assert "writing 0x1388" in error and "in main+" in error and "(program.c:11)" in error


def test_heap_and_globals_move_to_nvm_in_a_sweep(tmp_path):
    before = f"""{HEADERS}
        static int global;
        static int in_nvm(void *address) {{
            struct twz_object_info info;
            twz_id id;
            TWZ_CHECK(twz_obj_id(address, &id) == 0 && twz_obj_info(id, &info) == 0);
            return !(info.flags & TWZ_VOLATILE);
        }}"""
    body = """
        int places = in_nvm(&global) * 100 + in_nvm(malloc(1 << 20)) * 10 + in_nvm(&argc);
        twz_row("heap", "places", "", places, "", 1);"""
    program(tmp_path, body, before)
    spec = tmp_path / "sweep.toml"
    spec.write_text('workload = "program.c"\n[grid]\n"guest.heap" = ["dram", "nvm"]\n')
    frame = api.sweep(spec, 1, options=api.Options(engine="quick", out=tmp_path / "out"))
    found = frame[frame["row"] == "places"]
    assert dict(zip(found["guest.heap"], found["value"], strict=True)) == {"dram": 0, "nvm": 110}


def test_nvm_files_last_and_are_the_objects_that_libtwz_names(tmp_path):
    body = """
        twz_id named, mapped;
        int file = open("/nvm/visits", O_RDWR | O_CREAT, 0644);
        TWZ_CHECK(ftruncate(file, lseek(file, 0, SEEK_END) + 4) == 0);
        int *visits = mmap(NULL, 4, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        TWZ_CHECK(twz_name_resolve("/visits", &named) == 0 && twz_obj_id(visits, &mapped) == 0);
        TWZ_CHECK(twz_id_equal(named, mapped));
        printf("%d %ld %d", ++*visits, lseek(file, 0, SEEK_END), mkdir("/tmp/gone", 0700));"""
    source = program(tmp_path, body, HEADERS + "#include <sys/stat.h>\n#include <twz/name.h>")
    run = ["run", source, *QUICK, "--nvm", tmp_path / "image"]
    assert [twzsim(*run)["console"] for _ in range(2)] == ["1 4 0", "2 8 0"]


def test_files_pass_through_an_image(tmp_path):
    image, given, taken = tmp_path / "image", tmp_path / "given", tmp_path / "taken"
    given.write_text("from the host")
    twzsim("image", "import", image, given, "/in/text")
    body = """
        char text[100];
        long size = read(open("/nvm/in/text", O_RDONLY), text, sizeof text);
        return dprintf(creat("/nvm/out", 0644), "%.*s and back", (int)size, text) < 0;"""
    twzsim("run", program(tmp_path, body, HEADERS), *QUICK, "--nvm", image)
    twzsim("image", "export", image, "/out", taken)
    assert taken.read_text() == "from the host and back"


def test_nvm_files_survive_power_cuts():
    crash = ["crash", guest_program("posix_log.c"), *QUICK]
    outcomes = twzsim(*crash, "--cuts", 60)["outcomes"]
    assert len(outcomes) >= 4
    assert twzsim(*crash, "--cuts", 30, "--", "without-msync", status=1)["violations"]


def test_nothing_leaks_and_full_memory_is_an_error():
    small = settings(dram__size="16MiB", nvm__size="4MiB")
    assert twzsim("run", guest_program("posix_limits.c"), *QUICK, *small)["exit_code"] == 0


def test_full_tables_leave_the_threads_stacks_alone():
    assert twzsim("run", guest_program("posix_crowd.c"), *QUICK)["exit_code"] == 0


def test_senseless_calls_never_break_twix():
    run = twzsim("run", guest_program("posix_fuzz.c"), *QUICK, "--", 1, 10000)
    assert int(run["console"]) > 300


def test_cxx_without_its_library(tmp_path):
    source = tmp_path / "sorted.cc"
    source.write_text("""
        #include <algorithm>
        #include <array>
        #include <cstdio>
        #include <twz/ptr.hh>
        int main() {
            std::array values{3, 1, 2};
            std::reverse(values.begin(), values.end());
            std::printf("%d", values[0]);
        }""")
    assert twzsim("run", source, *QUICK)["console"] == "2"


@pytest.mark.skipif(
    "TWZSIM_TEST_LIBCXX" not in os.environ,
    reason="building libc++ takes two CPU minutes: use ./run-tests --all",
)
@both_engines
def test_cxx_with_streams_threads_and_exceptions(engine, tmp_path):
    source = tmp_path / "thrown.cc"
    source.write_text("""
        #include <iostream>
        #include <map>
        #include <thread>
        int main() {
            std::map<std::string, double> values;
            std::thread([&] { values["a"] = 1.5; }).join();
            try { values.at("b"); } catch (const std::out_of_range &) { std::cout << values["a"]; }
        }""")
    assert twzsim("run", source, *engine)["console"] == "1.5"


def test_cc_fails_as_a_compiler_does(tmp_path):
    (tmp_path / "bad.c").write_text("int main(void) { return missing; }")
    child = start("cc", "-c", "bad.c", cwd=tmp_path)
    assert "undeclared identifier 'missing'" in child.communicate()[1]
    assert child.returncode == 1
    assert "clang version" in text("cc", "--version")


def test_a_file_of_several_objects_passes_through_images(tmp_path):
    first, second, given, taken = (tmp_path / name for name in ("1", "2", "given", "taken"))
    with given.open("wb") as file:
        file.seek(3 << 30)
        file.write(b"far")
    twzsim("image", "import", first, given, "/large")
    twzsim("image", "copy", first, second, "/large")
    body = """
        char text[4] = {0};
        int file = open("/nvm/large", O_RDWR);
        TWZ_CHECK(pread(file, text, 4, 3L << 30) == 3 && pwrite(file, text, 3, 5L << 30) == 3);"""
    twzsim("run", program(tmp_path, body, HEADERS), *QUICK, "--nvm", second)
    assert twzsim("image", "export", second, "/large", taken)["bytes"] == (5 << 30) + 3
    with taken.open("rb") as file:
        assert os.pread(file.fileno(), 4, (5 << 30) - 1) == b"\0far"
    twzsim(
        "run", program(tmp_path, 'return unlink("/nvm/large");', HEADERS), *QUICK, "--nvm", second
    )
    assert twzsim("image", "check", second)["object_count"] == 1  # the root directory


@pytest.mark.parametrize("folder", ["/tmp", "/nvm", "/pfs"])
def test_what_is_past_the_limits_is_refused_at_once(folder, tmp_path):
    body = """
        int file = open(argv[1], O_RDWR | O_CREAT, 0600);
        twz_region_begin("refused");
        TWZ_CHECK(ftruncate(file, 1L << 60) == -1 && errno == EFBIG);
        TWZ_CHECK(posix_fallocate(file, 0, 400L << 30) == ENOSPC && lseek(file, 0, SEEK_END) == 0);
        TWZ_CHECK(mmap(0, 1L << 47, PROT_READ, MAP_SHARED, file, 0) == MAP_FAILED);
        TWZ_CHECK(errno == ENOMEM);
        twz_region_end("refused");"""
    document = twzsim("run", program(tmp_path, body, HEADERS), *QUICK, "--", f"{folder}/file")
    assert regions(document)["refused"]["instructions"] < 100_000


def test_reserving_memory_costs_the_same_at_any_size(tmp_path):
    body = """
        const char *names[] = {"first", "small", "large"};
        const long sizes[] = {4096, 4096, 512 << 20};
        for (int n = 0; n < 3; n++) {
            twz_region_begin(names[n]);
            void *room = mmap(0, sizes[n], PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
            twz_region_end(names[n]);
            TWZ_CHECK(room != MAP_FAILED && munmap(room, sizes[n]) == 0);
        }"""
    found = regions(twzsim("run", program(tmp_path, body, HEADERS), *QUICK))
    assert found["large"]["instructions"] <= found["small"]["instructions"] + 20
