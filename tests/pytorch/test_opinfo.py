"""Holds Core ATen to PyTorch, on the calls that its own OpInfo samples lead to.

One sample of each OpInfo is taken, or all with EXPANDER_TEST_EVERYTHING=1. EXPANDER_TEST_OPS is
a regular expression that picks other overloads.
"""

import collections
import functools
import os
import re
from pathlib import Path

import expander
import pytest
import torch
from aten_agreement import EXCEPTIONS, REFUSALS, disagreement
from aten_calls import Program
from opinfo_samples import base_name, recorded_calls, spread

ROOT = Path(__file__).resolve().parents[2]
NPU = ROOT.parent / "shared" / "npu.target"
EVERYTHING = bool(os.environ.get("EXPANDER_TEST_EVERYTHING"))
FEW_DTYPES = [torch.float32, torch.int64]
MORE_DTYPES = [torch.float16, torch.int32, torch.uint8, torch.bool]
OVERLOADS = {
    name: signature
    for name, signature in expander.ops().items()
    if re.fullmatch(r"aten\.\w+\.\w+", name)
}
CALLS_IN_A_GRAPH = 50


def overload(name):
    return functools.reduce(getattr, name.split("."), torch.ops)


@functools.cache
def core_overloads():
    schemas = [s for s in torch._C._jit_get_all_schemas() if s.name.startswith("aten::")]
    names = {
        f"aten.{s.name.removeprefix('aten::')}.{s.overload_name or 'default'}" for s in schemas
    }
    return {name for name in names if torch.Tag.core in overload(name).tags}


def held_overloads():
    if pattern := os.environ.get("EXPANDER_TEST_OPS"):
        return {name for name in OVERLOADS if re.search(pattern, name)}
    return {name for name in OVERLOADS if name in core_overloads() or "upsample" in name}


@pytest.fixture(scope="module")
def calls():
    if EVERYTHING:
        return recorded_calls(held_overloads(), FEW_DTYPES + MORE_DTYPES, None)
    return recorded_calls(held_overloads(), FEW_DTYPES, 1)


def chosen(calls, count):
    """Of each overload, `count` calls in each dtype; by default, one call of every fifth."""
    if not EVERYTHING:
        return [calls[name][0] for name in sorted(calls)[count % 5 :: 5]]
    groups = collections.defaultdict(list)
    for name, of_overload in calls.items():
        for call in of_overload:
            groups[name, call.dtype].append(call)
    return [call for group in groups.values() for call in spread(group, count)]


def faults_in(batch, backend, *, symbolic=False, target=None):
    program = Program(symbolic=symbolic)
    expected = [call.in_pytorch() for call in batch]
    for call, results in zip(batch, expected, strict=True):
        program.add(call, len(results))
    try:
        graph = expander.parse(program.text())
        lowered = expander.expand(graph, target) if target else graph
        outputs = iter(expander.compile(lowered, backend)(*program.inputs))
    except expander.Error as error:
        if len(batch) == 1:
            (call,) = batch
            meant = call.name in REFUSALS and REFUSALS[call.name](call, error)
            return [] if meant else [f"{call} from {call.source}: {error}"]
        halves = (batch[: len(batch) // 2], batch[len(batch) // 2 :])
        return [
            f for half in halves for f in faults_in(half, backend, symbolic=symbolic, target=target)
        ]
    faults = []
    for call, theirs in zip(batch, expected, strict=True):
        ours = [torch.from_numpy(next(outputs).copy()) for _ in theirs]
        if fault := disagreement(call, ours, theirs):
            faults.append(f"{call} from {call.source}: {fault}")
    return faults


def assert_agreement(calls, backend, **options):
    calls = list(calls)
    starts = range(0, len(calls), CALLS_IN_A_GRAPH)
    faults = [
        f for i in starts for f in faults_in(calls[i : i + CALLS_IN_A_GRAPH], backend, **options)
    ]
    print(f"{len(calls)} calls of {len({call.name for call in calls})} overloads")
    assert calls
    assert not faults, "\n".join([f"{len(faults)} of {len(calls)} calls disagree", *faults])


def test_every_core_overload_is_listed():
    assert len(core_overloads()) == 193
    assert core_overloads() - OVERLOADS.keys() == set()


def test_the_schemas_are_those_of_pytorch():
    def arguments(schema):
        return [
            (a.name, str(a.real_type), a.N, a.default_value, a.kwarg_only) for a in schema.arguments
        ]

    for name in held_overloads():
        ours = torch._C.parse_schema(f"op{OVERLOADS[name].removesuffix(', random_key')} -> ()")
        assert arguments(ours) == arguments(overload(name)._schema), name


def test_the_manual_lists_the_exceptions():
    section = (ROOT / "docs" / "aten.md").read_text().partition("## Exceptions")[2]
    cells = re.findall(r"^\| (`.*?) \|", section.partition("\n## ")[0], re.MULTILINE)
    listed = {name for cell in cells for name in re.findall("`(.*?)`", cell)}
    assert listed == set(map(base_name, EXCEPTIONS | REFUSALS))


@pytest.mark.skipif(
    not EVERYTHING or "EXPANDER_TEST_OPS" in os.environ, reason="takes every sample"
)
def test_every_core_overload_is_called(calls):
    assert core_overloads() - calls.keys() == set()


def test_with_fixed_sizes(calls):
    assert_agreement([call for group in calls.values() for call in group], "interp")


def test_with_symbolic_sizes(calls):
    assert_agreement(chosen(calls, 2), "interp", symbolic=True)


def test_on_the_cpu(calls):
    assert_agreement(chosen(calls, 3), "cpu")


@pytest.mark.skipif(not NPU.exists(), reason="../shared is not there")
def test_lowered_for_an_accelerator(calls):
    assert_agreement(chosen(calls, 1), "interp", target=NPU)
