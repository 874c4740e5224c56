"""How an ONNX file's inputs get their columns, and how its output meets the label."""

import json

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file
from small_models import (
    CLICK_JOB,
    FLOAT,
    INTEGER,
    Net,
    click_net,
    click_records,
    linear_net,
    outputs_with,
    sigmoid,
    write_records,
)

RANDOM = np.random.default_rng(2)
NUMBERS = RANDOM.normal(3, 2, (60, 3)).round(2).astype(np.float32)
ONE_STEP = "[train]\nmax_steps = 1\nminibatch_size = 60\ngrads_to_wait = 1\n"
PLAIN_SGD = "[optimizer]\nname = 'sgd'\nlearning_rate = 0.1\n"


def job(model="", data="train = 'data.csv'"):
    return f"[model]\ndef = 'net.onnx'\n{model}\n[data]\n{data}\n{ONE_STEP}{PLAIN_SGD}"


def write_numbers(edl, labels, **others):
    """The columns are not in the order of their names."""
    columns = {
        "z": NUMBERS[:, 0],
        "a": NUMBERS[:, 1],
        "m": NUMBERS[:, 2],
        **others,
        "label": labels,
    }
    edl.write_table("data.csv", [{name: columns[name][i] for name in columns} for i in range(60)])


def state_after(edl, text):
    edl.train(text)
    edl.result("export run --output state.safetensors")
    return load_file(edl / "state.safetensors")


def predicted(edl, field, data="data.csv"):
    edl.result(f"predict --checkpoint run --data {data} --output out.jsonl")
    return np.array(
        [json.loads(line)[field] for line in (edl / "out.jsonl").read_text().splitlines()]
    )


def error_of(edl, text):
    (edl / "job.toml").write_text(text)
    finished = edl.run("check job.toml --json")
    assert finished.returncode == 2, finished.stdout
    return json.loads(finished.stdout)["error"]


def test_a_regression_gets_its_numbers_and_label_as_written(edl):
    ratings = RANDOM.integers(1, 6, 60)
    write_numbers(edl, ratings, note=["good", "bad", "odd"] * 20)
    start = linear_net(edl / "net.onnx").tensors

    state = state_after(edl, job())

    errors = NUMBERS @ start["head.weight"][0] + start["head.bias"] - ratings
    expected = start["head.weight"] - 0.1 * 2 * errors @ NUMBERS / 60
    np.testing.assert_allclose(state["head.weight"], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("units", "ending"), [(2, None), (2, "Softmax"), (3, None), (3, "Softmax"), (3, "LogSoftmax")]
)
def test_logits_or_probabilities_train_by_cross_entropy(edl, units, ending):
    labels = np.arange(60) % units
    write_numbers(edl, labels)
    start = linear_net(edl / "net.onnx", units=units, ending=ending).tensors

    state = state_after(edl, job())

    odds = np.exp(NUMBERS @ start["head.weight"].T + start["head.bias"])
    errors = odds / odds.sum(1, keepdims=True) - np.eye(units)[labels]
    expected = start["head.weight"] - 0.1 * errors.T @ NUMBERS / 60
    np.testing.assert_allclose(state["head.weight"], expected, atol=1e-5)


def test_a_final_sigmoid_without_an_axis_gives_the_probability(edl):
    write_numbers(edl, np.arange(60) % 2)
    net = Net()
    y = net.op("Sigmoid", net.linear("head", net.input("features", FLOAT, 3), 3, 1))
    net.save(edl / "net.onnx", y=net.op("Squeeze", y, net.integers(1)))

    state = state_after(edl, job())

    expected = outputs_with(edl / "net.onnx", state, {"features": NUMBERS})
    np.testing.assert_allclose(predicted(edl, "probability"), expected, atol=1e-5)


def test_a_param_chooses_among_several_outputs(edl):
    write_numbers(edl, np.arange(60) % 2)
    net = Net()
    hidden = net.linear("body", net.input("features", FLOAT, 3), 3, 4)
    net.save(edl / "net.onnx", hidden=hidden, score=net.linear("head", hidden, 4, 1))

    assert "`hidden`, `score`" in error_of(edl, job())["message"]
    state = state_after(edl, job("params = {output = 'score'}"))
    assert not np.array_equal(state["head.weight"], net.tensors["head.weight"])


def test_a_transform_standardises_and_the_export_says_how(edl):
    write_numbers(edl, np.arange(60) % 2)
    linear_net(edl / "net.onnx")

    state = state_after(edl, job() + "[features.all]\ncolumns = '*'\ntransform = 'standardize'")

    columns = json.loads(safe_open(edl / "state.safetensors", "np").metadata()["columns"])
    mean, scale = ([columns[name][key] for name in "zam"] for key in ("mean", "scale"))
    np.testing.assert_allclose(mean, NUMBERS.mean(0), atol=1e-4)
    inputs = {"features": ((NUMBERS - mean) / scale).astype(np.float32)}
    expected = sigmoid(outputs_with(edl / "net.onnx", state, inputs))
    np.testing.assert_allclose(predicted(edl, "probability"), expected[:, 0], atol=1e-5)


@pytest.mark.parametrize("channels_last", [False, True])
def test_a_lone_input_takes_the_image_in_its_own_order(edl, channels_last):
    pixels = RANDOM.integers(0, 256, (60, 5, 6, 3), np.uint8)
    np.save(edl / "x_train.npy", pixels)
    np.save(edl / "y_train.npy", np.arange(60) % 2)
    images = (pixels if channels_last else pixels.transpose(0, 3, 1, 2)).astype(np.float32) / 255
    net = Net()
    x = net.op("Flatten", net.input("x", FLOAT, *images.shape[1:]))
    net.save(edl / "net.onnx", logits=net.linear("head", x, 90, 1))

    state = state_after(edl, job(data="train = 'x_train.npy'"))

    expected = sigmoid(outputs_with(edl / "net.onnx", state, {"x": images}))
    np.testing.assert_allclose(
        predicted(edl, "probability", "x_train.npy"), expected[:, 0], atol=1e-5
    )


def sum_of_places(edl, kind, length):
    """A model whose output shows each place of its one input."""
    net = Net()
    x = net.op("Cast", net.input("tokens", kind, length), to=FLOAT)
    net.save(edl / "net.onnx", logits=net.linear("head", x, length, 1))


@pytest.mark.parametrize("kind", [INTEGER, FLOAT])
@pytest.mark.parametrize("spelling", ["{}", "[{}]"])
def test_a_list_in_a_table_is_padded_to_the_inputs_length(edl, kind, spelling):
    lists = [[7, -1, 3][: 1 + i % 3] for i in range(60)]
    separator = " " if spelling == "{}" else ", "
    texts = [spelling.format(separator.join(map(str, items))) for items in lists]
    write_numbers(edl, NUMBERS[:, 0] + 1, tokens=texts)
    sum_of_places(edl, kind, 5)

    state = state_after(edl, job())

    padded = np.array([items + [0] * (5 - len(items)) for items in lists])
    expected = padded @ state["head.weight"][0] + state["head.bias"]
    np.testing.assert_allclose(predicted(edl, "prediction"), expected, rtol=1e-4)


def test_text_reaches_whole_numbers_only_as_stated_categories(edl):
    write_numbers(edl, NUMBERS[:, 0] + 1, tokens=["pear", "apple", "fig", ""] * 15)
    sum_of_places(edl, INTEGER, 1)

    assert "data.categorical" in error_of(edl, job())["hint"]
    state = state_after(edl, job(data="train = 'data.csv'\ncategorical = 'tokens'"))
    expected = np.array([3, 1, 2, 0] * 15) * state["head.weight"][0] + state["head.bias"]
    np.testing.assert_allclose(predicted(edl, "prediction"), expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"c", "a", "b"', '"c", "a"', "columns give 2 values"),
        ('"c", "a", "b"', '"c", "a", "click"', "is the label"),
        ('"user", "item"', '"user", "itme"', "no column `itme`"),
        ('"user", "item"', '"user", "a"', "not a whole number"),
        (', pair = ["user", "item"]', "", "input `pair` has no column"),
        ("pair =", "pairs =", "no input `pairs`"),
        ("[data]", "tables = ['body.*']\n[data]", "body.*"),
        ("[data]", "init_skip = ['haed.*']\n[data]", "matches no tensor"),
        ("[data]", "[features.user]\nembedding_dim = 3\n[data]", "does not apply"),
        ("[data]", "[features.a]\nmax_length = 3\n[data]", "no list"),
        ("[data]", "[features.history]\nmax_length = 3\n[data]", "takes at most 3"),
        ('"click"', '"click"\ntask = "multiclass"', "output `logits` is [records, 1]"),
        ('"net.onnx"', '"mlp"', "imported from an ONNX file"),
        ('"net.onnx"', '"other.onnx"', "is missing"),
    ],
)
def test_a_job_that_does_not_fit_its_file_is_refused(edl, old, new, words):
    write_records(edl / "clicks.jsonl", click_records(60))
    click_net(edl / "net.onnx")

    assert words in error_of(edl, CLICK_JOB.replace(old, new))["message"]


def test_a_list_is_never_cut_to_the_inputs_length(edl):
    write_records(edl / "clicks.jsonl", click_records(60))
    click_net(edl / "net.onnx", length=4)

    assert "has 5 values here" in error_of(edl, CLICK_JOB)["message"]


def test_a_role_for_a_column_that_no_input_takes_is_refused(edl):
    write_numbers(edl, np.arange(60) % 2, town=["a", "b", "c"] * 20)
    linear_net(edl / "net.onnx")

    text = job("inputs.features = ['z', 'a', 'm']", "train = 'data.csv'\ncategorical = 'town'")

    assert "`data.categorical` has no effect" in error_of(edl, text)["message"]
