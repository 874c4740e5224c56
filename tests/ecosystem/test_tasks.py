"""Several tasks in ONNX: an output for each in the export, and the outputs of an imported model."""

import csv
import json

import numpy as np
import pytest
from small_models import FLOAT, Net, sigmoid
from test_onnx import column_for, export

TASKS = """
[task.click]
[task.price]
[task.size]
[task.tags]
type = "multilabel"
"""


def write_shop(edl):
    random = np.random.default_rng(3)
    rows = []
    for index in range(120):
        a, b = random.normal(size=2).round(2)
        rows.append(
            {
                "a": str(a),
                "b": str(b),
                "shop": f"s{index % 5}",
                "click": str(int(a > 0)),
                "price": f"{20 + 3 * b:.2f}" if a > 0 else "",
                "size": "SML"[index % 3],
                "tags": "|".join(["new"] * int(a > b) + ["sale"] * int(b > 0)),
            }
        )
    edl.write_table("shop.csv", rows)
    return rows


def predictions(edl):
    edl.result("predict --checkpoint run --data shop.csv --output out.csv")
    rows = list(csv.DictReader((edl / "out.csv").read_text().splitlines()))
    return lambda *names: np.array([[float(row[name]) for name in names] for row in rows])


@pytest.mark.parametrize("model", ["mmoe", "tabular", "deepfm"])
def test_the_export_has_an_output_for_each_task(edl, model):
    rows = write_shop(edl)
    edl.train(f"model.def = '{model}'\ndata.train = 'shop.csv'\ntrain.epochs = 3\n{TASKS}")
    session = export(edl)
    values = session.run(None, {i.name: column_for(i, rows) for i in session.get_inputs()})
    outputs = dict(zip((output.name for output in session.get_outputs()), values, strict=True))
    expected = predictions(edl)

    def check(actual, *names):
        assert np.ptp(expected(*names), axis=0).max() > 0.003
        np.testing.assert_allclose(actual, expected(*names), atol=1e-4, rtol=0)

    assert len(outputs) == 5
    for task in ("click", "tags.new", "tags.sale"):
        check(outputs[f"{task}.probabilities"][:, 1:], f"{task}.probability")
    check(outputs["price.prediction"][:, None], "price.prediction")
    classes = json.loads(session.get_modelmeta().custom_metadata_map["size.classes"])
    check(outputs["size.probabilities"], *(f"size.probability_{name}" for name in classes))


def imported_job(tasks):
    return f"""model = {{def = "net.onnx", inputs.x = ["a", "b"]}}
data.train = "shop.csv"
train.max_steps = 1
optimizer = {{name = "sgd", learning_rate = 1e-9}}
{tasks}"""


def test_each_task_takes_an_output_of_an_imported_model(edl):
    x = np.array([[float(row["a"]), float(row["b"])] for row in write_shop(edl)])
    net = Net()
    net.input("x", FLOAT, 2)
    net.save(
        edl / "net.onnx",
        labels=net.op("Sigmoid", net.linear("tags", "x", 2, 2)),
        click=net.linear("click", "x", 2, 1),
    )
    tasks = "[task.click]\n[task.tags]\ntype = 'multilabel'\n"
    (edl / "job.toml").write_text(imported_job(tasks + "output = 'label'"))
    assert "`task.tags.output`" in edl.run("check job.toml").stderr

    edl.train(imported_job(tasks + "output = 'labels'"))
    actual = predictions(edl)
    for head, tasks in {"click": ["click"], "tags": ["tags.new", "tags.sale"]}.items():
        logits = x @ net.tensors[f"{head}.weight"].T + net.tensors[f"{head}.bias"]
        names = [f"{task}.probability" for task in tasks]
        np.testing.assert_allclose(actual(*names), sigmoid(logits), atol=1e-5)
