"""Data, outputs and mirrors in a real S3 server."""

import gzip
import io
import itertools
import json
import os
import random
import shlex
import shutil
import struct
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.fs
import pyarrow.parquet
import pytest
from s3_server import KEY, SECRET, Server, aws_variables
from workspace import BUILD, wait_until

HEADER = "user,item,price,clicked\n"
JOB = """
[model]
def = "deepfm"
params = "hidden=[8];embedding_dim=4"
[data]
train = "train.csv"
label = "clicked"
ids = ["user", "item"]
[train]
minibatch_size = 16
epochs = 1
[cluster]
workers = 1
threads = 1
"""
BUCKET_NUMBERS = itertools.count()


def click_lines(count, users=40):
    draw = random.Random(1)
    return [
        f"u{n % users},i{draw.randrange(7)},{draw.randrange(100)},{'yes' if n % 2 else 'no'}\n"
        for n in range(count)
    ]


def table_bytes(write, text, **options):
    sink = io.BytesIO()
    write(pyarrow.csv.read_csv(io.BytesIO(text.encode())), sink, **options)
    return sink.getvalue()


class Bucket:
    def __init__(self, server):
        self.name = f"bucket-{next(BUCKET_NUMBERS)}"
        self.url = f"s3://{self.name}"
        self.files = pyarrow.fs.S3FileSystem(
            access_key=KEY,
            secret_key=SECRET,
            region="us-east-1",
            endpoint_override=f"http://127.0.0.1:{server.port}",
            allow_bucket_creation=True,
            allow_delayed_open=True,
        )
        self.files.create_dir(self.name)

    def put(self, key, content):
        with self.files.open_output_stream(f"{self.name}/{key}", compression=None) as stream:
            stream.write(content.encode() if isinstance(content, str) else content)

    def get(self, key):
        with self.files.open_input_file(f"{self.name}/{key}") as stream:
            return stream.read()

    def keys(self, folder):
        selector = pyarrow.fs.FileSelector(f"{self.name}/{folder}", True, recursive=True)
        found = self.files.get_file_info(selector)
        return sorted(info.path.removeprefix(self.name + "/") for info in found if info.is_file)

    def versions(self):
        manifests = (key for key in self.keys("copy") if key.endswith("/manifest.json"))
        return sorted(int(key.split("/")[1].removeprefix("version-")) for key in manifests)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server"))
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in aws_variables(server.port).items():
            patch.setenv(name, value)
        yield server
    server.stop()


@pytest.fixture
def bucket(server, edl):
    assert edl.environment["AWS_ENDPOINT_URL"] == f"http://127.0.0.1:{server.port}"
    (edl / "job.toml").write_text(JOB)
    (edl / "train.csv").write_text(HEADER + "".join(click_lines(320)))
    return Bucket(server)


pytestmark = pytest.mark.usefixtures("server")


def digest_of(edl, data, options=""):
    setting = shlex.quote(f"data.train={data}")
    return edl.result(f"train job.toml --set {setting} {options}")["weights_digest"]


def refusal(edl, line):
    finished = edl.run(line)
    assert finished.returncode == 2, finished.stderr
    return finished.stdout + finished.stderr


@contextmanager
def running(edl, line):
    """Starts a command whose messages go to the file `messages`."""
    with (edl / "messages").open("w") as messages:
        command = [BUILD / "edl", *shlex.split(line), "--json"]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=messages, **edl.options)
    with process:
        try:
            yield process
        finally:
            process.kill()


def test_every_format_gives_the_digest_of_the_local_file(edl, bucket):
    text = (edl / "train.csv").read_text()
    records = pyarrow.csv.read_csv(edl / "train.csv").to_pylist()
    objects = {
        "t.csv": text,
        "t.csv.gz": gzip.compress(text.encode()),
        "t.jsonl": "".join(json.dumps(record) + "\n" for record in records),
        "t.parquet": table_bytes(pyarrow.parquet.write_table, text, row_group_size=100),
        "t.arrow": table_bytes(pyarrow.feather.write_feather, text),
    }
    expected = digest_of(edl, "train.csv")
    for key, content in objects.items():
        bucket.put(key, content)
        assert digest_of(edl, f"{bucket.url}/{key}") == expected, key


def test_arrays_and_images_give_the_digest_of_the_local_files(edl, bucket):
    draw = np.random.default_rng(0)
    for folder in ("arrays", "images/cat", "images/dog"):
        (edl / folder).mkdir(parents=True)
    np.save(edl / "arrays/x.npy", draw.random((64, 3), dtype=np.float32))
    np.save(edl / "arrays/y.npy", np.arange(64) % 2)
    names = [f"images/{kind}/{n}.bmp" for kind in ("cat", "dog") for n in range(20)]
    bitmap_header = struct.pack("<2sI4xIIiiHH24x", b"BM", 102, 54, 40, 4, 4, 1, 24)
    for name in names:
        (edl / name).write_bytes(bitmap_header + draw.bytes(48))
    (edl / "paths.csv").write_text("path,label\n" + "".join(f"{n},{n[7:10]}\n" for n in names))
    for name in [*names, "arrays/x.npy", "arrays/y.npy", "paths.csv"]:
        bucket.put(name, (edl / name).read_bytes())
    (edl / "job.toml").write_text("[model]\ndef = 'mlp'\n[train]\nepochs = 1\n")

    for data in ("arrays/x.npy", "images", "paths.csv"):
        assert digest_of(edl, f"{bucket.url}/{data}") == digest_of(edl, data), data


def test_over_a_thousand_keys_are_read_in_order_with_few_requests(edl, bucket, server):
    lines = click_lines(2200)
    (edl / "train.csv").write_text(HEADER + "".join(lines))
    with ThreadPoolExecutor(4) as pool:
        parts = {
            f"all/part-{n}.csv": HEADER + "".join(lines[2 * n : 2 * n + 2]) for n in range(1100)
        }
        list(pool.map(bucket.put, parts, parts.values()))
    bucket.put("all/_SUCCESS", "")
    expected = digest_of(edl, "train.csv")

    assert digest_of(edl, f"{bucket.url}/all/") == expected
    assert digest_of(edl, f"{bucket.url}/all/part-*.csv") == expected
    server.forget_traffic()
    edl.result(f"check job.toml --set data.train={bucket.url}/all/")
    assert len(server.relay.requests) < 200  # The files were imported already.


def test_odd_keys_globs_and_partitions_are_read_as_on_a_disk(edl, bucket):
    names = [
        "a b",
        "c+d",
        "e%20f",
        "g&h=i",
        "j#k",
        "l?m",
        "n[1]",
        "o'p\"q",
        "r@s:t",
        "ü 日本",
        "v*",
    ]
    lines = click_lines(20 * len(names))
    for number, name in enumerate(names):
        key = f"odd data/day={number % 3}/{name}.csv"
        (edl / key).parent.mkdir(parents=True, exist_ok=True)
        (edl / key).write_text(HEADER + "".join(lines[20 * number : 20 * number + 20]))
        bucket.put(key, (edl / key).read_text())

    assert "day" in edl.run(f"check job.toml --set 'data.train={bucket.url}/odd data'").stdout
    for data in ("odd data", "odd data/**/*.csv", "odd data/day=[12]", "odd data/day=0/n[1].csv"):
        assert digest_of(edl, f"{bucket.url}/{data}") == digest_of(edl, data), data
    output = f"{bucket.url}/out/ü +%41?#.csv"
    edl.result(f"predict job.toml --data train.csv --output '{output}'")
    assert bucket.keys("out") == ["out/ü +%41?#.csv"]


def test_an_object_is_imported_again_only_when_it_has_changed(edl, bucket, server):
    text = HEADER + "".join(click_lines(100_000))
    check = f"check job.toml --set data.train={bucket.url}/t.csv"
    bucket.put("t.csv", text)
    edl.result(check)

    server.forget_traffic()
    assert edl.result(check)["classes"] == ["no", "yes"]
    assert sum(server.relay.downloads) < len(text) / 2
    bucket.put("t.csv", text.replace("yes", "oui"))
    assert edl.result(check)["classes"] == ["no", "oui"]


def test_only_the_needed_columns_of_parquet_are_downloaded(edl, bucket, server):
    table = pyarrow.csv.read_csv(edl / "train.csv")
    draw = random.Random(0)
    table = table.append_column("notes", pa.array(draw.randbytes(8000).hex() for _ in range(320)))
    pyarrow.parquet.write_table(table, edl / "wide.parquet")
    bucket.put("wide.parquet", (edl / "wide.parquet").read_bytes())
    edl.result("train job.toml")

    server.forget_traffic()
    assert edl.result(f"evaluate job.toml --data {bucket.url}/wide.parquet")["records"] == 320
    assert sum(server.relay.downloads) < (edl / "wide.parquet").stat().st_size / 4


def test_parquet_that_is_replaced_after_its_footer_was_read_is_refused(
    edl, bucket, server, monkeypatch
):
    def content(offset):  # Each has the same footer.
        sink = io.BytesIO()
        table = pa.table({"price": np.arange(20_000.0) + offset, "clicked": [0, 1] * 10_000})
        plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
        pyarrow.parquet.write_table(table, sink, **plain)
        return sink.getvalue()

    def replace_at_first_column(request):
        if b"range: bytes=4-" in request.lower():
            bucket.put("a.parquet", content(next(offsets)))

    offsets = itertools.count(1)
    bucket.put("a.parquet", content(0))
    monkeypatch.setattr(server.relay, "asked", replace_at_first_column)
    finished = edl.run(f"check {bucket.url}/a.parquet --label clicked")
    assert finished.returncode == 1
    assert "it was replaced while it was read" in finished.stderr


def test_what_is_missing_is_named(edl, bucket):
    bucket.put("day/train.csv", HEADER)

    def trained_on(url):
        return refusal(edl, f"train job.toml --set 'data.train={url}'")

    assert "did you mean `train.csv`" in trained_on(f"{bucket.url}/day/trian.csv")
    assert "no file matches" in trained_on(f"{bucket.url}/day/*.parquet")
    assert "bucket" in trained_on("s3://absent/train.csv")
    assert "bucket" in trained_on("s3://")
    assert "bucket" in refusal(edl, "train job.toml --set checkpoint.mirror=s3://absent/copy")
    assert "does not exist" in refusal(edl, f"export {bucket.url}/run --output m.onnx")
    assert not (edl / "runs").exists()


@pytest.mark.parametrize("variable", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_wrong_credentials_are_refused_before_any_work(edl, bucket, variable):
    bucket.put("t.csv", (edl / "train.csv").read_text())
    edl.result("train job.toml --run-dir run")
    edl.environment[variable] = "not-the-right-one"

    for line in (
        f"train job.toml --set data.train={bucket.url}/t.csv",
        f"train job.toml --set data.train={bucket.url}/*.csv",
        f"train job.toml --set checkpoint.mirror={bucket.url}/copy",
        f"train job.toml --init-from {bucket.url}/copy",
        f"export run --output {bucket.url}/m.onnx",
    ):
        message = refusal(edl, line)
        assert "access is denied; check the credentials" in message
        assert "not-the-right-one" not in message
    assert not (edl / "runs").exists()


def test_credentials_in_a_job_or_a_command_are_refused_without_an_echo(edl, bucket):
    url = f"s3://{KEY}:{SECRET}@{bucket.name}/t.csv"
    (edl / "leaky.toml").write_text(JOB.replace("train.csv", url))
    (edl / "hosts.toml").write_text(JOB + f"env = {{ AWS_SECRET_ACCESS_KEY = '{SECRET}' }}")

    for line in (
        "train leaky.toml --json",
        "train hosts.toml",
        f"train job.toml --set checkpoint.mirror={url}",
        f"export {url} --output m.onnx",
        f"init '{bucket.url}/t.csv?secret_key={SECRET}'",
    ):
        message = refusal(edl, line)
        assert "holds credentials" in message
        assert SECRET not in message


def test_outputs_arrive_as_on_a_disk_and_replace_no_input(edl, bucket):
    bucket.put("data/t.csv", (edl / "train.csv").read_text())
    options = f"--set data.train={bucket.url}/data --set checkpoint.mirror={bucket.url}/copy"
    edl.result(f"train job.toml --run-dir run {options}")
    predict = "predict --checkpoint run --data train.csv --output"

    for command, name in (
        (predict, "p.csv"),
        (predict, "p.parquet"),
        ("export run --output", "m.onnx"),
        ("export run --output", "m.safetensors"),
        ("report run --output", "report.html"),
    ):
        edl.result(f"{command} {name}")
        edl.result(f"{command} {bucket.url}/out/{name}")
        assert bucket.get(f"out/{name}") == (edl / name).read_bytes()

    assert "part of the data" in refusal(edl, f"{predict} {bucket.url}/data/t.csv")
    assert "part of the data" in refusal(edl, f"{predict} {bucket.url}//data/./new.csv")
    assert "inside a mirror" in refusal(edl, f"{predict} {bucket.url}/copy/files/p.csv")
    assert "Is a directory" in refusal(edl, f"{predict} {bucket.url}/out")
    assert "no bucket" in refusal(edl, f"{predict} s3://absent/p.csv")
    assert "exists already" in refusal(edl, f"init train.csv --output {bucket.url}/out/p.csv")


def test_every_command_reads_a_mirror_whose_files_were_uploaded_once(edl, bucket, server):
    (edl / "train.csv").write_text(HEADER + "".join(click_lines(3200, users=3200)))
    mirror = f"{bucket.url}/copy"
    server.forget_traffic()
    trained = edl.result(
        f"train job.toml --run-dir run --set checkpoint.mirror={mirror} "
        "--set checkpoint.every_steps=10 --set data.validation=train.csv"
    )

    uploads = Counter(line for line in server.relay.requests if b"safetensors" in line)
    assert {count for line, count in uploads.items() if line.startswith(b"PUT")} == {1}
    kept = edl.result("checkpoint list run")["checkpoints"]
    assert bucket.versions() == [checkpoint["model_version"] for checkpoint in kept]
    assert edl.result(f"checkpoint verify {mirror}")["status"] == "ok"
    assert edl.result(f"evaluate --checkpoint {mirror}")["metrics"] == trained["metrics"]
    predict = "predict --data train.csv --checkpoint"
    assert edl.run(f"{predict} {mirror}/version-100/").stdout == edl.run(f"{predict} run").stdout
    exported = edl.result(f"export {mirror} --output {bucket.url}/m.safetensors")
    assert exported["weights_digest"] == trained["weights_digest"]
    warm = digest_of(edl, "train.csv", "--init-from run")
    assert digest_of(edl, "train.csv", f"--init-from {mirror} --servers 2") == warm
    assert edl.result(f"checkpoint diff {bucket.url}/m.safetensors run")["identical"]


def test_serve_follows_a_mirror_and_a_large_export_arrives_as_two_objects(edl, bucket):
    mirror = f"{bucket.url}/copy"
    train = f"train job.toml --run-dir run --set checkpoint.mirror={mirror}"
    edl.result(train)
    command = [BUILD / "edl", "serve", mirror, "--watch", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **edl.options) as process:
        try:
            address = process.stdout.readline().split("http://")[1].strip()
            version = edl.result(f"{train} --resume --set train.epochs=2")["model_version"]

            def answer_of_new_version():
                with closing(HTTPConnection(address)) as connection:
                    record = {"user": "u1", "item": "i2", "price": 30}
                    connection.request("POST", "/predict", json.dumps({"records": [record]}))
                    answer = json.load(connection.getresponse())
                return answer["model_version"] == version and answer

            answer = wait_until(answer_of_new_version)
        finally:
            process.kill()
    (edl / "one.csv").write_text("user,item,price\nu1,i2,30\n")
    edl.result("predict --checkpoint run --data one.csv --output one.jsonl")
    assert answer["predictions"] == [json.loads((edl / "one.jsonl").read_text())]

    bucket.put("out/m.onnx", "an earlier export")
    size = edl.result(f"export run --external-data --output {bucket.url}/out/m.onnx")["bytes"]
    assert sorted(bucket.keys("out")) == ["out/m.onnx", "out/m.onnx.data"]
    assert sum(len(bucket.get(key)) for key in bucket.keys("out")) == size


def test_a_job_whose_host_is_lost_resumes_from_the_mirror_to_the_same_digest(edl, bucket):
    bucket.put("t.csv", (edl / "train.csv").read_text())
    train = (
        f"train job.toml --resume --set data.train={bucket.url}/t.csv --verbose "
        f"--set checkpoint.mirror={bucket.url}/copy --set checkpoint.every_steps=25"
    )
    with running(edl, f"{train} --set train.epochs=1000000"):
        wait_until(lambda: len(bucket.versions()) >= 3)
    written = [path for path in edl.folder.rglob("*") if path.is_file()]
    for content in [
        *(path.read_bytes() for path in written),
        *map(bucket.get, bucket.keys("copy")),
    ]:
        assert KEY.encode() not in content
        assert SECRET.encode() not in content
    shutil.rmtree(edl / "runs")
    shutil.rmtree(edl / "cache")
    *_, intact, newest = bucket.versions()
    model = next(
        key for key in bucket.keys("copy/files") if key.startswith(f"copy/files/{newest}-")
    )
    bucket.put(model, bucket.get(model)[::-1])

    length = f"--set train.epochs={newest // 10 + 5}"
    resumed = edl.result(f"{train} {length} --servers 2")

    assert resumed["start_version"] == intact
    assert resumed["weights_digest"] == digest_of(edl, "train.csv", length)
    assert edl.result(f"checkpoint verify {bucket.url}/copy")["status"] == "ok"


def test_training_goes_on_while_the_server_is_down_and_the_mirror_catches_up(edl, bucket, server):
    edl.environment["AWS_MAX_ATTEMPTS"] = "2"
    train = (
        f"train job.toml --run-dir run --set checkpoint.mirror={bucket.url}/copy "
        "--set checkpoint.every_seconds=0.2 --set train.epochs=1000000"
    )
    with running(edl, train) as process:
        wait_until(bucket.versions)
        with server.stopped():
            wait_until(lambda: "cannot upload" in (edl / "messages").read_text())
            saved = len(edl.events("checkpoint"))
            wait_until(lambda: len(edl.events("checkpoint")) > saved + 4)
        wait_until(lambda: "works again" in (edl / "messages").read_text())
        edl.result("stop run")
        result = json.loads(process.communicate()[0])

    assert result["status"] == "stopped"
    assert result["mirror"]["skipped"] > 0
    assert bucket.versions()[-1] == result["model_version"]
    assert edl.result(f"checkpoint verify {bucket.url}/copy")["status"] == "ok"


def test_a_followed_prefix_is_trained_on_across_an_outage_and_a_lost_run(edl, bucket, server):
    edl.environment["AWS_MAX_ATTEMPTS"] = "1"
    lines = click_lines(480)
    days = [HEADER + "".join(lines[start : start + 160]).strip() for start in (0, 160, 320)]
    train = (
        f"train job.toml --set data.train={bucket.url}/days --set data.follow=true "
        "--set data.settle_seconds=0.1"
    )
    mirrored = f"{train} --run-dir run --resume --set checkpoint.mirror={bucket.url}/copy"

    with running(edl, mirrored):
        wait_until(lambda: "waiting for the first file" in (edl / "messages").read_text())
        bucket.put("days/1.csv", days[0])
        wait_until(lambda: 5 in bucket.versions())
        with server.stopped():
            wait_until(lambda: "no new file is taken" in (edl / "messages").read_text())
        bucket.put("days/2.csv", days[1])
        wait_until(lambda: 10 in bucket.versions())
    shutil.rmtree(edl / "run")
    bucket.put("days/3.csv", days[2])
    resumed = edl.result(f"{mirrored} --set train.max_steps=15")

    assert (resumed["start_version"], resumed["records_trained"]) == (10, 480)
    replayed = edl.result(f"{train} --replay {bucket.url}/copy")
    assert replayed["weights_digest"] == resumed["weights_digest"]


def test_reading_waits_out_a_short_outage_and_names_a_long_one(edl, bucket, server):
    bucket.put("t.csv", (edl / "train.csv").read_text())
    check = f"check job.toml --set data.train={bucket.url}/t.csv"

    with server.stopped():
        edl.environment["AWS_MAX_ATTEMPTS"] = "1"
        failed = edl.run(check)
        edl.environment["AWS_MAX_ATTEMPTS"] = "20"
        turned_away = server.relay.turned_away
        waiting = subprocess.Popen([BUILD / "edl", *shlex.split(check)], **edl.options)
        wait_until(lambda: server.relay.turned_away > turned_away + 1)

    assert waiting.wait() == 0
    assert failed.returncode == 1
    assert "no answer from the server" in failed.stderr


def test_other_hosts_read_the_data_with_the_launching_hosts_credentials(edl, bucket):
    """The stand-in for ssh logs in to this host, with a cache of its own and no credentials."""
    bucket.put("t.csv", (edl / "train.csv").read_text())
    (edl / "bin").mkdir()
    (edl / "bin/ssh").write_text(
        f"""#!/bin/sh
        echo "$@" >> {edl / "logins"}
        for command; do :; done
        unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY
        export EDL_CACHE_DIR={edl / "other-cache"} SSH_CONNECTION='127.0.0.1 1 127.0.0.1 22'
        exec sh -c "$command"
        """
    )
    (edl / "bin/ssh").chmod(0o755)
    edl.environment["PATH"] = f"{edl / 'bin'}:{edl.environment['PATH']}"
    edl.result(f"train job.toml --run-dir first --set checkpoint.mirror={bucket.url}/copy")
    hosts = "--set cluster.launcher=ssh --set cluster.hosts=127.0.0.1 --verbose"

    digest = digest_of(edl, f"{bucket.url}/t.csv", f"--init-from {bucket.url}/copy {hosts}")

    assert digest == digest_of(edl, "train.csv", "--init-from first")
    assert any((edl / "other-cache").iterdir())
    for path in (edl / "logins", *(edl / "runs").rglob("*")):
        assert path.is_dir() or SECRET.encode() not in path.read_bytes()


def test_a_followed_prefix_outlasts_an_outage_and_the_loss_of_its_host(edl, bucket, server):
    def put_day(day):
        text = HEADER + "".join(click_lines(100 + day))
        bucket.put(f"days/{day}.parquet", table_bytes(pyarrow.parquet.write_table, text))

    def waits_after(segments):
        status = json.loads(edl.run("status run --json").stdout)
        return status.get("waiting") and status["segments"] == segments

    edl.environment["AWS_MAX_ATTEMPTS"] = "1"
    train = (
        f"train job.toml --set data.train={bucket.url}/days --set data.follow=true "
        "--set data.settle_seconds=0.1"
    )
    follow = f"{train} --run-dir run --resume --set checkpoint.mirror={bucket.url}/copy"
    with running(edl, follow):
        wait_until(lambda: "waiting for the first file" in (edl / "messages").read_text())
        put_day(0)
        wait_until(lambda: waits_after(1))
        with server.stopped():
            wait_until(lambda: "no new file is taken" in (edl / "messages").read_text())
        put_day(2)
        wait_until(lambda: waits_after(2) and 8 in bucket.versions())
    shutil.rmtree(edl / "run")
    shutil.rmtree(edl / "cache")
    put_day(1)

    resumed = edl.result(f"{follow} --set train.max_steps=12")

    assert (resumed["start_version"], resumed["records_trained"]) == (8, 303)
    assert edl.result(f"{train} --replay run")["weights_digest"] == resumed["weights_digest"]
