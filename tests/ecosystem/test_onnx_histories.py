"""ONNX Runtime must predict what `edl predict` does from sequences and crosses."""

import random

import numpy as np
import pytest
from test_onnx import check_predictions, check_rows, column_for, export
from workspace import CHECKOUT


def history_rows(count, items, longest):
    """Lists are parallel, and may be empty or lack an item before their last."""
    draw = random.Random(count)
    rows = []
    for _ in range(count):
        item = int(items * draw.random() ** 2)
        past = [int(items * draw.random() ** 2) for _ in range(draw.randint(0, longest))]
        shops = [f"s{i % 5}" for i in past]
        if len(shops) > 2:
            shops[draw.randrange(len(shops) - 1)] = ""
        rows.append(
            {
                "item": f"i{item}",
                "shop": f"s{item % 5}",
                "items": "|".join(f"i{i}" for i in past),
                "shops": "|".join(shops),
                "label": int(item in past),
            }
        )
    return rows


def train_on_histories(edl, keys):
    """Returns rows with unseen items, and with longer lists than training's."""
    edl.write_table("train.csv", history_rows(400, 40, 6))
    edl.train(f'data.train = "train.csv"\ntrain.epochs = 3\n{keys}')
    rows = history_rows(100, 60, 9)
    edl.write_table("new.csv", rows)
    return rows


DIN = (
    'model = { def = "din", params = { target = ["item", "shop"], history = ["items", "shops"] } }'
)


@pytest.mark.parametrize(
    "features",
    [
        "",
        "items = { min_count = 20, max_length = 4 }\nshop.type = 'categorical'",
        "items = { hash_buckets = 11, max_length = 12 }\nshops.max_length = 3",
    ],
)
def test_din(edl, features):
    rows = train_on_histories(edl, f"{DIN}\n[features]\n{features}")
    session = check_rows(edl, "new.csv", rows)

    empty = [row | {"items": "", "shops": ""} for row in rows]
    edl.write_table("empty.csv", empty)
    inputs = {i.name: column_for(i, empty) for i in session.get_inputs()}
    no_places = {name: x[:, :0] if x.ndim == 2 else x for name, x in inputs.items()}
    check_predictions(edl, session, "empty.csv", no_places)


@pytest.mark.parametrize(("kind", "gap"), [("categorical", "?"), ("ids", -1)])
def test_a_missing_last_item_is_no_padding(edl, kind, gap):
    rows = train_on_histories(edl, f"{DIN}\nfeatures.shops.type = '{kind}'")
    rows = [row for row in rows if "|" in row["shops"]]
    for row in rows:
        row["shops"] = row["shops"].rpartition("|")[0] + "|"
    edl.write_table("new.csv", rows)
    session = export(edl)
    inputs = {i.name: column_for(i, rows) for i in session.get_inputs()}
    shops = next(x for name, x in inputs.items() if name.startswith("shops"))
    shops[np.arange(len(rows)), [row["shops"].count("|") for row in rows]] = gap
    check_predictions(edl, session, "new.csv", inputs)


def test_every_layer_on_sequences(edl):
    zoo = CHECKOUT / "tests/ecosystem/every_sequence_layer.toml"
    keys = f"""model = {{ def = "every_sequence_layer", zoo = "{zoo}" }}
        [features]
        item = {{ table = "item" }}
        items = {{ table = "item", combiner = "none", max_length = 5, min_count = 20 }}
        shops = {{ table = "shop", combiner = "none", max_length = 5, type = "ids" }}"""
    check_rows(edl, "new.csv", train_on_histories(edl, keys))


@pytest.mark.parametrize("model", ["linear", "deepfm"])
def test_crosses(edl, model):
    def rows_of(count, items):
        draw = random.Random(count)
        rows = history_rows(count, items, 3)
        return [row | {"age": draw.choice(["", "15", "30.5", "70"])} for row in rows]

    edl.write_table("train.csv", rows_of(400, 20))
    edl.train(f"""model.def = "{model}"
        data = {{ train = "train.csv", ids = ["item"] }}
        train.epochs = 3
        [features]
        age.boundaries = [18, 65]
        pair.cross = ["item", "shop"]
        triple = {{ cross = ["age", "shop", "item"], hash_buckets = 37 }}
        lists = {{ cross = ["items", "shops"], combiner = "sqrtn" }}""")
    rows = rows_of(100, 30)
    rows[1]["shop"] = rows[2]["item"] = ""
    edl.write_table("new.csv", rows)
    check_rows(edl, "new.csv", rows)
