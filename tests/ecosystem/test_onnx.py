"""ONNX Runtime must predict what `edl predict` does, from the same raw columns."""

import csv
import json
import os
import random
import re
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from workspace import BUILD, CHECKOUT

TABLE_MODELS = ["tabular", "linear", "mlp", "wide_deep", "deepfm", "dcn"]
ADULT_COLUMNS = [
    *("age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation"),
    *("relationship", "race", "sex", "capital-gain", "capital-loss", "hours-per-week"),
    *("native-country", "income"),
]


# The functions that the manual gives a client.
MANUAL = {}
exec((CHECKOUT / "docs/export.md").read_text().split("```python")[1].split("```")[0], MANUAL)


def padded(lists, filler):
    longest = max(map(len, lists))
    return [items + [filler] * (longest - len(items)) for items in lists]


def number_of(text):
    return np.nan if text.strip() in ("", "?") else float(text.strip("$%").replace(",", ""))


def column_for(declared, rows):
    """As docs/export.md tells a client to."""
    name, suffix = re.fullmatch(r"(.*?)(_hash|_seconds|_words|_float64|)", declared.name).groups()
    texts = [row[name] for row in rows]
    if len(declared.shape) == 2:
        split = MANUAL["words_of"] if suffix == "_words" else lambda text: text.split("|")
        texts = padded([split(text) for text in texts], "")
    values = np.array(texts, object)
    if declared.type == "tensor(string)":
        return values
    prepare = {"_hash": MANUAL["id_of"], "_seconds": MANUAL["seconds_of"]}.get(suffix, number_of)
    types = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(int64)": np.int64}
    return np.vectorize(prepare, [types[declared.type]])(values)


def export(edl):
    edl.result("export run --output model.onnx")
    onnx.checker.check_model(edl / "model.onnx", full_check=True)
    return onnxruntime.InferenceSession(edl / "model.onnx")


def check_predictions(edl, session, data, inputs):
    edl.result(f"predict --checkpoint run --data {data} --output out.csv")
    rows = list(csv.DictReader((edl / "out.csv").read_text().splitlines()))
    metadata = session.get_modelmeta().custom_metadata_map
    if metadata["task"] == "regression":
        expected = [float(row["prediction"]) for row in rows]
    elif metadata["task"] == "binary":
        expected = [[1 - float(row["probability"]), float(row["probability"])] for row in rows]
    else:
        classes = json.loads(metadata["classes"])
        expected = [[float(row[f"probability_{name}"]) for name in classes] for row in rows]
    # A model with the same output for every record could hide a wrong input.
    assert np.ptp(expected, axis=0).max() > 0.003
    (outputs,) = session.run(None, inputs)
    np.testing.assert_allclose(outputs, expected, atol=1e-4, rtol=0)
    (first,) = session.run(None, {name: values[:1] for name, values in inputs.items()})
    np.testing.assert_allclose(first, expected[:1], atol=1e-4, rtol=0)


def check_rows(edl, data, rows):
    session = export(edl)
    inputs = {i.name: column_for(i, rows) for i in session.get_inputs()}
    check_predictions(edl, session, data, inputs)
    return session


@pytest.mark.skipif("EDL_TEST_DATA" not in os.environ, reason="EDL_TEST_DATA is not set")
@pytest.mark.parametrize("model", TABLE_MODELS)
def test_raw_adult_rows(edl, model):
    adult = Path(os.environ["EDL_TEST_DATA"]) / "adult"
    edl.train(f"""model.def = "{model}"
        data = {{ train = "{adult}/adult.data", columns = {ADULT_COLUMNS}, label = "income" }}""")
    lines = (adult / "adult.test").read_text().splitlines()[1:2001]
    rows = list(csv.DictReader(lines, ADULT_COLUMNS))
    assert any(row["occupation"] == " ?" for row in rows)
    for row in rows[::7]:
        row["native-country"] = " Atlantis"
    for row in rows[::5]:
        row["age"] = row["workclass"] = ""
    edl.write_table("new.csv", rows)

    metadata = check_rows(edl, "new.csv", rows).get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == ["<=50K", ">50K"]


def shop_rows(count, kinds, label):
    draw = random.Random(count)

    def word(prefix):
        return draw.choice(["", *(f"{prefix}{i}" for i in range(kinds))])

    def words(prefix):
        return "|".join(word(prefix) or prefix for _ in range(draw.randrange(4)))

    rows = []
    for _ in range(count):
        age = draw.randrange(10, 40)
        row = {
            "age": draw.choice(["", *[str(age)] * 9]),
            "spent": draw.choice(["", str(draw.randrange(-50, 5000))]),
            "size": f"{draw.random():.2f}|{draw.random():.2f}",
            "probabilities": draw.choice([word("é"), "N/A"]),  # The name of the model's output.
            "floor": draw.choice(["1", "1.0", "+1", "2", "3.0", ""]),
            **{name: word("place") for name in ("from", "to", "user", "ad")},
            **{name: words("tag") for name in ("tags", "seen")},
        }
        rows.append({**row, "label": label(age)})
    return rows


SHOP_FEATURES = """
[features]
age = { type = "numeric" }
band = { columns = "age", boundaries = [18, 25, 35] }
spent = { transform = "log", fill = 2 }
size = { type = "numeric", separator = "|" }
probabilities = { type = "categorical", fill = "é1" }
floor = { type = "categorical" }
places = { columns = ["from", "to"], type = "categorical", table = "place" }
ad = { hash_buckets = 5, fill = "none" }
tags = { separator = "|", combiner = "mean" }
seen = { separator = "|", combiner = "sqrtn", hash_buckets = 7 }
"""
LABELS = {
    "binary": lambda age: "yes" if age > 20 else "no",
    "multiclass": lambda age: f"decade {age // 10}",
    "regression": lambda age: age / 7,
}


@pytest.mark.parametrize("task", LABELS)
@pytest.mark.parametrize("model", TABLE_MODELS)
def test_every_kind_of_feature(edl, model, task):
    edl.write_table("shop.csv", shop_rows(400, 4, LABELS[task]))
    user = "user = { hash_buckets = 9 }" if model == "linear" else 'user = { type = "ids" }'
    edl.train(f"""model.def = "{model}"
        data.train = "shop.csv"
        train = {{ minibatch_size = 16, epochs = 3 }}
        optimizer.learning_rate = 0.01
        {SHOP_FEATURES}{user}""")
    rows = shop_rows(200, 6, LABELS[task])
    edl.write_table("new.csv", rows)
    check_rows(edl, "new.csv", [{**row, "probabilities_2": row["probabilities"]} for row in rows])


def test_external_data_holds_the_weights_and_ids_and_gives_the_same_bits(edl):
    def clicks(count, users):
        draw = random.Random(users)
        return [
            {"user": f"u{draw.randrange(users)}", "site": "a", "x": f"{draw.random():.2f}"}
            | {"tags": f"t{draw.randrange(9)}|t{draw.randrange(users)}", "label": str(i % 2)}
            for i in range(count)
        ]

    edl.write_table("clicks.csv", clicks(2000, 1500))
    edl.train("""model.def = "deepfm"
        data = { train = "clicks.csv", ids = ["user", "site", "tags"] }
        features.tags.separator = "|"
        train.epochs = 1""")
    rows = clicks(3000, 2000)
    edl.write_table("new.csv", rows)
    single = check_rows(edl, "new.csv", rows)
    inputs = {i.name: column_for(i, rows) for i in single.get_inputs()}
    single_bytes = (edl / "model.onnx").stat().st_size

    (edl / "out").mkdir()
    result = edl.result("export run --output out/model.onnx --external-data")
    sizes = {path.name: path.stat().st_size for path in (edl / "out").iterdir()}
    assert sorted(sizes) == ["model.onnx", "model.onnx.data"]
    assert (result["data"], result["bytes"]) == ("out/model.onnx.data", sum(sizes.values()))
    assert sizes["model.onnx"] < single_bytes / 4
    moved = (edl / "out").rename(edl / "moved") / "model.onnx"
    onnx.checker.check_model(moved, full_check=True)
    outputs = onnxruntime.InferenceSession(moved).run(None, inputs)
    np.testing.assert_array_equal(outputs, single.run(None, inputs))

    # The data file is guarded too, and a refusal leaves the earlier export as it was.
    (edl / "model.onnx.data").symlink_to("clicks.csv")
    assert edl.run("export run --output model.onnx --external-data").returncode == 2
    assert (edl / "model.onnx").stat().st_size == single_bytes
    assert not list(edl.folder.glob("*.partial"))


@pytest.mark.parametrize(
    ("model", "lengths"),
    [
        ("tabular", (1, 5)),
        ("linear", (1, 5)),
        ("deepfm", (1, 5)),
        ("deepfm", (3, 3)),
        ("deepfm_functional_api", (9, 10)),
    ],
)
def test_libsvm_indices_and_values(edl, model, lengths):
    draw = random.Random(0)

    def write(name, count, indices, least, most):
        picks = [sorted(draw.sample(indices, draw.randint(least, most))) for _ in range(count)]
        rows = [{index: draw.choice([1, 0.5, 2]) for index in pick} for pick in picks]
        texts = [" ".join(f"{index}:{value}" for index, value in row.items()) for row in rows]
        (edl / name).write_text("".join(f"{i % 2} {text}\n" for i, text in enumerate(texts)))
        return rows

    write("train.libsvm", 300, range(1, 30), *lengths)
    rows = write("new.libsvm", 100, range(40), 1, min(10, lengths[1] + 2))
    if model == "linear":
        rows.append({3: 999999, 4: -999999})
        with (edl / "new.libsvm").open("a") as file:
            file.write("1 3:999999 4:-999999\n")
    edl.train(f'model.def = "{model}"\ndata.train = "train.libsvm"\ntrain.epochs = 5')
    inputs = {
        "features": np.array(padded([list(row) for row in rows], -1)),
        "values": np.array(padded([list(row.values()) for row in rows], 7), np.float32),
    }
    check_predictions(edl, export(edl), "new.libsvm", inputs)


def test_outliers_get_the_same_stand_ins(edl):
    draw = random.Random(0)
    rows = [{"x": f"{draw.random():.3f}", "y": str(draw.randrange(9))} for _ in range(200)]
    rows = [{**row, "label": float(row["x"]) + int(row["y"]) / 9} for row in rows]
    rows[3]["x"] = "999999"
    edl.write_table("train.csv", rows)
    edl.train("""model.def = "linear"
        data.train = "train.csv"
        features.y = { transform = "log", fill = -1e30 }""")
    for row, x, y in zip(rows, ["-1e30", "5", "20", ""], ["", "1e30", "-3", "40"], strict=False):
        row.update(x=x, y=y)
    edl.write_table("new.csv", rows)
    check_rows(edl, "new.csv", rows)


def typed_rows(count, years):
    draw = random.Random(count)
    words = ["Prize", "call", "£5", "Straße", "CAFE\u0301", "很好吃", "null.", "Привет!", "it's"]
    rows = []
    for _ in range(count):
        moment = datetime(2020, 1, 1) + timedelta(days=draw.uniform(*years) * 365)
        serial = 3_000_000_000 + draw.randrange(9)
        row = {
            "when": draw.choice(["", *(moment.isoformat() + zone for zone in ("", "Z", "-05:00"))]),
            "note": " ".join(draw.choices(words, k=draw.randrange(7))),
            "member": draw.choice(["True", "FALSE", "yes", "0", ""]),
            "price": f"${draw.randrange(5000):,}",
            "reading": str(serial),
            "region": draw.choice(
                ["NA", "", "EU", "  EU   ", " ", "Zürich", "Zu\u0308rich", "A  B"]
            ),
            "user": draw.choice(["100", "100.0", "007", "7", " é", "e\u0301"]),
            "shop_id": draw.choice(["12", "12.0", "13"]),
            "rate": "5" if years[0] == 0 else "700",
            "country": "US" if years[0] == 0 else draw.choice(["DE", ""]),
        }
        rows.append({**row, "label": serial % 10 + moment.hour / 10})
    return rows


@pytest.mark.parametrize("model", ["tabular", "linear", "deepfm"])
def test_dates_text_booleans_amounts_and_long_numbers(edl, model):
    edl.write_table("train.csv", typed_rows(600, (0, 2)))
    edl.train(f"""model.def = "{model}"
        data.train = "train.csv"
        train = {{ minibatch_size = 16, epochs = 3 }}
        features.user.hash_buckets = 50""")
    rows = typed_rows(300, (-130, 90)) + typed_rows(100, (-1, 3))
    rows[0]["region"] = ""  # The first record is also scored alone, when no text has a word.
    edl.write_table("new.csv", rows)
    names = {i.name for i in check_rows(edl, "new.csv", rows).get_inputs()}
    assert names - set(rows[0]) == {"when_seconds", "note_words", "user_hash", "reading_float64"}


def test_a_label_far_from_zero_comes_back_as_a_double(edl):
    rows = [{"x": str(i % 9), "label": 1_700_000_000.5 + i % 9} for i in range(90)]
    edl.write_table("train.csv", rows)
    edl.train('model.def = "linear"\ndata.train = "train.csv"')
    assert check_rows(edl, "train.csv", rows).get_outputs()[0].type == "tensor(double)"


@pytest.mark.parametrize("key", ["min_prediction = 2", 'loss = "poisson"'])
def test_a_bound_or_a_link_on_the_predictions_is_exported(edl, key):
    edl.write_table("train.csv", [{"x": str(i % 9), "label": 0.5 + i % 9} for i in range(90)])
    edl.train(f'model = {{ def = "linear", {key} }}\ndata.train = "train.csv"')
    rows = [{"x": str(x), "label": 0} for x in range(-20, 20)]
    edl.write_table("new.csv", rows)
    check_rows(edl, "new.csv", rows)


def write_pictures(edl, shape, **columns):
    """Writes pictures.jsonl, and returns the pictures as the model's input."""
    draw = np.random.default_rng(0)
    labels = np.arange(48) % 3
    pixels = (draw.random((48, *shape)) * (labels + 1)[:, None, None, None] * 85).astype(np.uint8)
    records = [
        {"label": int(label), "image": picture.flatten().tolist()}
        for label, picture in zip(labels, pixels, strict=True)
    ]
    (edl / "pictures.jsonl").write_text("\n".join(map(json.dumps, records)))
    return pixels.transpose(0, 3, 1, 2).astype(np.float32) / 255


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        *[(name, (28, 28, 1)) for name in ("mlp", "mnist", "mnist_subclass")],
        *[(name, (32, 32, 3)) for name in ("cifar10", "cifar10_subclass")],
        ("resnet50", (40, 48, 3)),
    ],
)
def test_images(edl, model, shape):
    images = write_pictures(edl, shape)
    edl.train(f"""model.def = "{model}"
        train = {{ minibatch_size = 8, epochs = 4 }}
        optimizer.learning_rate = 0.0003
        [data]
        train = "pictures.jsonl"
        [data.image]
        size = {list(shape[:2])}
        mean = {[0.2, 0.3, 0.4][: shape[2]]}
        std = {[0.5, 0.2, 0.3][: shape[2]]}""")
    check_predictions(edl, export(edl), "pictures.jsonl", {"image": images})


def test_every_layer(edl):
    draw = np.random.default_rng(0)
    pixels = draw.integers(128, size=(48, 6, 8, 3), dtype=np.uint8)
    pixels[:, 1, 1] = 0  # No text has a zero byte, so the strings are read as raw pixels.
    words = [[f"w{i}" for i in draw.integers(5, size=record % 4)] for record in range(48)]
    records = [
        {"label": i % 3, "image": pixels[i].tobytes().decode(), "words": words[i], "id": str(i % 5)}
        for i in range(48)
    ]
    (edl / "mixed.jsonl").write_text("\n".join(map(json.dumps, records)))
    edl.train(f"""model.def = "every_layer"
        model.zoo = "{CHECKOUT}/tests/ecosystem/every_layer.toml"
        data = {{ train = "mixed.jsonl", categorical = ["words", "id"] }}
        train = {{ minibatch_size = 8, epochs = 10 }}
        optimizer = {{ name = "adam", learning_rate = 0.01 }}""")
    inputs = {
        "image": pixels.transpose(0, 3, 1, 2).astype(np.float32) / 255,
        "words": np.array(padded(words, "")),
        "id": np.array([record["id"] for record in records]),
    }
    check_predictions(edl, export(edl), "mixed.jsonl", inputs)


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ('model.def = "swish_net"', "`swish`"),
        ('model.def = "mlp"\ndata.transform = "clip_outliers"', "`clip_outliers`"),
    ],
)
def test_a_plug_in_is_refused_by_name(edl, keys, named):
    zoo = BUILD / "tests/libplugin_example.so"
    edl.train(f'{keys}\nmodel.zoo = "{zoo}"\ndata.train = "synthetic:100"')
    finished = edl.run("export run --output model.onnx")
    assert finished.returncode == 2
    assert named in finished.stderr
    assert not list(edl.folder.glob("model.onnx*"))
