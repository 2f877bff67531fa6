"""Pools of inputs, about half of them edge values."""

import random
from functools import cache

from .model import ones

_POOL_SIZE = 2048
_FORMATS = {32: (8, 23), 64: (11, 52), 80: (15, 63)}  # the bits of exponent and fraction


def integer(rng, bits):
    match rng.randrange(8):
        case 0 | 1:
            value = rng.choice((0, 0, 1, -1, 2, -2))
        case 2:
            value = (1 << bits - 1) + rng.choice((-1, 0, 0, 1))
        case 3:  # the limits of narrower types, where packing saturates
            value = rng.choice((1, -1)) * (1 << rng.choice((4, 7, 8, 15, 16, 31, 32)))
            value -= rng.randrange(2)
        case 4:
            value = (1 << rng.randrange(bits)) - rng.randrange(2)
        case 5:
            value = rng.choice((1, -1)) * rng.getrandbits(rng.randint(1, bits))
        case _:
            value = rng.getrandbits(bits)
    return value & ones(bits)


def pack_float(bits, sign, exponent, fraction):
    """The exponent is biased."""
    exponent_bits, fraction_bits = _FORMATS[bits]
    if bits == 80:
        fraction, fraction_bits = fraction | (exponent != 0) << 63, 64
    return (sign << exponent_bits | exponent) << fraction_bits | fraction


def floating(rng, bits):
    exponent_bits, size = _FORMATS[bits]
    top, bias = ones(exponent_bits), ones(exponent_bits - 1)
    kept = rng.choice((1, 2, 3, 23, 24, 25, 52, 53, 54))  # so that some roundings are ties
    short = rng.getrandbits(size) & ~ones(max(size - kept, 0))
    fraction = rng.choice((0, 1, ones(size), short, short, *(rng.getrandbits(size),) * 3))
    match rng.randrange(16):
        case 0:
            exponent, fraction = 0, 0
        case 1:
            exponent = 0
        case 2:
            exponent, fraction = top, 0
        case 3:  # a NaN of either kind
            exponent, fraction = top, rng.getrandbits(size) | 1
        case 4:
            exponent = rng.choice((1, 2, top - 1, top - 2, bias // 2, bias + bias // 2 + 1))
        case 5:  # the limits of the integers
            exponent = bias + rng.choice((14, 15, 22, 23, 30, 31, 32, 51, 52, 59, 62, 63, 64))
        case 6:  # the limits of the narrower formats
            exponent = bias + rng.choice((127, 128, -126, -127, -149, 1023, 1024, -1022, -1074))
            exponent = min(max(exponent, 1), top - 1)
        case 7:
            exponent = rng.randrange(top)
        case 8 | 9:
            exponent = bias + rng.randint(-size - 2, size + 2)
        case _:
            exponent = bias + rng.randint(-2, 4)
    value = pack_float(bits, rng.getrandbits(1), exponent, fraction)
    # The wrong integer bit makes an unnormal, a pseudo-denormal or a pseudo-NaN.
    return value ^ 1 << 63 if bits == 80 and rng.randrange(32) == 0 else value


def _lanes(bits, make):
    return sum(make() << at for at in range(0, 128, bits))


def _integer_lanes(rng):
    bits = rng.choice((8, 16, 16, 32, 32, 64))
    return _lanes(bits, lambda: integer(rng, bits))


def _text(rng):
    bits = rng.choice((8, 16))
    letters = (0x61, 0x61, 0x62, 0x63, 0x7A, ones(bits), 1 << bits - 1)
    value = _lanes(bits, lambda: rng.choice(letters))
    return value & ~(ones(bits) << bits * rng.choice((0, 1, 2, 3, rng.randrange(16), 16, 16, 16)))


def _count(rng):
    edge = rng.choice((0, 1, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 255, 256, 1 << 32))
    return rng.choice((edge, rng.randrange(16), rng.randrange(64))) | rng.getrandbits(64) << 64


def _decimal(rng):
    digits = str(rng.randrange(10 ** rng.randint(0, 18)))
    return int(digits, 16) | rng.getrandbits(1) << 79


_KINDS = {
    **{f"int{bits}": lambda rng, bits=bits: integer(rng, bits) for bits in (8, 16, 32, 64)},
    "lanes": _integer_lanes,
    "f32": lambda rng: _lanes(32, lambda: floating(rng, 32)),
    "f64": lambda rng: _lanes(64, lambda: floating(rng, 64)),
    "f80": lambda rng: floating(rng, 80),
    "text": _text,
    "count": _count,
    "decimal": _decimal,
}


@cache
def pool(kind, seed):
    rng = random.Random(f"{seed} {kind}")
    return [_KINDS[kind](rng) for _ in range(_POOL_SIZE)]
