"""The importer gives what ONNX's own node tests expect, and what ONNX Runtime gives for MiniLM."""

import os
import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnx_run
import onnxruntime
import pytest
from onnx.backend.test.case.node import collect_testcases

TYPES = {
    "FLOAT", "DOUBLE", "FLOAT16", "BOOL", "INT8", "INT16", "INT32", "INT64",
    "UINT8", "UINT16", "UINT32", "UINT64",
}  # fmt: skip
# The cases that use only supported operators and types, and are still left out.
LEFT_OUT = {
    r"training|bernoulli": "they expect training mode, or NumPy's random numbers",
    r"gemm_(linear|high_rank)|mvn_epsilon|spacetodepth_crd": "they need an opset past 22",
    r"averagepool_3d.*pad_is_1_ceil_mode_is_True": "unlike PyTorch, it counts what ceil_mode adds",
    r"scatter.*(mul|max|min|mean)": "scatters only replace or add",
    r"tf_crop_and_resize": "it is TensorFlow's alone",
    r"with_argmax_2d_precomputed_strides": "it asks for column-major places",
}
LEAST_CASES = 1243


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from nodes_of(attribute.g)


def is_supported(case, operators):
    graph = case.model.graph
    types = [port.type.tensor_type.elem_type for port in (*graph.input, *graph.output)]
    for node in nodes_of(graph):
        types += [attribute.i for attribute in node.attribute if attribute.name == "to"]
    return all(onnx.TensorProto.DataType.Name(code) in TYPES for code in types) and all(
        node.op_type in operators and not node.domain for node in nodes_of(graph)
    )


def as_array(value):
    is_proto = isinstance(value, onnx.TensorProto)
    return onnx.numpy_helper.to_array(value) if is_proto else np.asarray(value)


def run_case(case, folder):
    """Inputs that are settings, such as a shape, become constants when the importer asks for it."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    # A case is written for its operator's latest version. Most past 22 only add types.
    for opset in model.opset_import:
        opset.version = min(max(opset.version, 11), 22)
    names = [port.name for port in model.graph.input]
    inputs = dict(zip(names, map(as_array, case.data_sets[0][0]), strict=True))
    while True:
        onnx.save(model, folder / "model.onnx")
        try:
            return onnx_run.run(folder / "model.onnx", folder, inputs.values())
        except onnx_run.RefusedError as error:
            asked = re.search(r"needs `(.*)` to be known", str(error))
            if not asked or not inputs:
                raise
        for name in [asked[1]] if asked[1] in inputs else list(inputs):
            value = onnx.numpy_helper.from_array(inputs.pop(name))
            model.graph.node.insert(0, onnx.helper.make_node("Constant", [], [name], value=value))
            model.graph.input.remove(next(p for p in model.graph.input if p.name == name))


def check_case(case, folder):
    run_case(case, folder)
    for index, expected in enumerate(map(as_array, case.data_sets[0][1])):
        actual = onnx_run.read_tensor(folder / f"output{index}", expected)
        assert actual.shape == expected.shape
        tolerance = 2e-3 if expected.dtype == np.float16 else 1e-5
        actual = actual.astype(expected.dtype).astype(float)
        np.testing.assert_allclose(
            actual, expected.astype(float), max(case.rtol, tolerance), tolerance
        )


def test_every_node_test_of_a_supported_operator_passes(tmp_path):
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    operators = onnx_run.operators()
    failures = []
    passed = 0
    for case in cases:
        if not is_supported(case, operators) or any(re.search(p, case.name) for p in LEFT_OUT):
            continue
        try:
            check_case(case, tmp_path)
            passed += 1
        except (AssertionError, ValueError, onnx_run.RefusedError) as error:
            failures.append(f"{case.name}: {' '.join(str(error).split())[:200]}")
    assert not failures, "\n".join(failures)
    assert passed >= LEAST_CASES


@pytest.mark.skipif("EDL_TEST_MINILM" not in os.environ, reason="needs Xenova/all-MiniLM-L6-v2")
def test_minilm_gives_what_onnx_runtime_gives(tmp_path):
    path = Path(os.environ["EDL_TEST_MINILM"]) / "onnx/model.onnx"
    ids = np.random.default_rng(0).integers(0, 30522, (3, 17))
    mask = (np.arange(17) < np.array([[17], [9], [2]])).astype(np.int64)
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids % 2}
    expected = onnxruntime.InferenceSession(path).run(None, inputs)[0]

    onnx_run.run(path, tmp_path, inputs.values(), records=3)

    actual = onnx_run.read_tensor(tmp_path / "output0", expected)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-5)
