"""What the engines lack is refused, with the name of the instruction or of the flag."""

import pytest

from support import both_engines, program, start, twzsim


@both_engines
@pytest.mark.parametrize(
    ("instruction", "flag"),
    [
        ("vaddps %ymm0, %ymm1, %ymm2", "-mavx"),
        ("vpaddd %ymm0, %ymm1, %ymm2", "-mavx2"),
        ("aesenc %xmm0, %xmm1", "-maes"),
        ("pclmulqdq $0x22, %xmm0, %xmm1", "-mpclmul"),
    ],
)
def test_an_instruction_stops_the_run(engine, instruction, flag, tmp_path):
    source = program(tmp_path, f'__asm__ volatile("{instruction}");')
    error = twzsim("run", source, *engine, status=1)["error"]
    assert instruction.split()[0] in error
    assert flag in error
    assert "main+" in error


def compile_with(flags, folder):
    (folder / "empty.c").write_text("int nothing;")
    (folder / "inner").write_text("-O1 '-msha'\n")
    (folder / "outer").write_text("-mbmi @inner\n")
    child = start("cc", *flags.split(), "-c", "empty.c", cwd=folder)
    errors = child.communicate()[1]
    assert (folder / "empty.o").exists() == (child.returncode == 0)
    return child.returncode, errors


@pytest.mark.parametrize(
    ("flags", "feature", "culprit"),
    [
        ("-O2 -msse4.2 -mavx -mbmi", "AVX", "-mavx"),
        ("-maes -mfma", "AES", "-maes and -mfma"),
        ("-march=haswell -mtune=skylake", "AVX2", "-march=haswell"),
        ("-march=x86-64-v3 -mno-avx", "XSAVE", "-march=x86-64-v3"),
        ("-march=westmere --os=linux", "PCLMUL", "-march=westmere"),
        ("-march=k8", "3dNOW", "-march=k8"),
        ("@outer", "SHA", "-msha"),
        ("-madx -mllvm -max-xor-steps", "ADX", "-madx"),
        (
            "-Xclang -target-feature -Xclang +rdrnd",
            "RDRND",
            "-Xclang -target-feature -Xclang +rdrnd",
        ),
    ],
)
def test_cc_names_the_flag_to_drop(flags, feature, culprit, tmp_path):
    status, errors = compile_with(flags, tmp_path)
    assert status == 2
    assert feature in errors
    assert f"drop {culprit};" in errors


@pytest.mark.parametrize(
    "flags",
    [
        "-march=x86-64-v2 -mbmi -mbmi2 -mlzcnt -mmovbe -mclwb -mtune=skylake",
        "-march=nehalem -mcmodel=large -mno-red-zone -m64",
        "-mssse3 -mpopcnt -mcx16",
        "-march=haswell -march=core2",
        "-maes -mno-aes",
    ],
)
def test_cc_accepts_what_is_implemented(flags, tmp_path):
    assert compile_with(flags, tmp_path) == (0, "")


def test_cc_leaves_an_unknown_flag_to_clang(tmp_path):
    status, errors = compile_with("-march=imagined", tmp_path)
    assert status == 1
    assert "unknown target CPU 'imagined'" in errors


def test_the_default_is_the_baseline():
    macros = start("cc", "-dM", "-E", "-xc", "/dev/null").communicate()[0].split()
    assert "__SSE2__" in macros
    assert not {"__SSE3__", "__POPCNT__", "__BMI__"} & set(macros)
