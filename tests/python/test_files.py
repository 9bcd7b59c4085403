"""Files as people save them work, bad ones are refused with a cause, and none is half written."""

import gzip
import io
import os
import resource
import subprocess
import sys

import numpy as np
import pytest
from harness import BUILD, EXPANDER, ROOT, expander, write_model

import onnx

XIR = (ROOT / "examples/softmax.xir").read_text()
TARGET = (ROOT / "examples/small.target").read_text()
ARRAY = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
PB = onnx.numpy_helper.from_array(ARRAY).SerializeToString()
IDENTITY = "graph @main(%x: {}[{}]) {{ return %x }}"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0123\nsize 12345\n"
MEMORY_LIMIT_KIB = 2 << 20


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def npy_with_header(header, data=b""):
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + data


def npy_of_shape(shape):
    return npy_with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")


def pb_with(**fields):
    return onnx.TensorProto(**{"data_type": onnx.TensorProto.FLOAT, **fields}).SerializeToString()


def xir_with(node):
    return f"xir 1\ngraph @main(%x: f32[2]) {{\n{node}\nreturn %y\n}}".encode()


def arguments_to_read(path):
    """A command that reads `path` in the role that its extension gives it."""
    if path.suffix == ".xir":
        return ["expand", path]
    if path.suffix == ".target":
        return ["expand", ROOT / "examples/softmax.xir", "--target", path]
    model = write_model(path.parent, IDENTITY.format("f32", "2, 3, 4"))
    return ["run", model, "--input", path, "-o", path.parent / "out", "--backend", "interp"]


TEXT_FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace(" ", "\t"),
    "blank_lines": lambda text: "\n\n" + text.replace("\n", " \n\n"),
    "no_last_newline": str.rstrip,
    "comment": lambda text: "# größe 名前\n" + text,
}


@pytest.mark.parametrize("form", TEXT_FORMS)
@pytest.mark.parametrize(
    ("name", "text"), [("m.xir", XIR), ("t.target", TARGET)], ids=["xir", "target"]
)
def test_text_as_people_save_it(tmp_path, name, text, form):
    results = []
    for contents in [text, TEXT_FORMS[form](text)]:
        path = tmp_path / f"größe 名前 {name}"
        path.write_bytes(contents.encode())
        results.append(expander(*arguments_to_read(path)).stdout)
    assert results[0] == results[1]


TENSOR_FORMS = {
    "fortran.npy": npy(np.asfortranarray(ARRAY)),
    "big_endian.npy": npy(ARRAY.astype(">f4")),
    "both.npy": npy(np.asfortranarray(ARRAY.astype(">f4"))),
    "version_2.npy": npy(ARRAY, (2, 0)),
    "version_3.npy": npy(ARRAY, (3, 0)),
    "other_writer.npy": npy_with_header(
        '{"shape":(2L,3L,4L),"fortran_order":False,"descr":"=f4"}', ARRAY.tobytes()
    ),
    "UPPER.NPY": npy(ARRAY),
    "no_extension": npy(ARRAY),
    "raw.pb": PB,
    "listed.pb": pb_with(dims=ARRAY.shape, float_data=ARRAY.ravel()),
}


@pytest.mark.parametrize("name", TENSOR_FORMS)
def test_tensors_as_people_save_them(tmp_path, name):
    (tmp_path / name).write_bytes(TENSOR_FORMS[name])
    expander(*arguments_to_read(tmp_path / name))
    np.testing.assert_array_equal(np.load(tmp_path / "out/output_0.npy"), ARRAY, strict=True)


@pytest.mark.parametrize("shape", [(), (3,), (2, 0, 3)])
def test_every_numpy_dtype_goes_in_and_out(tmp_path, shape):
    dtypes = {"bool": "?", "f16": "f2", "f32": "f4", "f64": "f8"}
    dtypes |= {f"{kind}{8 * size}": f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)}
    arrays = {name: np.full(shape, 101, code) for name, code in dtypes.items()}
    for name, array in arrays.items():
        np.save(tmp_path / name, array.astype(array.dtype.newbyteorder(">")))
    inputs = ", ".join(f"%{name}: {name}{list(shape)}" for name in dtypes)
    model = write_model(tmp_path, f"graph @main({inputs}) {{ return %{', %'.join(dtypes)} }}")
    files = [tmp_path / f"{name}.npy" for name in dtypes]
    expander("run", model, "--input", *files, "-o", tmp_path, "--backend", "interp")
    for i, array in enumerate(arrays.values()):
        np.testing.assert_array_equal(np.load(tmp_path / f"output_{i}.npy"), array, strict=True)


FOREIGN = {
    "empty": (b"", "empty"),
    "lfs": (LFS_POINTER, "Git LFS pointer"),
    "gzip": (gzip.compress(b"data"), "gzip"),
    "zip": (b"PK\x03\x04" + bytes(30), "zip archive"),
    "page": (b"<!DOCTYPE html><html>404</html>", "HTML"),
}
BAD_FILES = {
    **{
        f"{n}.{kind}": case
        for n, case in FOREIGN.items()
        for kind in ("xir", "target", "npy", "pb")
    },
    "truncated.xir": (XIR[:-12].encode(), "the end of the text"),
    "newer.xir": (XIR.replace("xir 1", "xir 2").encode(), "format version 2"),
    "utf16.xir": (XIR.encode("utf-16"), "UTF-16"),
    "binary.xir": (PB, "binary"),
    "undefined.xir": (xir_with("%y = Neg(%z)"), ":3:10: %z is not defined"),
    "cycle.xir": (xir_with("%y = Neg(%z)\n%z = Neg(%y)"), ":3:10: %z is not defined"),
    "misspelt_op.xir": (xir_with("%y = Sofmax(%x)"), "did you mean Softmax"),
    "overflow.xir": (xir_with("%y = Iota() {size = 4294967296*4294967296}"), "overflows"),
    "short_data.xir": (xir_with('%y = Neg(f32[100000000000]"AAAA")'), "but there are 3"),
    "rank.xir": (xir_with(f"%y = Reshape(%x) {{shape = {[2] + [1] * 40}}}"), "limit of 32"),
    "long_sum.xir": (
        xir_with(f"%y = Iota() {{size = {'+'.join(f'n{i}' for i in range(10**5))}}}"),
        "4096",
    ),
    "nested.xir": (xir_with("%y = Op() {a = " + "[" * 10**6), "deeper than 64"),
    "misspelt_op.target": (b"onnx.Exp\nonnx.exp f32\nSofmax", "Softmax"),
    "dtype.target": (b"Add\nExp f33", ":2"),
    "rank.target": (b"Exp rank<=many", ":1"),
    "binary.target": (PB, "binary"),
    "text.npy": (b"1, 2, 3\n", "not a .npy file"),
    "truncated_magic.npy": (npy(ARRAY)[:3], "truncated"),
    "truncated_header.npy": (npy(ARRAY)[:40], "truncated"),
    "truncated_data.npy": (npy(ARRAY)[:-1], "truncated"),
    "extra_data.npy": (npy(ARRAY) + bytes(4), "needs 96 bytes"),
    "newer.npy": (npy(ARRAY).replace(b"NUMPY\x01", b"NUMPY\x04"), "format version 4"),
    "pickled.npy": (npy(np.array([{}], object)), 'dtype "O"'),
    "strings.npy": (npy(np.array(["a"])), 'dtype "U1"'),
    "complex.npy": (npy(ARRAY.astype(np.complex64)), 'dtype "c8"'),
    "records.npy": (npy(np.zeros(2, [("a", "f4")])), "records"),
    "negative.npy": (npy_of_shape((-1, 2)), "negative"),
    "huge.npy": (npy_of_shape((2**20, 2**20)), "truncated"),
    "overflow.npy": (npy_of_shape((2**62, 2**62)), "too many elements"),
    "past_64_bits.npy": (npy_of_shape((2**70,)), "64 bits"),
    "no_shape.npy": (npy_with_header("{'descr': '<f4'}"), "lacks"),
    "truncated.pb": (PB[:-5], "truncated"),
    "numpy.pb": (npy(ARRAY), "NumPy"),
    "short_data.pb": (pb_with(dims=[2**20, 2**20], raw_data=bytes(4)), "1048576"),
    "overflow.pb": (pb_with(dims=[2**62, 2**62]), "too many elements"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, name):
    contents, cause = BAD_FILES[name]
    path = tmp_path / f"input.{name.rpartition('.')[2]}"
    path.write_bytes(contents)
    command = [EXPANDER, *arguments_to_read(path)]
    # The limit on CPU time turns a hang into a failure, and does not depend on the machine's load.
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, preexec_fn=limit(resource.RLIMIT_CPU, 10)
    ) as process:
        message = process.stderr.read().decode(errors="replace").replace(str(tmp_path), "")
        _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) == 1, message
    assert path.name in message
    assert cause in message
    assert usage.ru_maxrss < MEMORY_LIMIT_KIB


def limit(kind, amount):
    return lambda: resource.setrlimit(kind, (amount, amount))


@pytest.mark.parametrize("extension", ["xir", "onnx", "dot"])
def test_a_full_disk_leaves_the_old_output_as_it_was(tmp_path, extension):
    out = tmp_path / f"out.{extension}"
    out.write_text("old")
    arguments = ["expand", ROOT / "examples/transformer.xir", "-o", out]
    done = expander(*arguments, status=1, preexec_fn=limit(resource.RLIMIT_FSIZE, 200))
    assert out.name in done.stderr
    assert out.read_text() == "old"
    assert list(tmp_path.iterdir()) == [out]


def test_a_full_disk_leaves_no_part_of_a_tensor(tmp_path):
    (tmp_path / "x.npy").write_bytes(npy(ARRAY))
    arguments = arguments_to_read(tmp_path / "x.npy")
    expander(*arguments, status=1, preexec_fn=limit(resource.RLIMIT_FSIZE, 150))
    assert not list((tmp_path / "out").iterdir())


def test_a_run_replaces_all_of_its_outputs_or_none(tmp_path):
    np.save(tmp_path / "x.npy", ARRAY)
    model = write_model(tmp_path, "graph @main(%x: f32[2, 3, 4]) { %y = Neg(%x) return %x, %y }")
    (tmp_path / "out/output_1.npy").mkdir(parents=True)
    (tmp_path / "out/output_0.npy").write_text("old")
    arguments = ["run", model, "-i", "x.npy", "-o", "out", "--backend", "interp"]
    assert "output_1.npy" in expander(*arguments, status=1, cwd=tmp_path).stderr
    assert (tmp_path / "out/output_0.npy").read_text() == "old"
    assert len(list((tmp_path / "out").iterdir())) == 2


def test_a_replaced_file_keeps_its_permissions_and_the_links_to_it(tmp_path):
    model = write_model(tmp_path, XIR)
    link, out = tmp_path / "link.xir", tmp_path / "out.xir"
    link.symlink_to(out.name)
    expander("expand", model, "-o", link)
    out.chmod(0o664)
    expander("expand", model, "-o", link, umask=0o077)
    assert link.is_symlink()
    assert out.read_text() == expander("expand", model).stdout
    assert out.stat().st_mode & 0o777 == 0o664


def test_a_pipe_gives_text_or_is_refused_as_a_pipe():
    assert "ReduceMax" in expander("expand", "/dev/stdin", input=f"\n{XIR}").stdout
    assert "from a pipe" in expander("expand", "/dev/stdin", input="\x08\x08", status=1).stderr


def test_the_output_may_be_the_input(tmp_path):
    model = write_model(tmp_path, XIR)
    expected = expander("expand", model).stdout
    expander("expand", model, "-o", model)
    assert model.read_text() == expected

    (tmp_path / "out").mkdir()
    np.save(tmp_path / "out/output_0.npy", ARRAY)
    model = write_model(tmp_path, IDENTITY.format("f32", "2, 3, 4"))
    expander(
        "run", model, "-i", "output_0.npy", "-o", ".", "--backend", "interp", cwd=tmp_path / "out"
    )
    np.testing.assert_array_equal(np.load(tmp_path / "out/output_0.npy"), ARRAY)


def test_an_outputs_name_never_becomes_a_path(tmp_path):
    np.save(tmp_path / "x.npy", ARRAY)
    model = write_model(tmp_path, 'graph @main(%x: f32[2, 3, 4]) { return %x as "../escaped" }')
    expander("run", model, "-i", "x.npy", "-o", "out", "--backend", "interp", cwd=tmp_path)
    names = {path.name for path in tmp_path.rglob("*")}
    assert names == {"x.npy", "model.xir", "out", "output_0.npy"}


def test_the_fuzzers_seeds_and_past_finds_do_no_harm(tmp_path):
    subprocess.run([sys.executable, ROOT / "tests/fuzz/write_seeds.py", tmp_path], check=True)
    for folder in tmp_path.iterdir():
        files = list(folder.iterdir())
        assert files
        environment = {**os.environ, "EXPANDER_FUZZ_READER": folder.name}
        subprocess.run([BUILD / "bin/expander_fuzzer", *files], check=True, env=environment)
