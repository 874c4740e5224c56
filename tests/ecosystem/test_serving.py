"""Triton's client against /v2, and Prometheus's checker against both /metrics."""

import base64
import json
import random
import re
import struct
import subprocess
from contextlib import contextmanager
from http.client import HTTPConnection

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype
from workspace import BUILD, CHECKOUT, wait_until

ODD_NAME = 'plan "é"\\\nkind'
JOB = """
name = "my shop"
model.def = "deepfm"
data = {train = "shop.csv", ids = ["item", "past", "plan*"]}
features.past.separator = "|"
task = {bought = {}, stars = {type = "multiclass"}, spent = {}}
train = {minibatch_size = 16, epochs = 1}
"""
COLUMNS = {
    "price": np.array([0.1, np.nan, 12.5], np.float32),
    "visits": np.array([[3], [0], [70]], np.int64),
    "member": np.array([True, False, True]),
    ODD_NAME: np.array(["pro", "", "unheard of"], object),
    "item": np.array([103, 104, 2**63 + 1], np.uint64),
    "past": np.array([["101", "102"], ["", ""], ["103", ""]], object),
}
RECORDS = [
    dict(zip(COLUMNS, values, strict=True))
    for values in [
        (0.1, 3, True, "pro", 103, [101, 102]),
        (None, 0, False, None, 104, []),
        (12.5, 70, True, "unheard of", 2**63 + 1, [103]),
    ]
]


def write_shop(edl):
    draw = random.Random(1)
    rows = [
        {
            "price": round(draw.random(), 3),
            "visits": draw.randrange(99),
            "member": draw.choice(["true", "false"]),
            ODD_NAME: draw.choice(["basic", "pro"]),
            "item": draw.randrange(101, 108),
            "past": f"{draw.randrange(101, 108)}|{draw.randrange(101, 108)}",
            "bought": draw.choice(["yes", "no"]),
            "stars": draw.randrange(1, 4),
            "spent": round(draw.gauss(50, 9), 2),
        }
        for _ in range(96)
    ]
    edl.write_table("shop.csv", rows)


@contextmanager
def serving(edl, *options):
    """Yields the server's HOST:PORT."""
    command = [BUILD / "edl", "serve", "run", "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **edl.options) as server:
        try:
            yield server.stdout.readline().split("http://")[1].strip()
        finally:
            server.kill()


def ask(address, path, body=None):
    connection = HTTPConnection(address)
    connection.request("POST" if body else "GET", path, body and json.dumps(body))
    response = connection.getresponse()
    text = response.read().decode()
    assert response.status == 200, text
    return text


def predictions(address, records):
    return json.loads(ask(address, "/predict", {"records": records}))["predictions"]


def inputs_of(columns, **options):
    return [
        triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
        .set_data_from_numpy(array, **options)
        for name, array in columns.items()
    ]  # fmt: skip


def check_outputs(result, expected, names):
    assert [output["name"] for output in result.get_response()["outputs"]] == names
    for name in names:
        given = result.as_numpy(name)
        wanted = np.array([row[name] for row in expected], given.dtype)
        assert [v.decode() if isinstance(v, bytes) else v for v in given] == list(wanted)


def check_page(page):
    promtool = subprocess.check_output([CHECKOUT / "tests/ecosystem/promtool"], text=True).strip()
    command = [promtool, "check", "metrics"]
    checked = subprocess.run(command, input=page, capture_output=True, text=True, check=False)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")


def test_tritons_client_gets_what_predict_answers(edl):
    write_shop(edl)
    version = str(edl.train(JOB)["model_version"])
    with serving(edl) as address, triton.InferenceServerClient(address) as client:
        assert client.is_server_live()
        assert client.is_server_ready()
        assert client.is_model_ready("my shop")
        assert client.is_model_ready("my shop", version)
        assert not client.is_model_ready("my shop", version + "0")
        assert not client.is_model_ready("my shop 2")
        assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
        metadata = client.get_model_metadata("my shop")
        assert metadata["versions"] == [version]
        assert {"name": "past", "datatype": "BYTES", "shape": [-1, -1]} in metadata["inputs"]
        assert {"name": "price", "datatype": "FP64", "shape": [-1]} in metadata["inputs"]
        assert len(metadata["inputs"]) == len(COLUMNS)
        types = {output["name"]: output["datatype"] for output in metadata["outputs"]}
        assert [types[f"{task}.prediction"] for task in ("bought", "stars", "spent")] == [
            "BYTES",
            "INT64",
            "FP64",
        ]

        expected = predictions(address, RECORDS)
        check_outputs(client.infer("my shop", inputs_of(COLUMNS)), expected, list(expected[0]))

        # The client's JSON has no NaN, so the missing price goes as text.
        as_json = COLUMNS | {"price": np.array(["0.1", "NA", "12.5"], object)}
        outputs = [triton.InferRequestedOutput(name, binary_data=False) for name in types]
        result = client.infer(
            "my shop", inputs_of(as_json, binary_data=False), version, outputs, request_id='a "b"'
        )
        check_outputs(result, expected, list(types))
        assert result.get_response()["id"] == 'a "b"'
        assert result.get_response()["model_version"] == version

        first = {name: array[:1] for name, array in COLUMNS.items()}
        mixed = [outputs[1], triton.InferRequestedOutput("bought.prediction")]
        result = client.infer("my shop", inputs_of(first, binary_data=False), outputs=mixed)
        check_outputs(result, expected[:1], [output.name() for output in mixed])

        with pytest.raises(InferenceServerException, match="no column `price`"):
            client.infer("my shop", inputs_of(COLUMNS)[1:])
        with pytest.raises(InferenceServerException, match="no output `score`"):
            client.infer("my shop", inputs_of(COLUMNS), "", [triton.InferRequestedOutput("score")])

        page = ask(address, "/metrics")
        check_page(page)
        assert r'edl_serve_column_unseen_total{column="plan \"é\"\\' in page


def bitmap(shade):
    """A BMP file of 4 by 4 pixels."""
    header = struct.pack("<2sI4xIIiiHH24x", b"BM", 102, 54, 40, 4, 4, 1, 24)
    return header + bytes((shade * place) % 256 for place in range(48))


def test_images_go_in_as_files_and_a_layer_comes_out_as_one_tensor(edl):
    files = [bitmap(shade) for shade in range(1, 5)]
    for number, file in enumerate(files):
        (edl / f"images/{number % 2}").mkdir(parents=True, exist_ok=True)
        (edl / f"images/{number % 2}/{number}.bmp").write_bytes(file)
    edl.train(
        "model = {def = 'mlp', params = 'hidden=[5]'}\ndata.train = 'images'\ntrain.epochs = 1"
    )
    texts = [base64.b64encode(file).decode() for file in files]
    with (
        serving(edl, "--layer", "dense_1") as address,
        triton.InferenceServerClient(address) as client,
    ):
        rows = predictions(address, [{"image": text} for text in texts])
        expected = np.array([list(row.values()) for row in rows], np.float32)
        assert expected.shape == (4, 5)
        for images, binary in ((files, True), (texts, False)):
            inputs = inputs_of({"image": np.array(images, object)}, binary_data=binary)
            assert np.array_equal(client.infer("job", inputs).as_numpy("dense_1"), expected)


def test_promtool_passes_the_metrics_of_training(edl):
    write_shop(edl)
    (edl / "job.toml").write_text(JOB)
    line = "train job.toml --run-dir run --quiet --metrics-address 127.0.0.1:0"
    line += " --set train.epochs=1000000 --set checkpoint.every_steps=50"
    line += " --set data.validation_fraction=0.2"
    command = [BUILD / "edl", *line.split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, **edl.options) as training:
        try:
            address = re.search("http://(.*)/metrics", training.stderr.readline())[1]
            check_page(ask(address, "/metrics"))
            samples = ("edl_train_checkpoint_age_seconds ", "edl_train_validation{", "_rows{")

            def full_page():
                page = ask(address, "/metrics")
                return all(sample in page for sample in samples) and page

            page = wait_until(full_page)
        finally:
            training.terminate()
            training.communicate()
    check_page(page)
