"""The parts that twzsim's parameters describe, for its own board and for the standard library's.

Each core has its L1s, its L2 and a local APIC; the L3 is shared. The plug-in answers port I/O,
and the guest talks to the host through m5ops.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import m5.objects as stock

from . import compat
from .objects import TwzCoreLink, TwzDram, TwzNvm, extend, parameters_of

Values = Mapping[str, Any]
CPUS = {
    "o3": stock.X86O3CPU,
    "timing": stock.X86TimingSimpleCPU,
    "atomic": stock.X86AtomicSimpleCPU,
}

# twzsim's latencies are load-to-use. gem5 adds these cycles to a cache's own: for the L1s in the
# pipeline, and for each lower level on the bus to it. tests/engines/test_timing.py checks the sums.
_OVERHEAD = {"l1i": 1, "l1d": 1, "walk_cache": 1, "l2": 3, "l3": 3}
_WIDE_BUS = 64


def _cache(values: Values, name: str, latency_above: int = 0, **options: Any) -> Any:
    latency = values[f"{name}.latency"] - latency_above - _OVERHEAD[name]
    return stock.Cache(
        size=f"{values[f'{name}.size']}B",
        assoc=values[f"{name}.ways"],
        mshrs=values[f"{name}.mshrs"],
        tgts_per_mshr=20,
        write_buffers=values["cpu.write_buffers"],
        tag_latency=latency,
        data_latency=latency,
        response_latency=1,
        **options,
    )


def _bus(kind: Any, **options: Any) -> Any:
    bus = kind(width=_WIDE_BUS, **options)
    bus.max_routing_table_size = bus.max_outstanding_snoops = 1 << 16  # the MSHRs bound these
    # Only a sanity check, which the entries that a flush leaves behind for other cores would trip
    bus.snoop_filter.max_capacity = "64GiB"
    return bus


def make_cpus(values: Values) -> list[Any]:
    cpus = [CPUS[values["host.cpu"]](cpu_id=number) for number in range(values["cpu.cores"])]
    for cpu in cpus:
        extend(cpu, values)
    return cpus


def _join(above: Iterable[Any], bus: Any) -> None:
    for cache in above:
        cache.mem_side = bus.cpu_side_ports


def add_caches(owner: Any, values: Values) -> None:
    """As its children, from the L1s to `memory_bus`"""
    cores = range(values["cpu.cores"])
    # The memories' latencies include the way to them.
    owner.memory_bus = _bus(
        stock.SystemXBar, frontend_latency=1, forward_latency=0, response_latency=1
    )
    owner.l1i = [_cache(values, "l1i", is_read_only=True, writeback_clean=True) for _ in cores]
    owner.l1d = [_cache(values, "l1d") for _ in cores]
    owner.walk_cache = [_cache(values, "walk_cache") for _ in cores]
    owner.l2_bus = [_bus(stock.L2XBar) for _ in cores]
    owner.l2 = [_cache(values, "l2", values["l1d.latency"]) for _ in cores]
    if len(cores) > 1:
        owner.link = [TwzCoreLink(**parameters_of(TwzCoreLink, values)) for _ in cores]
    if values["l3.size"]:
        owner.l3_bus = _bus(stock.L2XBar)
        owner.l3 = _cache(values, "l3", values["l2.latency"])


def connect_caches(
    owner: Any, values: Values, cpus: Sequence[Any], memories: Iterable[Any]
) -> None:
    """`owner` is add_caches's, and `memories` are ports."""
    bus = owner.memory_bus
    for n, cpu in enumerate(cpus):
        cpu.icache_port = owner.l1i[n].cpu_side
        cpu.persist.mem_side = owner.l1d[n].cpu_side
        cpu.translation.port = owner.walk_cache[n].cpu_side
        _join([owner.l1i[n], owner.l1d[n], owner.walk_cache[n]], owner.l2_bus[n])
        owner.l2_bus[n].mem_side_ports = owner.l2[n].cpu_side
        if len(cpus) > 1:
            owner.link[n].cpu_side = owner.l2[n].mem_side
    cores = owner.link if len(cpus) > 1 else owner.l2
    if values["l3.size"]:
        _join(cores, owner.l3_bus)
        owner.l3_bus.mem_side_ports = owner.l3.cpu_side
    _join([owner.l3] if values["l3.size"] else cores, bus)
    for port in memories:
        bus.mem_side_ports = port
    for cpu in cpus:
        cpu.createInterruptController()
        apic = cpu.interrupts[0]
        apic.pio = apic.int_responder = bus.mem_side_ports
        apic.int_requestor = bus.cpu_side_ports


def dram_range(values: Values) -> Any:
    return stock.AddrRange(0, size=values["dram.size"])


def dram(values: Values) -> Any:
    return TwzDram(range=dram_range(values), **parameters_of(TwzDram, values))


def nvm(values: Values) -> Any:
    return TwzNvm(
        range=stock.AddrRange(values["host.nvm_base"], size=values["nvm.size"]),
        image=values["host.nvm_image"],
        **parameters_of(TwzNvm, values),
    )


def period(values: Values) -> int:
    """In ticks"""
    return int((10**12 + values["cpu.clock"] // 2) // values["cpu.clock"])


def clock_domain(values: Values) -> Any:
    return stock.SrcClockDomain(
        clock=f"{values['cpu.clock']}Hz", voltage_domain=stock.VoltageDomain()
    )


def is_handed(values: Values) -> bool:
    return any(f"host.{key}" in values for key in ("hand_over", "window_progress", "forks"))


def load_guest(system: Any, values: Values) -> None:
    system.mem_ranges = [dram_range(values)]
    system.mmap_using_noreserve = True
    boot = {"extras": [values["host.boot_image"]], "extras_addrs": [values["host.boot_address"]]}
    handed = is_handed(values)  # its memory is then loaded whole
    system.workload = compat.workload(object_file=values["host.kernel"], **({} if handed else boot))
