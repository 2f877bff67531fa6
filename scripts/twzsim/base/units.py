"""Quantities with units, to and from whole base units: hertz, bytes, picoseconds."""

import math
import re
from fractions import Fraction

_BYTES = {"B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40}
UNITS: dict[str, dict[str, int]] = {
    "count": {"": 1},
    "frequency": {"Hz": 1, "kHz": 10**3, "MHz": 10**6, "GHz": 10**9},
    "size": _BYTES,
    "bandwidth": {f"{name}/s": scale for name, scale in _BYTES.items()},
    "time": {"ps": 1, "ns": 10**3, "us": 10**6, "ms": 10**9, "s": 10**12},
}
_ALSO = {"time": {"μs": 10**6, "min": 60 * 10**12, "h": 3600 * 10**12}, "size": {"": 1}}
_QUANTITY = re.compile(
    r"([0-9]+(?:_[0-9]+)*(?:\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]{1,2})?\s*([^\d,.]*)"
)


def parse(kind: str, value: object) -> int:
    """Raises ValueError with the cause."""
    units = UNITS[kind]
    expected = "a whole number" if kind == "count" else f"a number and one of {', '.join(units)}"
    text = str(value).strip().casefold()
    match = _QUANTITY.fullmatch(text)
    if match is None:
        hint = "; a comma is ambiguous, so write 1000 or 1.5" if "," in text else ""
        raise ValueError(f"{value!r} is not {expected}{hint}")
    number, unit = Fraction(match[1] + (match[2] or "")), match[3]
    scales = {name.casefold(): scale for name, scale in (units | _ALSO.get(kind, {})).items()}
    if unit not in scales:
        if kind in ("size", "bandwidth") and re.fullmatch(r"[kmgt]b?(/s)?", unit):
            binary = f"{unit[0].upper()}iB"
            raise ValueError(
                f"{value!r} is ambiguous between powers of 1000 and 1024; use {binary}"
            )
        problem = "has no unit" if not unit else "has a bad unit"
        raise ValueError(f"{value!r} {problem}; expected {expected}")
    exact = number * scales[unit]
    if exact.denominator != 1 and kind != "bandwidth":
        raise ValueError(f"{value!r} is not a whole number of {next(iter(units)) or 'items'}")
    return round(exact)


def show(kind: str, value: int) -> str:
    """The shortest spelling that parses back to the same value."""
    spellings = (
        f"{value / scale:.3f}".rstrip("0").rstrip(".") + name
        for name, scale in reversed(UNITS[kind].items())
        if value >= scale or scale == 1
    )
    return next(text for text in spellings if _parses_to(kind, text, value))


def places_for(value: float, digits: int, least: int) -> int:
    """The decimal places, `least` or more, that keep that many significant digits."""
    if value == 0 or not math.isfinite(value):
        return least
    return max(least, digits - 1 - math.floor(math.log10(abs(value))))


def rounded(value: float, places: int = 4) -> float:
    """A small value gets more places, so that it keeps three digits."""
    return round(value, places_for(value, 3, places))


def _parses_to(kind: str, text: str, value: int) -> bool:
    try:
        return parse(kind, text) == value
    except ValueError:
        return False
