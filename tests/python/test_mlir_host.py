"""The example that expands into MLIR's tosa dialect, judged by MLIR's own tools."""

import json
import math
import re
import subprocess

import numpy as np
import pytest
from harness import BUILD

HOST = BUILD / "bin/tosa_host"
RUNNER_UTILS = "/usr/lib/llvm-19/lib/libmlir_runner_utils.so"
TO_LLVM = (
    "builtin.module(func.func(tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith,tosa-to-tensor),"
    "one-shot-bufferize{bufferize-function-boundaries},convert-linalg-to-loops,convert-scf-to-cf,"
    "expand-strided-metadata,lower-affine,convert-math-to-llvm,convert-math-to-libm,"
    "finalize-memref-to-llvm,convert-func-to-llvm,reconcile-unrealized-casts)"
)
X = np.linspace(-4, 5, 32).reshape(4, 8) ** 3 / 20
EXPECTED = {
    "Softmax": np.exp(X) / np.exp(X).sum(1, keepdims=True),
    "LayerNorm": (X - X.mean(1, keepdims=True)) / np.sqrt(X.var(1, keepdims=True) + 1e-5),
    "Gelu": X / 2 * np.vectorize(math.erfc)(-X / math.sqrt(2)),
    "aten.sigmoid": 1 / (1 + np.exp(-X)),
}

pytestmark = pytest.mark.skipif(not HOST.exists(), reason="MLIR 19 is not installed")


def output_of(*command, given=""):
    return subprocess.check_output(command, input=given, text=True)


def test_mlir_opt_verifies_a_module_of_tosa_ops_alone():
    module = output_of("mlir-opt-19", "--mlir-print-op-generic", given=output_of(HOST, *EXPECTED))
    assert set(re.findall(r'"(\w+)\.\w+"\(', module)) == {"builtin", "func", "tosa"}


@pytest.mark.parametrize("op", EXPECTED)
def test_mlir_computes_the_right_values(op):
    main = f"""
      func.func private @printMemrefF32(tensor<*xf32>)
      func.func @main() {{
        %x = arith.constant dense<{X.tolist()}> : tensor<4x8xf32>
        %y = call @"{op}"(%x) : (tensor<4x8xf32>) -> tensor<4x8xf32>
        %any = tensor.cast %y : tensor<4x8xf32> to tensor<*xf32>
        call @printMemrefF32(%any) : (tensor<*xf32>) -> ()
        return
      }}
    }}"""
    module = output_of(HOST, op).rstrip().removesuffix("}") + main
    lowered = output_of("mlir-opt-19", f"--pass-pipeline={TO_LLVM}", given=module)
    runner = ["mlir-cpu-runner-19", "--entry-point-result=void", f"--shared-libs={RUNNER_UTILS}"]
    printed = output_of(*runner, given=lowered).partition("data =")[2]
    np.testing.assert_allclose(json.loads(printed), EXPECTED[op], rtol=2e-5, atol=1e-6)


def test_an_op_that_the_host_cannot_reach_is_an_error():
    done = subprocess.run([HOST, "NonZero"], capture_output=True, text=True)
    assert done.returncode == 1
    assert "NonZero" in done.stderr
