"""Holds what is read from `.pt2` files to eager PyTorch.

By default a few of the models are taken. EXPANDER_TEST_EVERYTHING=1 takes all of them and the
further architectures, and runs the short programs on the CPU too.
"""

import os

import numpy as np
import pytest
import torch
from architectures import ARCHITECTURES
from models import MODELS
from programs import PROGRAMS, Function
from pt2_cases import ROOT, expander, fault_in_lowering, fault_in_run, save_example, save_program
from torch.testing._internal.two_tensor import TwoTensor

EVERYTHING = bool(os.environ.get("EXPANDER_TEST_EVERYTHING"))
EXAMPLES = MODELS | ARCHITECTURES
NPU = ROOT.parent / "shared" / "npu.target"


@pytest.fixture(scope="module", params=list(EXAMPLES) if EVERYTHING else ["llama", "unet", "lstm"])
def model(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    save_example(folder, EXAMPLES[request.param]())
    return folder


def test_a_model_runs_at_two_sizes(model):
    assert fault_in_run(model, "cpu" if EVERYTHING else "interp") == ""


@pytest.mark.skipif(not NPU.exists(), reason="../shared is not there")
def test_a_model_lowers(model):
    assert fault_in_lowering(model, NPU) == ""


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program(name, tmp_path):
    save_program(tmp_path, PROGRAMS[name]())
    for backend in ["interp", "cpu"] if EVERYTHING else ["interp"]:
        assert fault_in_run(tmp_path, backend) == ""


def failure_of(module, x, folder):
    torch.export.save(torch.export.export(module, (torch.ones(3),)), folder / "model.pt2")
    np.save(folder / "x.npy", np.array(x, np.float32))
    inputs = ("--input", folder / "x.npy")
    return expander("run", folder / "model.pt2", *inputs, "-o", folder, "--backend", "interp")


def test_an_assertion_on_data_fails_the_run(tmp_path):
    def checked(x):
        torch._assert_async(x.min() > 0, "x must be positive")
        return x.log()

    assert failure_of(Function(checked), [1, 2, 3], tmp_path) == ""
    assert "x must be positive" in failure_of(Function(checked), [1, -2, 3], tmp_path)


def test_a_tensor_subclass_is_not_unpickled(tmp_path):
    module = torch.nn.PReLU()
    module.weight = torch.nn.Parameter(TwoTensor(torch.ones(1), torch.ones(1)))
    assert '"weight": its entry "data/weights/weight_0" is pickled' in failure_of(
        module, [1, 2, 3], tmp_path
    )


def test_a_checkpoint_is_told_from_a_program(tmp_path):
    torch.save({"weight": torch.ones(3)}, tmp_path / "model.pt2")
    assert "torch.export.save" in expander("expand", tmp_path / "model.pt2")


def test_an_op_that_would_mistake_complex_numbers_is_refused(tmp_path):
    module = Function(lambda x: torch.fft.rfft(x).exp().real)
    assert "aten.exp.default): the op is not supported on complex" in failure_of(
        module, [1, 2, 3], tmp_path
    )
