"""Models as files: their formats, their weights, what is wrong with them, and the commands that take them."""

import io
import json
import os
import re
import signal
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from generators import GemmConfig, emit_mlir
from generators.cli import main
from generators.errors import InputError
from generators.importers import read_file
from generators.importers.model.formats import MAX_FILE_BYTES, Format, model_format
from generators.importers.model.mlir_text import text_without_weights
from generators.importers.model.onnx_weights import message_without_weights
from tests.support import eventually, processes_marked, start

PLAIN = GemmConfig(4, 6, 8, operand_element_type="f32")
LAYER = "3x2048x16_NT_f32_f32_f32_constB_bias_relu"


def layer(opset=17):
    """Its weights and its bias are both large enough to be left unread. The shape of its input is not."""
    values = np.random.default_rng(0).random
    constants = {"w": values((2048, 16), np.float32), "b": values(2048, np.float32), "shape": np.array([3, 16])}
    nodes = [
        helper.make_node("Reshape", ["x", "shape"], ["a"]),
        helper.make_node("Gemm", ["a", "w", "b"], ["y"], transB=1, name="dense"),
        helper.make_node("Relu", ["y"], ["z"]),
    ]
    x, z = (helper.make_tensor_value_info(*each) for each in [("x", 1, [3, 4, 4]), ("z", 1, [3, 2048])])
    initializers = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "layer", [x], [z], initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])


def ids(imported):
    return [config.id for config in imported.configs]


@pytest.mark.parametrize(
    ("name", "head", "format"),
    [
        ("x", b"\xef\xbb\xbf// Exported.\r\n\r\nmodule @m {", Format.TEXT),
        ("x.txt", b"#map = affine_map<(d0) -> (d0)>", Format.TEXT),
        ("x.mlir", b"ML\xefR\x0d", Format.BYTECODE),
        ("x.pb", layer().SerializeToString(), Format.ONNX),
        ("X.ONNX", b"damaged", Format.ONNX),
        ("run.sh", b"module load rocm\nrocblas-bench -m 1", None),
        ("x.csv", b"#M = rows\nM,N,K", None),
    ],
    ids=range(7),
)
def test_a_model_is_known_by_its_start_or_its_suffix(tmp_path, name, head, format):
    assert model_format(tmp_path / name, head) is format


def test_weights_are_cut_from_text_and_lines_keep_their_numbers():
    digits = "AB" * 100_000
    text = f'a dense<"0x{digits}"> : t\nb dense<"0x1234">\n{{-# w: "0x04000000{digits}" #-}}\n'
    kept = text_without_weights(io.BytesIO(text.encode()))
    assert kept == 'a dense_resource<cut_at_8> : t\nb dense<"0x1234">\n{-# w: "0x04000000" #-}\n'


def test_weights_are_cut_from_onnx_and_all_else_is_kept():
    model = layer()
    content = model.SerializeToString()
    kept = message_without_weights(io.BytesIO(content), model.DESCRIPTOR, end=len(content))
    model.graph.initializer[0].ClearField("raw_data")
    assert onnx.load_model_from_string(kept) == model


def test_onnx_of_an_old_opset_comes_through_a_pipe():
    command = [sys.executable, "-m", "generators", "--from", "/dev/stdin", "--list", "--dialect", "torch"]
    ran = subprocess.run(command, input=layer(opset=9).SerializeToString(), capture_output=True, check=True)
    assert (ran.stdout.decode(), ran.stderr) == (f"{LAYER}_viaTorch\n", b"")


def test_external_weights_are_not_needed_and_a_missing_shape_is_named(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(layer(), path, save_as_external_data=True, all_tensors_to_one_file=False, size_threshold=0)
    (tmp_path / "w").unlink()
    (tmp_path / "b").unlink()
    imported = read_file(path)
    assert (ids(imported), imported.notes) == ([LAYER], [])
    (tmp_path / "shape").unlink()
    with pytest.raises(InputError, match="external data 'shape' cannot be read"):
        read_file(path)


def test_bytecode_with_weights(tmp_path):
    config, path = GemmConfig(4, 64, 64, constant_rhs=True), tmp_path / "model.bin"
    command = [sys.executable, "-m", "iree.compiler.tools.scripts.iree_opt", "--emit-bytecode", "-o", path]
    subprocess.run(command, input=emit_mlir(config).encode(), check=True)
    assert read_file(path).configs == [config]
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"model\.bin: IREE cannot read it"):
        read_file(path)


def test_quantized_onnx(tmp_path):
    constants = {"w": np.arange(128, dtype=np.uint8).reshape(16, 8), "zero": np.uint8(0), "one": np.float32(0.1)}
    constants |= {"scales": np.arange(1, 9, dtype=np.float32), "zeros": np.arange(8, dtype=np.uint8)}
    nodes = [
        helper.make_node("DequantizeLinear", ["w", "scales", "zeros"], ["b"], axis=1),
        helper.make_node("MatMul", ["x", "b"], ["y"]),
        helper.make_node("QuantizeLinear", ["y", "one", "zero"], ["q"]),
        helper.make_node("MatMulInteger", ["i", "w", "zero", "zero"], ["j"]),
    ]
    described = [("x", TensorProto.FLOAT, [3, 16]), ("i", TensorProto.UINT8, [5, 16])]
    described += [("q", TensorProto.UINT8, [3, 8]), ("j", TensorProto.INT32, [5, 8])]
    x, i, q, j = (helper.make_tensor_value_info(*each) for each in described)
    initializers = [numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "quantized", [x, i], [q, j], initializers)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path := tmp_path / "m.onnx")
    imported = read_file(path)
    assert ids(imported) == ["3x8x16_NN_f32xui8_f32_f32_constB_zeroBrow_scaleBrow", "5x8x16_NN_ui8_i32_i32_constB"]
    assert re.search(r"dropped the elementwise ops after the GEMM: .*'MatMul that gives y'", imported.notes[0])


def test_a_gemm_that_a_flag_refuses_counts_once(tmp_path, capsys):
    (path := tmp_path / "m.mlir").write_text(emit_mlir(GemmConfig.parse("7x9x11_NN_i8_i32_i32_zeroAtensor")))
    assert main(["--from", str(path), "--list", "--dialect", "torch"]) == 2
    assert re.search(r"torch cannot say this.*\(on line \d+\)$", capsys.readouterr().err)


def unknown_op():
    model = layer()
    model.graph.node[1].op_type = "Nonesuch"
    model.graph.value_info.append(helper.make_tensor_value_info("y", TensorProto.FLOAT, [3, 2048]))
    return model.SerializeToString()


CANNOT_LOWER = b"""
func.func @f(%a: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
  %b = torch.operator "nonesuch"(%a) : (!torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
  return %b : !torch.vtensor<[2],f32>
}"""


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.mlir", b"func.func @f() {\n return\n}", ": no GEMM found: IREE lowers this model to no contraction"),
        ("m.mlir", b"func.func @f() {\n retu", ":2: IREE cannot read it: custom op 'retu' is unknown"),
        ("m.mlir", b"linalg.matmul_transpose_b", ":1: IREE cannot read it: this IREE no longer has linalg.matmul_t"),
        ("m.mlir", CANNOT_LOWER, ":3: IREE cannot lower it: failed to legalize operation 'torch.operator'"),
        ("m.onnx", unknown_op(), ': IREE cannot lower it: loc("dense"): failed to legalize'),
        ("m.onnx", layer().SerializeToString()[:50_000], ": not an ONNX model, or one that is damaged or cut short"),
        ("m.onnx", b"", ": no GEMM found: it is empty"),
        ("m.onnx", b"version git-lfs/spec/v1\n", ": a Git LFS pointer"),
    ],
    ids=range(8),
)
def test_a_bad_model_gets_one_line(tmp_path, capsys, name, content, message):
    (path := tmp_path / name).write_bytes(content)
    assert main(["--from", str(path), "--list"]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith(f"error: {path}{message}")


def test_a_model_past_the_limit(tmp_path):
    (path := tmp_path / "m.onnx").touch()
    os.truncate(path, MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit of 64 GiB"):
        read_file(path)
    path.unlink()


def test_without_onnx_the_extra_is_named(tmp_path, monkeypatch, capsys):
    onnx.save(layer(), path := tmp_path / "m.onnx")
    (tmp_path / "onnx.py").write_text("raise ModuleNotFoundError(name='onnx')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert main(["--from", str(path), "--list"]) == 2
    assert "pip install 'gemmcheck[onnx]'" in capsys.readouterr().err


def test_a_crash_of_the_worker_is_an_error(tmp_path):
    (tmp_path / "m.mlir").write_text(emit_mlir(PLAIN))
    command = start(tmp_path, "generators", "--from", "m.mlir", "--list", stderr=subprocess.PIPE, text=True)
    workers = eventually(lambda: [pid for pid in processes_marked(f"MARK={tmp_path}") if pid != command.pid])
    os.kill(min(workers), signal.SIGSEGV)
    assert command.communicate()[1] == "error: m.mlir: IREE crashed while reading it: Segmentation fault\n"
    assert command.returncode == 2


def test_the_generators_own_process_never_loads_iree_or_onnx():
    code = "import sys, generators.cli, generators.importers; sys.exit(bool({'iree', 'onnx'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_run_takes_a_model_and_never_writes_over_it(tmp_path):
    model = emit_mlir(GemmConfig(4, 6, 8, "N", "N", "f16", "f16", dynamic="M"))
    (tmp_path / "model").write_text(model)

    def run(*words):
        words = "runner", "run", "model", "--target", "cpu", "--only", "1x6x8*", *words
        command = start(tmp_path, *words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        return command.communicate()[1], command.returncode

    printed, status = run("--json", "results.json")
    assert status == 0
    assert "note: model: assumed 1 and 512" in printed
    assert "warning: model: the model sums in f16" in printed
    [result] = json.loads((tmp_path / "results.json").read_text())["results"]
    assert (result["id"], result["status"]) == ("1x6x8_NN_f16_f16_f16_dynM", "verified")

    printed, status = run("--json", "model")
    assert (status, (tmp_path / "model").read_text()) == (2, model)
    assert "would overwrite the input" in printed
