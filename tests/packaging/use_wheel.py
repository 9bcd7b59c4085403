"""Uses an installed package, after importing the named modules in their order.

usage: use_wheel.py EXAMPLES_DIR MODULE...
"""

import importlib
import sys
from pathlib import Path

examples = Path(sys.argv[1])
modules = {name: importlib.import_module(name) for name in sys.argv[2:]}
expander, np = modules["expander"], importlib.import_module("numpy")
assert (Path(expander.__file__).parent / "_core.pyi").exists()

x = np.random.default_rng(0).standard_normal((3, 768), np.float32)
expected = np.exp(x) / np.exp(x).sum(-1, keepdims=True)
lowered = expander.expand(examples / "softmax.xir", examples / "small.target")
lowered.save("lowered.onnx")
results = expander.compile("lowered.onnx")(x)

if "onnx" in modules:
    modules["onnx"].checker.check_model(lowered.to_onnx(), full_check=True)
    results += expander.compile(lowered.to_onnx())(x)
if "onnxruntime" in modules:
    results += modules["onnxruntime"].InferenceSession("lowered.onnx").run(None, {"x": x})
if torch := modules.get("torch"):
    results += expander.compile(lowered)(torch.from_numpy(x))
    if sys.argv[-1] == "torch":
        model, inputs = torch.nn.Softmax(-1), (torch.from_numpy(x),)
        results += expander.compile(torch.export.export(model, inputs))(x)
        results.append(torch.compile(model, backend="expander", fullgraph=True)(*inputs).numpy())
for result in results:
    np.testing.assert_allclose(result, expected, rtol=1e-5)
print(*modules, "agree in", len(results), "ways")
