"""Runs the cases in `op_cases/`, and checks that no op is without one."""

import re
import subprocess
import sys

import harness
import pytest
from op_harness import FAMILIES, Sizes, misuse_cases, value_cases

each_family = pytest.mark.parametrize("family", FAMILIES)


def listed_ops():
    return {line.split()[0] for line in harness.expander("ops").stdout.splitlines()}


@pytest.mark.parametrize("sizes", [Sizes.STATIC, Sizes.SYMBOLIC], ids=lambda sizes: sizes.value)
@each_family
def test_values(family, sizes, backend, cases):
    chosen = harness.sample(value_cases(family), backend, start=0 if sizes is Sizes.STATIC else 5)
    if backend == "cpu" and not harness.EVERYTHING and len(chosen) > 1:
        # Building kernels takes the time, so each case runs with one of the two kinds of sizes.
        chosen = chosen[int(sizes is not Sizes.STATIC) :: 2]
    by_name = {case.add_to(cases, sizes): case for case in chosen}
    verdicts = cases.verdicts(backend)
    for name, case in by_name.items():
        if backend == "metal" and case.may_need_f64() and "has no f64" in verdicts[name].reason:
            del verdicts[name]
    harness.assert_all_pass(verdicts)


@each_family
def test_values_when_no_two_sizes_are_known_to_be_equal(family, cases):
    for case in value_cases(family):
        case.add_to(cases, Sizes.UNRELATED)
    cases.assert_pass("interp")


@each_family
def test_misuse_names_the_op_and_the_rule(family, tmp_path):
    faults = []
    for i, case in enumerate(misuse_cases(family)):
        folder = tmp_path / str(i)
        model = harness.write_model(folder, case.text(Sizes.STATIC))
        inputs = [f"--input={path}" for path in harness.write_tensors(folder, "input", case.inputs)]
        options = ("--backend", "interp", "--output-dir", folder / "outputs")
        done = harness.expander("run", model, *inputs, *options, status=None)
        message = done.stderr.replace(str(model), "")
        if done.returncode != 1 or case.ops[0] not in message or case.rule not in message:
            faults.append(f"{model}: wanted {case.rule!r}, got status {done.returncode}: {message}")
    assert not faults, "\n".join(faults)


def test_every_op_has_a_case():
    covered = {op for family in FAMILIES for case in value_cases(family) for op in case.ops}
    # PyTorch's overloads are held to PyTorch itself, in tests/pytorch.
    overload = re.compile(r"(aten|quantized_decomposed|transformers)\.\w+\.\w+")
    missing = {op for op in listed_ops() - covered if not overload.fullmatch(op)}
    assert not missing, f"add cases to op_cases/ for {', '.join(sorted(missing))}"


@harness.needs_shared
def test_every_specified_op_is_listed():
    table = (harness.SHARED / "operators.md").read_text()
    specified = set(re.findall(r"^\| `([\w.]+)` \|", table, re.MULTILINE))
    assert specified
    assert specified - listed_ops() == set()


def test_the_operator_reference_is_current():
    script = harness.ROOT / "scripts" / "generate_operator_docs.py"
    subprocess.run([sys.executable, script, "--check", "--expander", harness.EXPANDER], check=True)
