"""What PyTorch's newer exporter notes beside the operators decides how a model trains."""

import json

import numpy as np
import onnx
import pytest
from small_models import FLOAT, INTEGER, Net
from test_imported_inputs import NUMBERS, error_of, job, state_after, write_numbers

LABELS = (NUMBERS[:, 0] > 3).astype(int)


def save_with_notes(edl, net, logits, calls=None, outputs=""):
    """`calls` has, by a node's name, its function and arguments in PyTorch."""
    net.save(edl / "net.onnx", logits=logits)
    model = onnx.load(edl / "net.onnx")
    model.producer_name = "pytorch"
    for node in model.graph.node:
        if node.name in (calls or {}):
            function, arguments = calls[node.name]
            text = (
                f"%x = call[target=torch.ops.aten.{function}.default](args = ({arguments}), kwargs"
            )
            node.metadata_props.add(key="pkg.torch.onnx.fx_node", value=text)
    lines = [
        f"p_{name.replace('.', '_')}: PARAMETER target='{name}'"
        for name in net.tensors
        if "running" not in name
    ]
    model.graph.metadata_props.add(
        key="pkg.torch.export.ExportedProgram.graph_signature", value="\n".join([*lines, outputs])
    )
    onnx.save(model, edl / "net.onnx")


def warnings_of(edl):
    (edl / "job.toml").write_text(job())
    finished = edl.run("check job.toml")
    assert finished.returncode == 0, finished.stderr
    return finished.stderr


def test_a_batch_norm_that_is_called_twice_moves_its_statistics_in_turn(edl):
    write_numbers(edl, LABELS)
    net = Net()
    x = net.input("x", FLOAT, 3)
    first = net.batch_norm("norm", x, 3)
    passed_on = [net.op("Identity", f"norm.running_{name}") for name in ("mean", "var")]
    doubled = net.op("Add", x, x)
    second = net.op("BatchNormalization", doubled, "norm.weight", "norm.bias", *passed_on)
    call = ("_native_batch_norm_legit_functional", "%x, %w, %b, %m, %v, True")
    logits = net.linear("head", net.op("Mul", first, second), 3, 1)
    save_with_notes(edl, net, logits, dict.fromkeys([first, *passed_on, second], call))

    state = state_after(edl, job())

    mean = NUMBERS.mean(0)
    np.testing.assert_allclose(state["norm.running_mean"], 0.09 * mean + 0.2 * mean, rtol=1e-5)


def test_the_dropout_of_attention_stays_on_beside_other_modules_in_training(edl):
    write_numbers(edl, LABELS)
    net = Net()
    normal = net.batch_norm("norm", net.input("x", FLOAT, 3), 3)
    rate = net.op("Constant", value=onnx.numpy_helper.from_array(np.array(1 - 1e-6, np.float32)))
    dropped = net.op("Dropout", normal, rate)
    calls = {
        normal: ("batch_norm", "%x, %w, %b, %m, %v, True"),
        dropped: ("scaled_dot_product_attention", "%q, %k, %v"),
    }
    save_with_notes(edl, net, net.linear("head", dropped, 3, 1), calls)

    assert (state_after(edl, job())["head.weight"] == net.tensors["head.weight"]).all()


def test_a_detach_that_the_export_dropped_is_refused(edl):
    write_numbers(edl, LABELS)
    net = Net()
    bent = net.op("Tanh", net.linear("body", net.input("x", FLOAT, 3), 3, 3))
    save_with_notes(edl, net, net.linear("head", bent, 3, 1), {bent: ("tanh", "%detach_1,")})

    assert "dropped `detach()`" in error_of(edl, job())["message"]


def test_what_the_file_cannot_settle_gets_a_warning(edl):
    write_numbers(edl, LABELS)
    net = Net()
    body = net.linear("body", net.batch_norm("norm", net.input("x", FLOAT, 3), 3), 3, 3)
    calls = {body: ("linear", "%x, %p_body_weight, %p_body_bias")}
    updates = "add: BUFFER_MUTATION target='centre'"
    save_with_notes(edl, net, net.linear("head", body, 3, 1), calls, updates)

    warnings = warnings_of(edl)

    assert "`body.weight` under torch.no_grad()" in warnings
    assert "stay constant here: `centre`" in warnings
    assert "its BatchNorm will train" in warnings


@pytest.mark.parametrize("ending", ["ReduceMean", "ReduceMax"])
def test_an_output_that_is_made_of_probabilities_is_refused(edl, ending):
    write_numbers(edl, LABELS)
    net = Net()
    shares = net.op("Sigmoid", net.linear("head", net.input("x", FLOAT, 3), 3, 4))
    net.save(edl / "net.onnx", logits=net.op(ending, shares, net.integers(1)))

    assert "second sigmoid" in error_of(edl, job())["message"]


def test_a_negative_id_does_not_read_an_embedding_from_its_end(edl):
    edl.write_table("data.csv", [{"item": i % 5 - 1, "label": i % 2} for i in range(60)])
    net = Net()
    rows = net.op("Gather", net.weight("items.weight", 9, 3), net.input("item", INTEGER))
    net.save(edl / "net.onnx", logits=net.linear("head", rows, 3, 1))
    (edl / "job.toml").write_text(job())

    finished = edl.run("train job.toml --json")

    assert "the index -1 among 9 rows" in json.loads(finished.stdout)["error"]["message"]
