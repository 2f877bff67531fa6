"""A guest that goes wrong gives its cause and its symbol, and never a figure."""

import pytest

from support import (
    O3,
    QUICK,
    both_engines,
    needs_gem5,
    program,
    refusal,
    regions,
    rows,
    settings,
    text,
    twzsim,
)

IMPATIENT = settings(run__hang_time="200us", guest__timer="100us")


def failure(folder, engine, statement, *options):
    before = f"__attribute__((noinline)) void culprit(void) {{ {statement}; }}"
    body = 'twz_row("t", "r", "v", 1, "ns", 1); twz_printf("so far\\n"); culprit(); return 0;'
    document = twzsim("run", program(folder, body, before), *engine, *options, status=1)
    assert "rows" not in document
    assert "cycles" not in document
    assert document["console"] == "so far\n"
    return document["error"]


@both_engines
@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("*(volatile int *)16 = 1", "page fault writing 0x10 (a null page)"),
        ("__asm__ volatile(TWZ_ASM_PRET)", "pret outside a protected call"),
        ('__asm__ volatile("1: call 1b")', "nothing is mapped there"),
        ("static volatile int never; while (!never)", "hangs"),
        ('__asm__ volatile("vaddps %ymm0, %ymm1, %ymm2")', "vaddps"),
        ('__asm__ volatile("xor %ecx, %ecx; div %ecx")', "divide error (division by zero"),
        ('__asm__ volatile("int3")', "breakpoint"),
        ('__asm__ volatile("movaps 1(%rsp), %xmm0")', "(a misaligned operand"),
        (
            "__builtin_ia32_ldmxcsr(0x1f00); volatile float zero = 0; zero /= zero",
            "SSE floating-point exception (invalid operation)",
        ),
        (
            '__asm__ volatile("push $0x37b; fldcw (%rsp); fldz; fld1; fdiv %st(1), %st; fwait")',
            "x87 floating-point exception (division by zero)",
        ),
    ],
)
def test_cause_and_symbol(engine, statement, cause, tmp_path):
    if "call" in statement:  # start near the end of the stack
        statement = '__asm__ volatile("sub $0x7f0000, %rsp"); ' + statement
    error = failure(tmp_path, engine, statement, *IMPATIENT)
    assert cause in error
    assert "culprit+" in error
    assert "program.c:2" in error


@needs_gem5
def test_harmless_and_wrong_path_instructions_do_not_fail(tmp_path):
    body = """
        static long zero;
        __asm__ volatile("fwait; prefetchnta %0; clflush %0; cmpq $0, %0; je 1f; vzeroall; 1:"
                         : : "m"(zero));
        return 0;"""
    assert twzsim("run", program(tmp_path, body), *O3)["exit_code"] == 0


# For cases in which O3 would spend seconds before the failure
without_o3 = pytest.mark.parametrize(
    "engine",
    [
        pytest.param(QUICK, id="quick"),
        pytest.param(["--engine", "gem5", "--cpu", "atomic"], id="gem5", marks=needs_gem5),
    ],
)


@without_o3
def test_an_endless_count_meets_the_timeout(engine, tmp_path):
    error = failure(
        tmp_path, engine, "for (volatile long i = 0;; i++)", *settings(run__timeout="3s")
    )
    assert "run.timeout" in error


def test_long_work_without_stores_is_no_hang(tmp_path):
    body = 'for (long i = 0; i < 3000000; i++) __asm__ volatile("" : : "r"(i)); return 0;'
    document = twzsim("run", program(tmp_path, body), *QUICK, *IMPATIENT)
    assert document["cycles"] * 0.435 > 2 * 200_000


@without_o3
def test_kernel_panic(engine, tmp_path):
    source = program(tmp_path, "return big[argc];", "char big[6 << 20] = {1};")
    error = twzsim(
        "run", source, *engine, *settings(dram__size="16MiB", run__fast_forward="off"), status=1
    )["error"]
    assert "kernel panic: DRAM is too small for the program, in start_program+" in error


def test_full_memory_is_a_fault_and_no_nvm_an_error(tmp_path):
    fill = "for (volatile char *p = twz_obj_new(TWZ_RW);; p += 4096) *p = 1"
    assert "memory is full" in failure(tmp_path, QUICK, fill, *settings(nvm__size="2MiB"))
    body = "return twz_obj_new(TWZ_RW) == 0 ? twz_errno : 0;"
    document = twzsim("run", program(tmp_path, body), *QUICK, *settings(nvm__size=0), status=1)
    assert document["exit_code"] == 19


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ('twz_region_begin("a")', "'a' begins but never ends"),
        ('twz_region_end("a")', "'a' ends but never began"),
        ('twz_row_timed("t", "r", "v", "ns", "absent", 0, 1)', "never ran"),
        ('twz_row("t", "r", "v", __builtin_nan(""), "ns", 1)', "nan"),
    ],
)
def test_misused_regions(statement, cause, tmp_path):
    assert (
        cause
        in twzsim("run", program(tmp_path, f"{statement}; return 0;"), *QUICK, status=1)["error"]
    )


@both_engines
def test_fast_forward_never_measures_without_timing(engine, tmp_path):
    options = [*engine, *settings(run__fast_forward="on")]
    assert "which hello never calls" in refusal("run", "hello", *options)
    late = program(tmp_path, 'twz_region_begin("a"); twz_region_end("a"); twz_setup_done();')
    assert "before any region" in twzsim("run", late, *options, status=1)["error"]


def test_a_compile_error_is_bad_input(tmp_path):
    assert "'absent.h' file not found" in refusal(
        "run", program(tmp_path, "", "#include <absent.h>"), *QUICK
    )


def test_arguments_names_and_output_stay_text(tmp_path):
    label = '[bold]é\n"$x" \x1b[2J --json'
    body = """
        twz_printf("%s|%d|%s", argv[1], argc, argv[2]);
        for (int i = 0; i < 3; i++) {
            twz_region_begin(argv[1]);
            twz_region_begin("in");
            twz_region_end("in");
            twz_region_end(argv[1]);
        }
        twz_row("t", argv[1], "v", -2.5, "u", 7);
        return 0;"""
    folder = tmp_path / "a $dir's name"
    folder.mkdir()
    words = ["run", program(folder, body), *QUICK, "--", label, ""]
    document = twzsim(*words)
    assert document["console"] == f"{label}|3|"
    assert regions(document)[label]["passes"] == 3
    assert regions(document)[label]["cycles"] > regions(document)["in"]["cycles"]
    assert rows(document) == {(label, "v"): -2.5}
    printed = text(*words)
    assert "[bold]" in printed
    assert "\x1b" not in printed
