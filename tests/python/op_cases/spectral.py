"""Fourier transforms, windows and filter banks."""

import numpy as np
from op_harness import Case, Misuse, f32, f64, fixed, floats, i64
from op_oracles import onnx_case

SUMS = {"rtol": 1e-5, "atol": 2e-5}


def as_complex(x):
    return x[..., 0] + 1j * x[..., 1]


def as_pairs(z):
    return np.stack([z.real, z.imag], -1)


def transforms():
    real, pairs = floats(3, 7, 4, 1), floats(3, 6, 4, 2)
    for operands, attrs in [
        ([real], {"opset": 17}),
        ([real, i64.type(10), 1], {"onesided": 1}),
        ([pairs, 3], {}),
        ([pairs, None, i64.type(-4)], {"inverse": 1}),
        ([pairs], {"opset": 17, "inverse": 1, "onesided": 1}),
        ([pairs, 9, 1], {"inverse": 1, "onesided": 1}),
        ([pairs, 14, 1], {"inverse": 1, "onesided": 1}),
    ]:
        yield onnx_case("onnx.DFT", operands, **attrs).within(**SUMS)
    long = floats(2, 520, 2, dtype=f64)
    for attrs, formula in [
        ({}, lambda x: as_pairs(np.fft.fft(as_complex(x)))),
        ({"inverse": True, "length": 540}, lambda x: as_pairs(np.fft.ifft(as_complex(x), 540))),
    ]:
        yield Case("Dft", [long], formula, **attrs).within(atol=1e-11)
    yield Misuse("onnx.DFT", [floats(2, 4, 3)], "must be 1 or 2")
    yield Misuse("onnx.DFT", [pairs, None, -1], "last axis")
    yield Misuse("Dft", [pairs], "past the size of any tensor", length=2**63 - 25)

    signal = floats(2, 20, 1)
    yield onnx_case("onnx.STFT", [signal, i64.type(3), floats(8)], runtime=True).within(**SUMS)
    operands = [floats(2, 20, 2), 4, None, i64.type(5)]
    yield onnx_case("onnx.STFT", operands, onesided=0).within(**SUMS)
    yield Misuse("onnx.STFT", [signal, 3, floats(8), 6], "a window of shape [6]")


def windows():
    for kind in ["Hann", "Hamming", "Blackman"]:
        yield onnx_case(f"onnx.{kind}Window", [i64.type(9)])
        yield onnx_case(f"onnx.{kind}Window", [6], periodic=0, output_datatype=f64)
    hann = {"size": 7, "coefficients": [0.5, -0.5], "periodic": False}
    yield Case("CosineWindow", [], np.hanning(7).astype(f32), **hann)
    yield Misuse("onnx.HannWindow", [-1], "must not be negative")
    yield Misuse("onnx.HannWindow", [4], "output_datatype", output_datatype=8)

    yield onnx_case("onnx.MelWeightMatrix", [fixed(10), 64, 16000, 50.0, 7600.0], runtime=True)
    triangles = np.array([[0, 0], [0.5, 0], [1, 1], [0, 0.5], [0, 0]], f32)
    yield Case("TriangularFilters", [np.array([0, 2, 2, 4], f32)], triangles, bins=5)
    yield Misuse("onnx.MelWeightMatrix", [4, 16, 0, 0.0, 10.0], "sample rate")


def cases():
    yield from transforms()
    yield from windows()
