"""Names an instruction that stopped an engine, and the compiler flag that made it."""

import capstone

_BYTES = "bytes "  # isa/x86/missing.hh
_EVEX = 0x62
_PREFIXES = bytes.fromhex("262e363e646567")
# By the start of a mnemonic, where Capstone gives no group or a wider one
_BY_NAME = {
    ("vfm", "vfnm"): "fma",
    ("vcvtph2ps", "vcvtps2ph"): "f16c",
    ("rdrand",): "rdrnd",
    ("rdseed",): "rdseed",
    ("rdpid",): "rdpid",
    ("xsave", "xrstor", "xgetbv"): "xsave",
    ("gf2p8",): "gfni",
    ("movdiri",): "movdiri",
    ("movdir64b",): "movdir64b",
    ("tpause", "umonitor", "umwait"): "waitpkg",
    ("rdpkru", "wrpkru"): "pku",
}
# Capstone's groups that have the flag's name
_GROUPS = (
    *("fma4", "xop", "tbm", "avx2", "avx", "aes", "pclmul"),
    *("sha", "adx", "rtm", "fsgsbase", "sse4a", "3dnow"),
)


def _extension(code: bytes, mnemonic: str, groups: list[str]) -> str | None:
    if code.lstrip(_PREFIXES)[0] == _EVEX or mnemonic.startswith("k"):
        return "avx512f"
    found = [name for name in _GROUPS if name in groups]
    if "fma4" not in found:
        found[:0] = [name for starts, name in _BY_NAME.items() if mnemonic.startswith(starts)]
    return next(iter(found), "avx" if mnemonic.startswith("v") and code[0] != 0x0F else None)


def explain(detail: str, place: str) -> str:
    if not detail.startswith(_BYTES):
        return f"the engine does not implement {detail!r}, in {place}"
    code = bytes.fromhex(detail.removeprefix(_BYTES))
    decoder = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
    decoder.detail = True
    found = next(decoder.disasm(code, 0, count=1), None)
    if found is None:
        return (
            f"the engine does not implement the instruction that starts {code.hex(' ')},"
            f" in {place}; compile with -march=x86-64-v2 and no other -m flag"
        )
    text = f"the engine does not implement the instruction {found.mnemonic!r}, in {place}"
    groups = [found.group_name(group) for group in found.groups]
    if extension := _extension(code, found.mnemonic, groups):
        text += f"; compile without -m{extension}, or any -march that implies it"
    return text
