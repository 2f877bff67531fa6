"""Which program a name means, and whether it gets the C library."""

import pytest

from support import QUICK, program, refusal, regions, twzsim
from twzsim.base.paths import WORKLOADS
from twzsim.build import compiler, products, runtimes
from twzsim.errors import InputError
from twzsim.guest import compiling, lookup


def own_hello(folder):
    (folder / "hello").mkdir()
    program(folder / "hello", 'twz_printf("mine"); return 0;')
    (folder / "hello/workload.toml").write_text('sources = ["program.c"]')


def test_a_workloads_name_that_is_also_a_folder_must_be_spelt_out(tmp_path):
    own_hello(tmp_path)
    (tmp_path / "spec.toml").write_text('workload = "hello"')
    for words in (["run", "hello"], ["crash", "hello", "--cuts", 1], ["sweep", "spec.toml"]):
        error = refusal(*words, *QUICK, cwd=tmp_path)
        assert "say workload:hello for the workload, or ./hello for yours" in error
    assert twzsim("run", "./hello", *QUICK, cwd=tmp_path)["console"] == "mine"
    assert lookup.find("workload:hello", tmp_path).folder == WORKLOADS / "examples/hello"


def test_what_is_no_rival_to_a_workload(tmp_path):
    (tmp_path / "server").touch()
    with pytest.raises(InputError, match=f"and the file {tmp_path}/server"):
        lookup.find("server", tmp_path)
    (tmp_path / "hello").mkdir()
    (tmp_path / "hello/twzsim-folder.json").write_text('{"format": 1, "kind": "run"}')
    for folder in (tmp_path, WORKLOADS / "examples"):
        assert lookup.find("hello", folder).folder == WORKLOADS / "examples/hello"


def compiled(folder, text):
    (folder / "a.c").write_text(text)
    return compiling.compile_program(
        lookup.find("a.c", folder), products.quick(), "software", "dram"
    )


@pytest.mark.parametrize(
    ("text", "needs_libc"),
    [
        ("#include <stdint.h>\n#include <twz/twz.h>\nint main(int n) { return !twz_now(); }", 0),
        ("#if 0\n#include <stdio.h>\n#endif\nint main(void) { return 0; }", 0),
        ("#include <stdio.h>\n#ifndef EOF\n#error\n#endif\nint main(void) { return 0; }", 1),
        ('int puts(const char *); int main(void) { return puts("a"); }', 1),
        ("_Thread_local volatile int n; int main(void) { return n; }", 1),
        ("volatile __int128 a = 9, b = 3; int main(void) { return a / b; }", 1),
        ("long atol(const char *text) { return *text; } int main(void) { return 0; }", 1),
    ],
    ids=["libtwz", "unused", "header", "declared", "thread-local", "division", "replaced"],
)
def test_the_rule_for_the_c_library(text, needs_libc, tmp_path):
    assert (compiled(tmp_path, text).twix is not None) == needs_libc


@pytest.mark.parametrize(
    ("text", "needs_libcxx"),
    [
        (
            "template <class T> T id(T n) { return n; } int main(int n, char **) { return id(n); }",
            0,
        ),
        ("int *volatile kept; int main() { kept = new int; }", 1),
        ("int main() { throw 1; }", 1),
    ],
    ids=["template", "new", "throw"],
)
@pytest.mark.parametrize("inputs", [["a.cc"], ["-s", "a.o"]], ids=["source", "stripped"])
def test_the_rule_for_libcxx(text, needs_libcxx, inputs, tmp_path, monkeypatch):
    asked = []
    empty = runtimes.musl() / "libm.a"  # the real one takes minutes to build
    monkeypatch.setattr(runtimes, "libcxx", lambda: asked.append(1) or empty)
    (tmp_path / "a.cc").write_text(text)
    compiler.run(["-c", "a.cc"], products.quick, tmp_path)
    done = compiler.run(inputs, products.quick, tmp_path)
    assert (len(asked), done.returncode) == (needs_libcxx, needs_libcxx)


def test_main_needs_no_return_without_the_c_library(tmp_path):
    assert twzsim("run", program(tmp_path, 'twz_printf("ab");'), *QUICK)["exit_code"] == 0


def test_an_error_is_not_compiled_again_another_way(tmp_path):
    with pytest.raises(InputError, match="only without the C library"):
        compiled(tmp_path, "#if !__STDC_HOSTED__\n#error only without the C library\n#endif")


def test_cxx_marks_regions_and_uses_transactions(tmp_path):
    (tmp_path / "a.cc").write_text("""
        #include <cstring>
        #include <twz/bench.h>
        #include <twz/twz.h>
        struct Account { twz_tx tx; long balance; };
        int main() {
            auto *account = static_cast<Account *>(twz_obj_new(TWZ_RW | TWZ_PERSISTENT));
            TWZ_MEASURE("pay", 3, , TXSTART(&account->tx) {
                TXRECORD(&account->balance);
                account->balance += 10;
            } TXEND);
            twz_row("bank", "balance", "", account->balance, "coins", 1);
        }""")
    document = twzsim("run", tmp_path / "a.cc", *QUICK)
    assert {name: each["passes"] for name, each in regions(document).items()}["pay"] == 3
    assert document["rows"][0]["value"] == 70  # four passes warm up
