"""Ops that frameworks write by hand come out of fusion as equally few kernels."""

import json

import harness
import pytest

SCALARS = ", ".join(f"%{name}: f32[]" for name in ("p1", "p2", "lr", "b1", "b2", "eps"))
QUANTIZATION = "f32[](0.5), i32[](1), f32[](0.25), i32[](-2), f32[](0.75), i32[](3)"

# The inputs, the body, and the most kernels that it may take.
GRAPHS = {
    "adam": (
        f"%w: f32[n, 33], %m: f32[n, 33], %v: f32[n, 33], %g: f32[n, 33], {SCALARS}",
        """%w1, %m1, %v1 = ms.Adam(%w, %m, %v, %p1, %p2, %lr, %b1, %b2, %eps, %g)
               {use_nesterov = false}
           return %w1, %m1, %v1""",
        1,
    ),
    "mixed_precision_adam_with_decay": (
        f"%w: f16[n], %m: f32[n], %v: f32[n], %g: f16[n], {SCALARS}",
        """%w1, %m1, %v1 = ms.AdamWeightDecay(%w, %m, %v, %lr, %b1, %b2, %eps, %p1, %g)
           return %w1""",
        1,
    ),
    "quantized_add": (
        "%a: i8[n, 33], %b: i8[n, 33]",
        f"%y = et_vk.q8ta_add(%a, %b, {QUANTIZATION}) return %y",
        1,
    ),
    "packed_add": (
        "%a: i32[n, 5, 2, 3, 4], %b: i32[n, 5, 2, 3, 4]",
        f'%y = et_vk.q8ta_add(%a, %b, {QUANTIZATION}) {{layout = "4W4C"}} return %y',
        1,
    ),
    "packed_add_across_layouts": (
        "%a: i32[n, 5, 2, 3, 4], %b: i32[n, 5, 7, 3]",
        f"""%y = et_vk.q8ta_add(%a, %b, {QUANTIZATION})
                {{a_layout = "4W4C", b_layout = "4C", out_layout = "4C1W"}}
            return %y""",
        1,
    ),
    "four_bit_dequantization": (
        "%q: u8[n, 64], %scales: f32[n, 4]",
        """%y = aten.dequantize_per_channel_group(%q, %scales)
               {quant_min = -8, quant_max = 7, dtype = i4, group_size = 32}
           return %y""",
        1,
    ),
    # One pass along the rows for dx, and one down the columns for dgamma and dbeta.
    "layer_norm_gradient": (
        "%x: f32[n, 96], %dy: f32[n, 96], %var: f32[n, 1], %mean: f32[n, 1], %gamma: f32[96]",
        """%dx, %dgamma, %dbeta = ms.LayerNormGrad(%x, %dy, %var, %mean, %gamma)
               {begin_norm_axis = 1, begin_params_axis = 1}
           return %dx, %dgamma, %dbeta""",
        2,
    ),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_kernel_count(name, tmp_path):
    inputs, body, most = GRAPHS[name]
    model = harness.write_model(tmp_path, f"graph @main({inputs}) {{\n{body}\n}}")
    report = harness.expander("bench", model, "--json", "--dim", "n=64", "--runs", 1)
    assert 1 <= json.loads(report.stdout)["kernels"] <= most
