"""Seeded whole ONNX graphs, with ONNX Runtime as the judge of running and lowering them."""
