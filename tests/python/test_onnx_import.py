"""ONNX files as people save them, and bad ones."""

import ml_dtypes
import numpy as np
import pytest
from harness import expander, run_model, write_model
from onnx_files import assert_same, export, ops_in, parse, run_in_ort

import onnx
from onnx import TensorProto, helper, numpy_helper

X = np.arange(600, dtype=np.float32).reshape(2, 300) / 8
W = np.linspace(-1, 1, 300, dtype=np.float32)
EXPECTED = np.abs(X * W) + W


def plain():
    model = parse(
        "g (float[n, 300] x) => (float[n, 300] y) {a = Mul(x, w) b = Abs(a) y = Add(b, w)}"
    )
    model.graph.initializer.append(numpy_helper.from_array(W, "w"))
    return model


def saved_with_external_data(folder, location="weights.bin", **entries):
    """The weights lie in weights.bin, whatever the model says."""
    model = plain()
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "weights.bin").write_bytes(W.tobytes())
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def run(folder, model, *inputs):
    return run_model(folder / "run", model, inputs, "interp")


def refusal(path):
    message = expander("expand", path, status=1).stderr
    assert path.name in message
    return message


def dims_of(model):
    return model.graph.input[0].type.tensor_type.shape.dim


def weight(model):
    return model.graph.initializer[0]


def replace(field, values):
    values = list(values)
    del field[:]
    field.extend(values)


def declare(model, name, dtype, shape):
    model.graph.value_info.append(helper.make_tensor_value_info(name, dtype, shape))


ORDINARY = {
    "unsorted nodes": lambda m: replace(m.graph.node, reversed(plain().graph.node)),
    "initializer listed as input": lambda m: m.graph.input.insert(
        0, helper.make_tensor_value_info("w", TensorProto.FLOAT, [300])
    ),
    "unnamed dimensions": lambda m: [dim.Clear() for dim in dims_of(m)],
    "dimensions of -1": lambda m: [setattr(dim, "dim_value", -1) for dim in dims_of(m)],
    "expression as a name": lambda m: setattr(dims_of(m)[0], "dim_param", "2*n + 1"),
    "stale shape": lambda m: declare(m, "a", TensorProto.FLOAT, [7, 7, 7]),
    "stale dtype": lambda m: declare(m, "b", TensorProto.INT8, [-5]),
    "stale weight": lambda m: declare(m, "w", TensorProto.FLOAT, [3]),
    "unknown name declared": lambda m: declare(m, "gone", TensorProto.FLOAT, [3]),
    "long domain name": lambda m: setattr(m.opset_import[0], "domain", "ai.onnx"),
    "listed floats": lambda m: weight(m).CopyFrom(
        helper.make_tensor("w", TensorProto.FLOAT, [300], W)
    ),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_file_gives_the_clean_result(tmp_path, name):
    model = plain()
    ORDINARY[name](model)
    assert_same(run(tmp_path, model, X), [EXPECTED])


def test_names_that_look_like_the_librarys_own_symbols_stay_apart(tmp_path):
    model = parse("g (float[?, a, b, c] x) => (float[?, a, b, c] y) {y = Neg(x)}")
    names = ["", "?0", "$1", "\\$1"]
    for dim, name in list(zip(dims_of(model), names, strict=True))[1:]:
        dim.dim_param = name
    x = np.ones((2, 3, 4, 5), np.float32)
    assert_same(run(tmp_path, model, x), [-x])
    assert [dim.dim_param for dim in dims_of(export(tmp_path, model))] == names


def test_sub_graph_may_capture_a_value_defined_further_down(tmp_path):
    model = parse("""g (bool c, float[2] x) => (float[2] y) {
        y = If(c) <then_branch = t () => (float[2] p) {p = Neg(late)},
                   else_branch = e () => (float[2] late2) {late2 = Abs(late)}>
        late = Add(x, x)}""")
    assert_same(run(tmp_path, model, np.array(True), W[:2]), [-2 * W[:2]])


def test_external_data_is_read_at_its_offset(tmp_path):
    path = saved_with_external_data(tmp_path, "sub/../weights.bin", offset=3, length=W.nbytes)
    (tmp_path / "sub").mkdir()
    (tmp_path / "weights.bin").write_bytes(b"pad" + W.tobytes() + b"more")
    assert_same(run(tmp_path, path, X), [EXPECTED])


def test_links_as_in_the_hugging_face_cache(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/main"
    saved_with_external_data(blobs)
    snapshot.mkdir(parents=True)
    for name, blob in [("model.onnx", "1a"), ("weights.bin", "2b")]:
        (blobs / name).rename(blobs / blob)
        (snapshot / name).symlink_to(f"../../blobs/{blob}")
    assert_same(run(tmp_path, snapshot / "model.onnx", X), [EXPECTED])


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializer(tmp_path, indices):
    model = parse("g (float[2, 3] x) => (float[2, 3] y) {y = Add(x, s)}")
    values = numpy_helper.from_array(np.float32([7, 9]), "s")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])
    model.graph.sparse_initializer.append(sparse)
    x = np.zeros((2, 3), np.float32)
    assert_same(run(tmp_path, model, x), [np.float32([[0, 7, 0], [0, 0, 9]])])


@pytest.mark.parametrize("raw", [True, False])
def test_every_numeric_dtype_is_read_and_written(tmp_path, raw):
    graph = helper.make_graph([], "g", [], [])
    for code in sorted(set(range(1, 29)) - {8, 14, 15}):
        dtype = helper.tensor_dtype_to_np_dtype(code)
        wanted = [1, 2, 0.5] if dtype == ml_dtypes.float8_e8m0fnu else [1, 0, -2, 1, -1]
        # Long enough to stay in the file, and odd so that narrow elements leave a byte half full.
        array = np.tile(wanted, 1001).astype(np.float32 if len(wanted) == 3 else int).astype(dtype)
        tensor = numpy_helper.from_array(array, f"c{code}")
        graph.initializer.append(
            tensor if raw else helper.make_tensor(tensor.name, code, array.shape, array)
        )
        graph.output.append(helper.make_tensor_value_info(tensor.name, code, array.shape))
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 28)])
    expected = [numpy_helper.to_array(tensor) for tensor in graph.initializer]
    written = {t.name: numpy_helper.to_array(t) for t in export(tmp_path, model).graph.initializer}
    for outputs in (run(tmp_path, model), [written[output.name] for output in graph.output]):
        assert [(a.dtype, a.tobytes()) for a in outputs] == [
            (a.dtype, a.tobytes()) for a in expected
        ]


def with_functions():
    """Nested calls, an attribute by reference and by default, and an operand left out."""
    return parse(
        """g (float[n] x) => (float[n] y, float[n] z) {
            y = local.Outer <slope = 0.25> (x)
            z = local.Outer (x)}
        <domain: "local", opset_import: ["" : 18, "local" : 1]>
        Outer <slope: float = 0.5> (a, high) => (r) {
            t = local.Inner <factor: float = @slope> (a)
            r = Clip(t, , high)}
        <domain: "local", opset_import: ["" : 18]>
        Inner <factor> (a) => (r) {r = LeakyRelu <alpha: float = @factor> (a)}""",
        domains=["local"],
    )


def test_functions_take_attributes_and_defaults(tmp_path):
    expected = [np.maximum(W, W * np.float32(slope)) for slope in (0.25, 0.5)]
    assert_same(run(tmp_path, with_functions(), W), expected)
    assert not export(tmp_path, with_functions()).functions


def test_kept_call_is_written_with_its_functions(tmp_path):
    result = export(tmp_path, with_functions(), "--keep", "local.Outer")
    assert ops_in(result) == ["Outer", "Outer"]
    assert [function.name for function in result.functions] == ["Inner", "Outer"]
    assert_same(run_in_ort(result, W), run_in_ort(with_functions(), W))


def test_function_with_external_data_is_inlined_for_export(tmp_path):
    model = parse(
        """g (float[300] x) => (float[300] y) {y = local.F(x)}
        <domain: "local", opset_import: ["" : 18]>
        F (a) => (r) {w = Constant <value = float {0}> () r = Add(a, w)}""",
        domains=["local"],
    )
    model.functions[0].node[0].attribute[0].t.CopyFrom(numpy_helper.from_array(W, "w"))
    source = tmp_path / "source" / "model.onnx"
    source.parent.mkdir()
    onnx.save(model, source, save_as_external_data=True, convert_attribute=True, location="data")
    assert_same(run_in_ort(export(tmp_path, source, "--keep", "local.F"), W), [W + W])


def test_overloads_are_told_apart(tmp_path):
    model = parse(
        """g (float[n] x) => (float[n] y, float[n] z) {y = local.F:neg (x) z = local.F (x)}
        <domain: "local", overload: "neg", opset_import: ["" : 18]> F (a) => (r) {r = Neg(a)}
        <domain: "local", opset_import: ["" : 18]> F (a) => (r) {r = Abs(a)}""",
        domains=["local"],
    )
    assert_same(run(tmp_path, model, W), [-W, abs(W)])
    result = export(tmp_path, model, "--keep", "local.F:neg")
    assert [(node.op_type, node.overload) for node in result.graph.node] == [
        ("F", "neg"),
        ("Abs", ""),
    ]
    assert_same(run_in_ort(result, W), [-W, abs(W)])


def nested_ifs(depth):
    """In the wire format, since Python's protobuf refuses to nest this deep."""

    def field(number, payload):
        length, size = len(payload), b""
        while length > 127:
            size, length = size + bytes([length & 127 | 128]), length >> 7
        return bytes([number << 3 | 2]) + size + bytes([length]) + payload

    graph = b""
    for _ in range(depth):
        graph = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, graph)))
    return b"\x08\x08" + field(8, b"\x10\x12") + field(7, graph)


def calling(bodies):
    header = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'
    functions = "".join(f"{header} F{i} (a) => (r) {{{body}}}" for i, body in enumerate(bodies))
    text = "g (float[2] x) => (float[2] y) {y = local.F0(x)}" + functions
    return parse(text, domains=["local"]).SerializeToString()


BAD_BYTES = {
    "is empty": lambda: b"",
    "truncated": lambda: plain().SerializeToString()[:-700],
    "Git LFS": lambda: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n",
    "zip archive": lambda: b"PK\x03\x04" + bytes(40),
    "another format": lambda: b'{"graph": {}}',
    "no graph": lambda: numpy_helper.from_array(W).SerializeToString(),
    "nest deeper than 64": lambda: nested_ifs(3000),
    "calls itself": lambda: calling(["r = local.F1(a)", "r = local.F0(a)"]),
    "functions nest deeper": lambda: calling([f"r = local.F{i + 1}(a)" for i in range(99)]),
    "functions expand to more than": lambda: calling(
        [f"t = local.F{i + 1}(a) r = local.F{i + 1}(t)" for i in range(40)]
    ),
    "expand to more than": lambda: calling(
        [f"t = local.F{i + 1}(a) r = local.F{i + 1}(t)" for i in range(25)]
        + [f"r = Constant <value_ints = {[1] * 20000}> ()"]
    ),
}


@pytest.mark.parametrize("cause", BAD_BYTES)
def test_bad_bytes_are_refused(tmp_path, cause):
    path = tmp_path / "bad.onnx"
    path.write_bytes(BAD_BYTES[cause]())
    assert cause in refusal(path)


def add_sparse(model, indices, shape):
    values = numpy_helper.from_array(np.float32([1]), "s")
    indices = numpy_helper.from_array(np.int64(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, shape))


BAD_MODELS = {
    "has a cycle": lambda m: replace(m.graph.node[0].input, ["x", "y"]),
    'node "b": nothing defines the value "q"': lambda m: replace(m.graph.node[1].input, ["q"]),
    'output "q": nothing defines': lambda m: setattr(m.graph.output[0], "name", "q"),
    '"a" is defined twice': lambda m: m.graph.node.append(helper.make_node("Neg", ["x"], ["a"])),
    "too many elements": lambda m: replace(weight(m).dims, [2**40, 2**40]),
    "negative size": lambda m: replace(weight(m).dims, [-300]),
    'initializer "w": f32[301] needs 1204 bytes': lambda m: replace(weight(m).dims, [301]),
    "needs 4000000000000 bytes": lambda m: replace(weight(m).dims, [10**12]),
    "but found 99": lambda m: setattr(weight(m), "data_type", 99),
    'input "x": the size -7': lambda m: setattr(dims_of(m)[1], "dim_value", -7),
    "rank 42": lambda m: [dims_of(m).add(dim_value=1) for _ in range(40)],
    'input "x" has no type': lambda m: m.graph.input[0].ClearField("type"),
    "IR version 99 is newer": lambda m: setattr(m, "ir_version", 99),
    "opset 99 is newer": lambda m: setattr(m.opset_import[0], "version", 99),
    "imports no opset": lambda m: m.ClearField("opset_import"),
    'not import the domain "other"': lambda m: setattr(m.graph.node[1], "domain", "other"),
    "attribute named opset": lambda m: m.graph.node[1].attribute.append(
        helper.make_attribute("opset", 3)
    ),
    "the index 6 lies outside": lambda m: add_sparse(m, [6], [2, 3]),
    "when dense": lambda m: add_sparse(m, [0], [2**20, 2**20]),
}


@pytest.mark.parametrize("cause", BAD_MODELS)
def test_bad_model_is_refused(tmp_path, cause):
    model = plain()
    BAD_MODELS[cause](model)
    assert cause in refusal(write_model(tmp_path, model))


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "gone.bin"}, "is missing"),
        ({"location": ""}, "no location"),
        ({"location": "."}, "not a regular file"),
        ({"location": "pointer.bin"}, "Git LFS"),
        ({"offset": 8}, "too short"),
        ({"offset": 2**64 - 1, "length": 2}, "too short"),
        ({"offset": "-1"}, "number of bytes"),
        ({"length": 8}, "needs 1200 bytes"),
        ({"location": "../other/weights.bin"}, "outside the model's folder"),
        ({"location": "{root}/other/weights.bin"}, "outside the model's folder"),
        ({"location": "link.bin"}, "outside the model's folder"),
    ],
)
def test_bad_external_data_is_refused(tmp_path, entries, cause):
    saved_with_external_data(tmp_path / "other")
    entries = {key: str(value).format(root=tmp_path) for key, value in entries.items()}
    path = saved_with_external_data(tmp_path / "own", **entries)
    (path.parent / "link.bin").symlink_to("../other/weights.bin")
    (path.parent / "pointer.bin").write_text("version https://git-lfs.github.com/spec/v1\n")
    message = refusal(path)
    assert 'initializer "w"' in message
    assert cause in message


def test_input_that_is_not_a_tensor_file_is_refused(tmp_path):
    path = write_model(tmp_path, plain())
    onnx.save(plain(), tmp_path / "x.pb", format="protobuf")
    options = ("--backend", "interp", "--output-dir", tmp_path)
    done = expander("run", path, "--input", tmp_path / "x.pb", *options, status=1)
    assert "x.pb: expected an ONNX tensor" in done.stderr
