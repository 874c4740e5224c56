"""One table of records, as pyarrow holds it and as text, and a quick job to train on it."""

import csv
import datetime
import decimal
import random
import uuid

import pyarrow as pa

QUICK = "--set model.def=deepfm --set train.epochs=1 --set train.minibatch_size=512"


def records(count):
    """Has a column for each way of reading a value, with nulls in most."""
    draw = random.Random(1)
    start = datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)
    devices = [uuid.UUID(int=draw.getrandbits(128)) for _ in range(9)]
    columns = {
        "amount": (pa.float64(), lambda: draw.gauss(0, 1000)),
        "share": (pa.float32(), lambda: round(draw.random(), 4)),
        "half": (pa.float16(), lambda: draw.randrange(16) / 4),
        "count": (pa.int16(), lambda: draw.randrange(-5, 50)),
        "shop_id": (pa.int32(), lambda: draw.choice([3, 17, 70_000, -4])),
        "user_id": (pa.uint64(), lambda: 2**64 - 1 - draw.randrange(40)),
        "town": (pa.string(), lambda: draw.choice(["Nîmes", "Oslo", "NA", "7", " Rome "])),
        "member": (pa.bool_(), lambda: draw.random() < 0.5),
        "price": (pa.decimal128(9, 2), lambda: decimal.Decimal(draw.randrange(9999)).scaleb(-2)),
        "born": (pa.date32(), lambda: start.date() - datetime.timedelta(draw.randrange(9999))),
        "seen": (
            pa.timestamp("us", "Asia/Tokyo"),
            lambda: start + datetime.timedelta(milliseconds=draw.randrange(10**10)),
        ),
        "device": (pa.uuid(), lambda: draw.choice(devices)),
    }
    values = {
        name: [None if draw.random() < 0.05 else make() for _ in range(count)]
        for name, (_, make) in columns.items()
    }
    values["label"] = [(amount or 0) > draw.gauss(0, 500) for amount in values["amount"]]
    types = {name: column[0] for name, column in columns.items()} | {"label": pa.bool_()}
    return values, pa.table({name: pa.array(values[name], types[name]) for name in values})


def write_csv(path, values):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([list(values), *zip(*values.values(), strict=True)])


def digest(edl, data, options=""):
    return edl.result(f"train {data} --label label {QUICK} {options}")["weights_digest"]


def refusal(edl, line):
    finished = edl.run(line)
    assert finished.returncode == 2, finished.stderr
    return finished.stderr
