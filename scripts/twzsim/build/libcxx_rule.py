"""Whether a link needs libc++, which takes minutes to build and so is not simply always there."""

import io
import re
from collections.abc import Callable, Sequence

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from twzsim.base import host_limits

# Arguments that can bring compiled C++, or unwinding, into a link of C sources
_OTHER_INPUT = re.compile(r".*\.(o|a|lo|obj)|@.*|-l(?!m$|pthread$).*|-Wl,.*-l.*|-fexceptions")
_RUNTIME = re.compile(rb"_Z|__cxa_|__gxx_|__gcc_personality|__dynamic_cast|_Unwind_")


def needs_libcxx(
    arguments: Sequence[str], is_cxx: bool, link: Callable[[list[str]], object]
) -> bool:
    """`link` links the user's `arguments` without libc++, and with the further ones it is given."""
    if "-" in arguments:  # standard input can be read only once
        return is_cxx
    return (is_cxx or any(map(_OTHER_INPUT.fullmatch, arguments))) and _is_left_undefined(link)


def _is_left_undefined(link: Callable[[list[str]], object]) -> bool:
    """Only the linker knows which archive members count, so it links once with symbols missing."""
    with host_limits.scratch() as scratch:
        trial = scratch / "trial"
        # The last of -s and --strip-debug wins, which keeps the symbols.
        link(["-Wl,--unresolved-symbols=ignore-all,--strip-debug", "-o", str(trial)])
        if not trial.exists():  # the real link says why
            return False
        data = trial.read_bytes()
    if not data.startswith(b"\x7fELF"):
        return False
    table = ELFFile(io.BytesIO(data)).get_section_by_name(".symtab")
    # Reading each symbol is slow, and a C program has no such name.
    if not isinstance(table, SymbolTableSection) or not _RUNTIME.search(table.stringtable.data()):
        return False
    return any(
        symbol["st_shndx"] == "SHN_UNDEF"
        and symbol["st_info"]["bind"] != "STB_WEAK"
        and _RUNTIME.match(symbol.name.encode())
        for symbol in table.iter_symbols()
    )
