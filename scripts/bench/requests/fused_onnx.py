"""The benchmark's model as an ONNX graph written for speed.

`edl export` gives each column its own nodes, some 600 in all, and for one record their overhead is
most of ONNX Runtime's time. This graph treats all columns at once, with one lookup. It leaves out
missing values and outliers, which the benchmark's records do not have.
"""

import json
from pathlib import Path

import numpy as np
import onnx
from click_model import COUNTS, IDS, ClickModel
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

# Each line is an output, an operator and its inputs.
NODES = """
raised Add numbers one
logs Log raised
centred Sub logs means
scaled Div centred scales
vectors Gather embedding rows
flat Reshape vectors as_row
features Concat scaled flat
sums_1 Gemm features dense_1.weight dense_1.bias
hidden_1 Relu sums_1
sums_2 Gemm hidden_1 dense_2.weight dense_2.bias
hidden_2 Relu sums_2
deep Gemm hidden_2 dense_3.weight dense_3.bias
linear Gather wide rows
linear_sum ReduceSum linear
total ReduceSum vectors first_axis
square_of_sum ReduceSumSquare total
sum_of_squares ReduceSumSquare vectors
twice_pairs Sub square_of_sum sum_of_squares
pairs Mul twice_pairs half
logit Sum deep linear_sum pairs
probabilities Sigmoid logit
"""
ATTRIBUTES = {"Concat": {"axis": 1}, "Gemm": {"transB": 1}}


def write_fused_model(model: ClickModel, path: Path) -> None:
    """Write a graph from `ids` [26] and `numbers` [1, 13] to `probabilities` [1, 1]."""
    exported = model.result("export run --last --output weights.safetensors")
    stored = load_file(model.folder / "weights.safetensors")
    manifest = json.loads((model.folder / exported["checkpoint"] / "manifest.json").read_text())
    numeric = json.loads(manifest["features"])["inputs"][: len(COUNTS)]

    constants = {name: array for name, array in stored.items() if name.startswith("dense")}
    for layer in ("embedding", "wide"):
        tables = [stored[f"{layer}.{column}.weight"] for column in IDS]
        constants[layer] = np.concatenate([*tables, np.zeros_like(tables[0][:1])])
    constants |= {
        "means": np.array([column["mean"] for column in numeric], np.float32),
        "scales": np.array([column["scale"] for column in numeric], np.float32),
        "one": np.array(1, np.float32),
        "half": np.array(0.5, np.float32),
        "as_row": np.array([1, -1]),
        "first_axis": np.array([0]),
        "places": np.arange(len(IDS)),
    }
    # A key is an id plus its column's place, so that the columns can share one map.
    keys = np.concatenate(
        [stored[f"embedding.{name}.ids"].view(np.int64) + place for place, name in enumerate(IDS)]
    )
    nodes = [
        helper.make_node("Add", ["ids", "places"], ["keys"]),
        helper.make_node(
            "LabelEncoder",
            ["keys"],
            ["rows"],
            domain="ai.onnx.ml",
            keys_tensor=numpy_helper.from_array(keys),
            values_tensor=numpy_helper.from_array(np.arange(len(keys))),
            default_tensor=numpy_helper.from_array(np.array([len(keys)])),
        ),
    ]
    for output, operator, *inputs in map(str.split, NODES.strip().splitlines()):
        nodes.append(helper.make_node(operator, inputs, [output], **ATTRIBUTES.get(operator, {})))
    graph = helper.make_graph(
        nodes,
        "deepfm",
        [
            helper.make_tensor_value_info("ids", TensorProto.INT64, [len(IDS)]),
            helper.make_tensor_value_info("numbers", TensorProto.FLOAT, [1, len(COUNTS)]),
        ],
        [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, [1, 1])],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("ai.onnx.ml", 4)]
    whole = helper.make_model(graph, opset_imports=opsets, ir_version=9)
    onnx.save(whole, path, save_as_external_data=True, location=path.name + ".data")
