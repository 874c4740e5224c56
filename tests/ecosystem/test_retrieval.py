"""ONNX Runtime must give a retrieval model's scores and vectors as `edl predict` does."""

import csv
import random

import numpy as np
import onnx
import onnxruntime
import pytest
from test_onnx import column_for

JOB = """
model.def = "two_tower"
model.params = "query=[user,age,seen];item=[item,tags,price];dim=5;embedding_dim=4;width=8"
data.train = "train.csv"
features.item = { type = "ids", table = "items" }
features.seen = { type = "ids", table = "items", separator = "|" }
train = { epochs = 2, minibatch_size = 32 }
"""


def pairs(count, items):
    draw = random.Random(count)
    rows = []
    for _ in range(count):
        item = draw.randrange(items)
        seen = [f"i{draw.randrange(items)}" for _ in range(draw.randrange(4))]
        rows.append(
            {
                "user": f"u{draw.randrange(items)}",
                "age": str(draw.randrange(18, 70)),
                "seen": "|".join(seen),
                "item": f"i{item}",
                "tags": f"t{item % 3}|t{3 + item % 4}",
                "price": str(item / 4),
            }
        )
    return rows


@pytest.mark.parametrize(
    ("layer", "inputs", "tables"),
    [
        ("", {"user", "age", "seen_hash", "item_hash", "tags", "price"}, 3),
        ("query_tower", {"user", "age", "seen_hash"}, 2),
        ("item_tower", {"item_hash", "tags", "price"}, 2),
    ],
)
def test_export_has_just_its_inputs_and_agrees_with_predict(edl, layer, inputs, tables):
    edl.write_table("train.csv", pairs(400, items=20))
    edl.train(JOB)
    rows = pairs(50, items=25)  # Some users and items are new.
    edl.write_table("new.csv", rows)
    option = f"--layer {layer}" if layer else ""
    edl.result(f"export run {option} --output model.onnx")
    edl.result(f"predict --checkpoint run --data new.csv {option} --output out.csv")

    onnx.checker.check_model(edl / "model.onnx", full_check=True)
    weights = [tensor.name for tensor in onnx.load(edl / "model.onnx").graph.initializer]
    assert sum("embedding." in name and name.endswith(".weight") for name in weights) == tables
    session = onnxruntime.InferenceSession(edl / "model.onnx")
    assert {declared.name for declared in session.get_inputs()} == inputs
    feeds = {declared.name: column_for(declared, rows) for declared in session.get_inputs()}
    (outputs,) = session.run([layer or "prediction"], feeds)

    written = list(csv.DictReader((edl / "out.csv").read_text().splitlines()))
    if layer:
        expected = [[float(row[f"{layer}_{i}"]) for i in range(5)] for row in written]
    else:
        expected = [float(row["prediction"]) for row in written]
    assert np.ptp(expected, axis=0).max() > 0.1
    np.testing.assert_allclose(outputs, expected, atol=1e-4, rtol=0)
