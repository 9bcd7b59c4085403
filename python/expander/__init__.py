"""Expands tensor operators into any op set, and compiles them to fused kernels."""

from expander import _core
from expander._core import Builder, Error, Node, Size
from expander._executable import Executable, compile
from expander._expansion import Target, expand, targets
from expander._graph import Graph, TensorInfo, load, parse
from expander._plan import Plan, PlanInstance, compile_plan, load_plan, save_plan
from expander._registry import load_plugin, ops, register
from expander._report import Obstacle, Report

__version__: str = _core.version

__all__ = [
    "Builder",
    "Error",
    "Executable",
    "Graph",
    "Node",
    "Obstacle",
    "Plan",
    "PlanInstance",
    "Report",
    "Size",
    "Target",
    "TensorInfo",
    "compile",
    "compile_plan",
    "expand",
    "load",
    "load_plan",
    "load_plugin",
    "ops",
    "parse",
    "register",
    "save_plan",
    "targets",
]
