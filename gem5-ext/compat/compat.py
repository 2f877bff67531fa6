"""All that differs between versions of gem5. It becomes twzsim_gem5.compat.

Defaults that moved after 24.0 and change timing are pinned here, so that each version is the same
machine. A later version is taken to be like 25.1.
"""

import importlib
import sys
from types import ModuleType
from typing import Any

import _m5.core
import m5.objects as stock

_OLD = _m5.core.gem5Version.startswith("24.0.")
DirectionPredictor = stock.BranchPredictor if _OLD else stock.ConditionalPredictor


def register(name: str, library: ModuleType) -> None:
    """Tells gem5 where the parameters of the SimObject class `name` are."""
    if _OLD:
        known = importlib.import_module("m5.internal.params")
        setattr(known, f"{name}Params", getattr(library, f"{name}Params"))
    else:
        sys.modules[f"_m5.param_{name}"] = library


def require_standard_library() -> None:
    if _OLD:
        raise ImportError("twzsim's components need the standard library of gem5 25.1")


def set_scheduler(cpu: Any, entries: int) -> None:
    if _OLD:
        cpu.numIQEntries = entries
    else:
        cpu.instQueues = [stock.IQUnit(numEntries=entries, fuPool=stock.DefaultX86FUPool())]


def set_direction_predictor(cpu: Any, predictor: Any) -> None:
    if _OLD:
        cpu.branchPred = predictor
        predictor.instShiftAmt = 0
    else:
        cpu.branchPred.conditionalBranchPred = predictor


def pin_timing(cpu: Any) -> None:
    cpu.squashWidth = 8  # 25.1 clears any number of micro-ops in a cycle
    # 24.0's shift suits fixed-length instructions, and makes x86 branches collide.
    cpu.branchPred.instShiftAmt = 0
    cpu.branchPred.indirectBranchPred.instShiftAmt = 2  # 25.1's follows the other


def workload(**parameters: Any) -> Any:
    """An X86FsWorkload. 25.1's would take any function named `panic` for Linux's."""
    return stock.X86FsWorkload(**parameters, **({} if _OLD else {"exit_on_kernel_panic": False}))
