"""The SimObject classes. Their parameters are twzsim's keys, with "_" for the dot."""

from collections.abc import Mapping
from typing import Any, Optional

import m5.objects as stock
import m5.ticks
from m5.params import NULL, Param, RequestPort, ResponsePort, VectorRequestPort, VectorResponsePort
from m5.proxy import Parent

from . import compat  # type: ignore[attr-defined]  # the build copies it here
from .native import BUILT

m5.ticks.setGlobalFrequency("1ps")  # the models count in picoseconds

# gem5's type for each kind of parameter, and the base unit that twzsim gives its values in
_KINDS = {
    "count": ("UInt64", ""),
    "size": ("MemorySize", "B"),
    "time": ("Latency", "ps"),
    "bandwidth": ("UInt64", ""),
}
_WIDEST = 12  # of O3's stages
_DECLARED = {each["key"].replace(".", "_"): each for each in BUILT["parameters"]}


def _typed(declaration: Mapping[str, Any], value: Any) -> tuple[str, str]:
    kind, unit = _KINDS.get(declaration["kind"], ("String", ""))
    return kind, f"{value}{unit}"


def _define(name: str, base: Any, part: str = "", **members: Any) -> Any:
    """It gets the parameters whose declarations name that part."""
    for key, declaration in _DECLARED.items():
        if part in declaration["parts"]:
            kind, default = _typed(declaration, declaration["default"])
            members[key] = getattr(Param, kind)(default, declaration["doc"])
    return type(base)(
        name, (base,), {"type": name, "cxx_header": "gem5-ext/bindings.cc", **members}
    )


def _system() -> Any:
    return Param.System(Parent.any, "The system that it is part of")


TwzISA = _define(
    "TwzISA",
    stock.X86ISA,
    "isa",
    cpu_out_of_order=Param.Unsigned(0, "1 on the O3 CPU"),
)
TwzDecoder = _define("TwzDecoder", stock.X86Decoder)
TwzTranslation = _define(
    "TwzTranslation",
    stock.ClockedObject,
    "translation",
    system=_system(),
    port=RequestPort("The page walker's reads; it needs a cache"),
)
TwzTLB = _define("TwzTLB", stock.X86TLB, unit=Param.TwzTranslation("Holds the entries"))
TwzTage = _define("TwzTage", compat.DirectionPredictor)
TwzTargets = _define("TwzTargets", stock.IndirectPredictor)
TwzTargetBuffer = _define("TwzTargetBuffer", stock.BranchTargetBuffer)
TwzDram = _define("TwzDram", stock.AbstractMemory, "dram", port=ResponsePort("The whole range"))
TwzNvm = _define(
    "TwzNvm",
    stock.AbstractMemory,
    "nvm",
    null=True,
    kvm_map=False,
    image=Param.String("", "File with the first contents; it is never written"),
    port=VectorResponsePort("Each serves the whole range"),
)
TwzPersistUnit = _define(
    "TwzPersistUnit",
    stock.ClockedObject,
    "persist",
    system=_system(),
    nvm=Param.TwzNvm(NULL, "The NVM whose acknowledgement a flush waits for"),
    cpu_side=ResponsePort("From the CPU's data port"),
    mem_side=RequestPort("To the L1 data cache"),
    l1d=Param.BaseCache(NULL, "That cache; without it nothing is prefetched"),
    l2=Param.BaseCache(NULL, "The one below; without it nothing is prefetched there"),
    l2_side=RequestPort("To the bus above the L2, if that is named"),
)
TwzPrefetchGate = _define("TwzPrefetchGate", stock.MultiPrefetcher)
TwzCoreLink = _define(
    "TwzCoreLink",
    stock.ClockedObject,
    "link",
    cpu_side=ResponsePort("From a core's L2"),
    mem_side=RequestPort("To the bus that the cores share"),
)
TwzProbe = _define(
    "TwzProbe",
    stock.ClockedObject,
    "probe",
    system=_system(),
    stride=Param.UInt64(0, "If not 0, DIMM n is a memory of its own at n times this"),
    port=VectorRequestPort("One for each DIMM"),
    **{
        f"traffic_{name}": Param.String(f"The traffic's {name}; see models/traffic.hh")
        for name in [
            "op",
            "pattern",
            "size",
            "threads",
            "region",
            "fence",
            "lines",
            "cached",
            "core_trip",
        ]
    },
)


def parameters_of(part: Any, values: Mapping[str, Any]) -> dict[str, str]:
    """Picks a class's parameters from keys and base units, as in a run's settings.json."""
    named = {key.replace(".", "_"): value for key, value in values.items()}
    return {
        name: _typed(_DECLARED.get(name, {"kind": ""}), value)[1]
        for name, value in named.items()
        if name in part._params.local
    }


def _shape_pipeline(cpu: Any, values: Mapping[str, Any]) -> None:
    """An O3 CPU's. The calibrated core keeps its own limits, in fused micro-ops."""
    width, window = values["cpu.width"], values["cpu.rob_entries"]
    calibrated = values["cpu.microcode"] == "calibrated"
    for stage in ("fetch", "decode", "rename", "dispatch", "commit"):
        setattr(cpu, f"{stage}Width", _WIDEST if calibrated else width)
    cpu.issueWidth = cpu.wbWidth = values["cpu.issue_width"]
    # Results wait for write-back in this buffer, and all loads may come back at once.
    cpu.forwardComSize = 5 + values["cpu.load_queue"] // values["cpu.issue_width"]
    cpu.numROBEntries = 3 * window if calibrated else window
    compat.set_scheduler(cpu, values["cpu.scheduler_entries"])
    cpu.LQEntries = values["cpu.load_queue"]
    cpu.SQEntries = values["cpu.store_queue"]
    cpu.cacheLoadPorts = values["cpu.load_ports"]
    cpu.cacheStorePorts = values["cpu.store_ports"]
    cpu.numPhysIntRegs = cpu.numPhysFloatRegs = max(256, window * (4 if calibrated else 1) + 64)
    compat.pin_timing(cpu)
    if values["cpu.branch_predictor"] == "tage":
        compat.set_direction_predictor(cpu, TwzTage())
        cpu.branchPred.indirectBranchPred = TwzTargets()
        cpu.branchPred.btb = TwzTargetBuffer()
    if calibrated:
        cpu.fetchWidth = min(3 * width, _WIDEST)  # a slot is up to three of its micro-ops
        cpu.fetchQueueSize = width * values["cpu.branch_penalty"] * 3 // 2
        cpu.squashWidth = cpu.numROBEntries
        cpu.LSQDepCheckShift = 0
        # compat/load_order.hh takes the place of the store sets.
        cpu.SSITSize, cpu.LFSTSize, cpu.store_set_clear_period = "4", 4, 0


def extend(cpu: Any, values: Optional[Mapping[str, Any]] = None) -> None:
    """Gives an x86 CPU the extension, in place of its createThreads().

    With `values`, it becomes the core that they and twzsim's defaults describe. Without them it
    keeps its own pipeline and gem5's microcode.

    Connect `cpu.persist.mem_side` to the L1 data cache, and `cpu.translation.port` to a cache for
    the page walker. A CPU that starts switched out takes over both connections.
    """
    out_of_order = int(isinstance(cpu, stock.BaseO3CPU))
    if not values:
        values = {"cpu.microcode": "gem5"}
    elif out_of_order:
        _shape_pipeline(
            cpu, {each["key"]: each["default"] for each in _DECLARED.values()} | {**values}
        )
    cpu.isa = [TwzISA(cpu_out_of_order=out_of_order, **parameters_of(TwzISA, values))]
    cpu.decoder = [TwzDecoder(isa=cpu.isa[0])]
    cpu.translation = TwzTranslation(**parameters_of(TwzTranslation, values))
    cpu.mmu = stock.X86MMU(
        itb=TwzTLB(entry_type="instruction", unit=cpu.translation),
        dtb=TwzTLB(entry_type="data", unit=cpu.translation),
    )
    if not cpu.switched_out:
        cpu.persist = TwzPersistUnit(**parameters_of(TwzPersistUnit, values))
        cpu.dcache_port = cpu.persist.cpu_side
