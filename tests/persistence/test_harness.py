"""Crash testing of programs that were not written for it."""

import shlex
import shutil
import subprocess

import pytest

from support import QUICK, both_engines, guest_program, program, refusal, settings, twzsim
from twzsim.base.paths import ROOT

HEAP = guest_program("surviving_heap.c")
OPEN = 'volatile long *data = twz_obj_open("x", TWZ_RW | TWZ_PERSISTENT);'
needs_gcc = pytest.mark.skipif(shutil.which("g++") is None, reason="no g++ on the host")


def compile_on_host(*words):
    subprocess.run(["g++", "-O1", "-g", f"-I{ROOT}/isa/include", *map(str, words)], check=True)


@both_engines
def test_the_heap_survives_a_reboot(engine, tmp_path):
    run = ["run", HEAP, *engine, "--nvm", tmp_path / "image"]
    assert [twzsim(*run)["console"] for _ in range(2)] == ["0\n", "4\n"]


def test_the_heap_survives_cuts_and_hides_no_bug():
    assert len(twzsim("crash", HEAP, "--cuts", 30, "--states", 4)["outcomes"]) == 5
    violation = twzsim("crash", HEAP, "--cuts", 30, "--", "planted", status=1)["violations"][0]
    assert "node->text" in violation["console"]


@needs_gcc
def test_the_heap_serves_c_on_linux(tmp_path):
    compile_on_host(f'-DTWZ_HEAP_FILE="{tmp_path}/heap"', "-xc", HEAP, "-o", tmp_path / "a")
    assert [subprocess.check_output(tmp_path / "a") for _ in range(2)] == [b"0\n", b"4\n"]


@needs_gcc
def test_the_heap_serves_new_and_threads_on_linux(tmp_path):
    (tmp_path / "a.cc").write_text("""
        #include <twz/malloc.h>
        #include <cstdio>
        #include <map>
        #include <string>
        #include <thread>
        using Maps = std::map<int, std::string>[2];
        int main() {
            if (!twz_root()) twz_set_root(new Maps);
            auto fill = [](int which) {
                auto &map = (*static_cast<Maps *>(twz_root()))[which];
                for (auto &[key, text] : map) if (text != std::string(key % 3000, 'x')) abort();
                for (int n = map.size(), end = n + 5000; n < end; n++) map[n].assign(n % 3000, 'x');
            };
            std::thread other(fill, 1);
            fill(0);
            other.join();
            printf("%zu", (*static_cast<Maps *>(twz_root()))[1].size());
        }""")
    heap = f'-DTWZ_HEAP_FILE="{tmp_path}/heap"'
    compile_on_host(heap, "-std=c++17", "-pthread", tmp_path / "a.cc", "-o", tmp_path / "a")
    assert [subprocess.check_output(tmp_path / "a") for _ in range(2)] == [b"5000", b"10000"]


@needs_gcc
def test_a_store_is_named_in_a_childs_library(tmp_path):
    (tmp_path / "lib.cc").write_text("namespace db { void put(long *at) {\n*at = 1; } }")
    (tmp_path / "child.cc").write_text("""#include <twz/malloc.h>
        namespace db { void put(long *); }
        int main(int argc, char **) {
            long *data = (long *)twz_root();
            if (argc > 1) return data && !*data;
            db::put(data = (long *)malloc(8));
            twz_set_root(data);
        }""")
    compile_on_host("-shared", "-fPIC", tmp_path / "lib.cc", "-o", tmp_path / "libdb.so")
    link = [f"-L{tmp_path}", "-ldb", f"-Wl,-rpath,{tmp_path}"]
    compile_on_host(tmp_path / "child.cc", *link, "-o", tmp_path / "child")
    body = """int status;
        if (fork() == 0) execv("/child", argv);
        return wait(&status) < 0 || status != 0;"""
    parent = program(tmp_path, body, "#include <unistd.h>\n#include <sys/wait.h>")
    words = ["crash", parent, "--file", f"{tmp_path}/child:/child", "--cuts", 10]
    (store,) = twzsim(*words, status=1)["violations"][0]["lost_stores"]
    assert store["source"].startswith("db::put(long*)+")
    assert "lib.cc:2" in store["source"]
    assert "child.cc:6" in store["callers"][0]


def test_another_program_verifies(tmp_path):
    (tmp_path / "checker").mkdir()
    checker = program(tmp_path / "checker", f"{OPEN} return argc == 1 && data[8] && !data[0];")
    source = program(tmp_path, f"{OPEN} data[0] = data[8] = 1; return 0;")
    first = twzsim("crash", source, "--verify-with", checker, status=1)["violations"][0]
    assert twzsim(*shlex.split(first["replay"])[1:], status=1)["violations"] == [first]


PHASES = f"""{OPEN}
    if (argc > 1) return twz_printf("%ld\\n", data[0]), 0;
    for (int n = 1; n <= 9; n++) {{
        if (n == 4) twz_region_begin("middle");
        data[0] = n;
        twz_persist(data, 8);
        if (n == 6) twz_region_end("middle");
    }}
    return 0;"""


@both_engines
def test_cuts_keep_to_a_region(engine, tmp_path):
    words = ["crash", program(tmp_path, PHASES), *engine, "--cuts", 40, "--region"]
    found = set(twzsim(*words, "middle")["outcomes"])
    assert {"4\n", "5\n"} < found <= {"3\n", "4\n", "5\n", "6\n"}
    assert "middle" in refusal(*words, "muddle")


def test_cuts_under_checkpoints_keep_to_a_region(tmp_path):
    helper = """static __attribute__((noinline)) void NAME(volatile long *words) {
        for (int n = 0; n < 30000; n++) words[n % 4096] += n; }"""
    body = """static long words[4096];
        outside(words);
        twz_region_begin("middle"); inside(words); twz_region_end("middle");
        outside(words);
        return 0;"""
    both = helper.replace("NAME", "inside") + helper.replace("NAME", "outside").replace("+=", "^=")
    words = ["crash", program(tmp_path, body, both), *QUICK, "--cuts", 12, "--region", "middle"]
    places = str(twzsim(*words, *settings(checkpoint__interval="50us"))["places"])
    assert "inside" in places
    assert "outside" not in places
