"""Resizing, sampling at points, and the ops of object detectors."""

import itertools

import numpy as np
from op_harness import Case, Misuse, f16, f32, fixed, floats, i64, ints, u8
from op_oracles import load_torch, onnx_case, torch_case

F = load_torch().nn.functional
BLENDS = {"rtol": 1e-4, "atol": 2e-5}


def resize(x, *, roi=None, scales=None, sizes=None, coordinates="half_pixel", **attrs):
    operands = [x, roi, scales, sizes]
    case = onnx_case("onnx.Resize", operands, coordinate_transformation_mode=coordinates, **attrs)
    return case.within(**BLENDS) if x.dtype == f32 else case


def resizing():
    x = floats(2, 3, 5, 8)
    modes = ["half_pixel", "half_pixel_symmetric", "align_corners", "asymmetric"]
    for coordinates, mode in itertools.product(modes, ["nearest", "linear", "cubic"]):
        yield resize(
            x,
            scales=[1, 1, 1.75, 0.625],
            coordinates=coordinates,
            mode=mode,
            opset=19 if "symmetric" in coordinates else 18,
        )
    # The last element of 8 * 0.6 = 4.8 is aligned at 3, not at 3.8.
    yield Case(
        "onnx.Resize",
        [np.arange(8, dtype=f32), None, [0.6]],
        np.arange(4, dtype=f32) * 7 / 3,
        mode="linear",
        coordinate_transformation_mode="align_corners",
        opset=19,
    )
    for coordinates in ["half_pixel", "pytorch_half_pixel", "align_corners"]:
        yield resize(x, sizes=fixed([1, 11]), axes=[3, 2], coordinates=coordinates, mode="linear")
    for mode in ["linear", "cubic"]:
        yield resize(x, sizes=[7, 3], axes=[2, 3], mode=mode, antialias=1)
    yield resize(x, sizes=[7, 3], axes=[2, 3], mode="cubic", exclude_outside=1, cubic_coeff_a=-0.5)
    for policy in ["not_larger", "not_smaller"]:
        yield resize(x, sizes=[4, 12], axes=[2, 3], mode="linear", keep_aspect_ratio_policy=policy)
    crop = {"coordinates": "tf_crop_and_resize", "extrapolation_value": 9.0, "mode": "linear"}
    yield resize(x, roi=[0.3, -0.2, 0.9, 1.4], sizes=[1, 6], axes=[2, 3], **crop)
    yield resize(x, sizes=[2, 3, 7, 3], coordinates="tf_half_pixel_for_nn", opset=13, runtime=True)
    yield resize(x, roi=np.zeros(0, f32), scales=[2.0, 1, 1, 1], opset=11, runtime=True)
    yield resize(floats(3, 4, dtype=f16), scales=[2.0, 1.5], mode="linear")
    yield resize(ints(3, 4, low=0, high=256, dtype=u8), sizes=[7, 4], mode="cubic")

    # Elements 1 and 4 come from exactly 4.5 and 14.5.
    ramp = np.arange(20)
    for rounding, picks in {
        "round_prefer_floor": [1, 4, 8, 11, 14, 18],
        "round_prefer_ceil": [1, 5, 8, 11, 15, 18],
        "floor": [1, 4, 7, 11, 14, 17],
        "ceil": [2, 5, 8, 12, 15, 18],
    }.items():
        yield Case("onnx.Resize", [ramp, None, None, [6]], np.array(picks), nearest_mode=rounding)
    yield resize(floats(2, 10), scales=[1, 0.7], coordinates="asymmetric", runtime=True)

    yield onnx_case("onnx.Resize", [x, [1, 1, 0.6, 1.5]], opset=10, runtime=True)
    yield onnx_case("onnx.Upsample", [x, [1, 1, 2, 1.5]], opset=9, runtime=True, mode="linear")
    yield onnx_case("onnx.Upsample", [x], opset=7, runtime=True, scales=[1.0, 1.0, 3.0, 1.5])
    yield Misuse("onnx.Resize", [x], "exactly one of scales and sizes")
    yield Misuse("onnx.Resize", [x, None, [2.0, 2.0]], "scales needs 4 entries")
    yield Misuse("onnx.Resize", [x, None, [1, 1, 0.0, 2]], "scales must be positive")
    yield Misuse("onnx.Resize", [x, None, [1, 1, np.inf, 2]], "cannot resize")
    yield Misuse("onnx.Resize", [x, None, None, [2, 3, -1, 2]], "must not be negative")
    yield Misuse("onnx.Resize", [x, None, [1.0] * 4], "mode must be one of", mode="area")

    line, quarters = floats(4), np.array([-3, 0, 5, 11, 14])
    along = {"axis": 0, "denominator": 4}
    yield Case("SampleNearest", [line, quarters], line[[0, 0, 1, 2, 3]], **along)
    yield Case("Interpolate", [line, quarters], lambda x, q: np.interp(q / 4, range(4), x), **along)


def sampling():
    x, grid = floats(2, 3, 4, 5), floats(2, 3, 6, 2, low=-2.5, high=2.5)
    filters = {"nearest": "nearest", "linear": "bilinear", "cubic": "bicubic"}
    paddings = ["zeros", "border", "reflection"]
    for mode, padding, corners in itertools.product(filters, paddings, [False, True]):
        options = filters[mode], padding, corners
        yield torch_case(
            "onnx.GridSample",
            [x, grid],
            lambda x, grid, options=options: F.grid_sample(x, grid, *options),
            mode=mode,
            padding_mode=padding,
            align_corners=corners,
        ).within(**BLENDS)
    yield torch_case(
        "GridSample",
        [floats(1, 2, 3, 1, 4), floats(1, 2, 2, 3, 3, low=-1.2, high=1.2)],
        lambda x, grid: F.grid_sample(x, grid, align_corners=False),
    ).within(**BLENDS)
    far = np.array([[[0.0], [1e30], [-np.inf]]], f32)
    yield Case("GridSample", [np.ones((1, 1, 3), f32), far], np.array([[[1, 0, 0]]], f32))
    yield Case("SampleAt", [x, [1], [2.5], [3.0]], lambda x, *_: x[1:, :, 2:, 3].mean(-1))
    yield Misuse("onnx.GridSample", [x, floats(2, 3, 6, 3)], "a grid of shape [2, 3, 6, 2]")

    yield torch_case(
        "onnx.AffineGrid",
        [floats(2, 2, 3), fixed([2, 1, 4, 5])],
        lambda theta, size: F.affine_grid(theta, size.tolist(), align_corners=False),
    )
    yield torch_case(
        "AffineGrid",
        [floats(2, 3, 4)],
        lambda theta: F.affine_grid(theta, [2, 1, 3, 2, 5], align_corners=True),
        sizes=[3, 2, 5],
        align_corners=True,
    )


def regions():
    x, images = floats(2, 3, 7, 9), np.array([1, 0, 1, 0, 1])
    boxes = np.array(
        [[1, 2, 15, 9], [-5, -4, 6, 30], [4, 4, 4, 4], [3.3, 0.9, 5.1, 12], [40, 40, 45, 45]], f32
    )
    common = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5, "runtime": True}
    for attrs in [
        {"opset": 10},
        {"opset": 16},
        {"opset": 16, "sampling_ratio": 2, "coordinate_transformation_mode": "output_half_pixel"},
        {"opset": 16, "mode": "max"},
    ]:
        yield onnx_case("onnx.RoiAlign", [x, boxes, images], **common | attrs).within(**BLENDS)
    none = [x, boxes[:0], images[:0]]
    yield Case("RoiAlign", none, np.zeros((0, 3, 2, 2), f32), bins=[2, 2])
    rois = np.concatenate([images[:, None].astype(f32), boxes], 1)
    pooled = {"pooled_shape": [2, 3], "spatial_scale": 0.5}
    yield onnx_case("onnx.MaxRoiPool", [x, rois], opset=21, runtime=True, **pooled)
    corner = [x, np.array([[0, 0, 2, 1]], f32), [1]]
    yield Case("RoiMaxPool", corner, x[1:, :, :2, :3].max((2, 3), keepdims=True), bins=[1, 1])
    yield Misuse("onnx.RoiAlign", [x, rois, images], "regions of shape [5, 4]")


def suppression():
    boxes, scores = floats(2, 12, 4, low=0), ints(2, 3, 12, low=0, high=8).astype(f32)
    for limits, attrs in [
        ([np.array([4]), [0.2], [2.0]], {}),
        ([2**62, 0.3], {"center_point_box": 1}),
        ([5, 0.5, 100.0], {}),
        ([], {}),
    ]:
        yield onnx_case("onnx.NonMaxSuppression", [boxes, scores, *limits], **attrs)
    chain = np.array([[[0, 0, 1, 4], [0, 1, 1, 5], [0, 2, 1, 6]]], f32)
    operands = [chain, np.array([[[3, 2, 1]]], f32), True, 9, 0.5]
    yield Case("NonMaxSuppression", operands, np.array([[0, 0, 0], [0, 0, 2]], i64))
    yield Misuse("onnx.NonMaxSuppression", [boxes[:, :5], scores], "boxes of shape [2, 12, 4]")


def cases():
    yield from resizing()
    yield from sampling()
    yield from regions()
    yield from suppression()
