"""edl on the Parquet and Arrow files that pyarrow writes."""

import csv
import fnmatch
import gzip
import io
import json
import os
import random
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather
from tables import QUICK, digest, records, refusal, write_csv
from workspace import BUILD, Workspace

VALUES, TABLE = records(2500)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A workspace with the table as `a.csv` and a `run` on it, and that run's digest."""
    edl = Workspace(tmp_path_factory.mktemp("csv"))
    write_csv(edl / "a.csv", VALUES)
    return edl, digest(edl, "a.csv", "--run-dir run")


def with_column(name, change, table=TABLE):
    return table.set_column(table.schema.get_field_index(name), name, change(table[name]))


def stream_bytes(table, rows=None):
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table, rows)
    return sink.getvalue()


def write_codecs(path):
    codecs = ["snappy", "gzip", "zstd", "brotli", "lz4", "none"] * 3
    pq.write_table(TABLE, path, compression=dict(zip(TABLE.column_names, codecs, strict=False)))


def write_like_spark(path):
    path.mkdir()
    for part in range(2):
        name = f"part-{part}.snappy.parquet"
        rows = TABLE.slice(1250 * part, 1250)
        pq.write_table(rows, path / name, use_deprecated_int96_timestamps=True, store_schema=False)
        (path / f".{name}.crc").write_bytes(b"crc\0")
    (path / "_SUCCESS").touch()


def write_like_pandas(path, index_name="__index_level_0__"):
    table = with_column("town", lambda towns: towns.dictionary_encode())
    table = with_column("seen", lambda times: times.cast(pa.timestamp("ns")), table)
    table = with_column(
        "count", lambda counts: counts.cast("double").fill_null(float("nan")), table
    )
    index = pa.array(random.Random(1).choices(range(9), k=len(table)))
    pq.write_table(table.append_column(index_name, index), path, row_group_size=1200)


def write_among_empty_files(path):
    path.mkdir()
    for part, table in enumerate([pa.table({}), TABLE.select(["half"])[:0], TABLE, pa.table({})]):
        pq.write_table(table, path / f"part-{part}.parquet")


WRITERS = {
    "codecs": write_codecs,
    "spark": write_like_spark,
    "pandas": write_like_pandas,
    "dask": lambda path: write_like_pandas(path, "__null_dask_index__"),
    "empty_files": write_among_empty_files,
    "plain_pages": lambda path: pq.write_table(
        TABLE, path, use_dictionary=False, data_page_version="2.0", row_group_size=333
    ),
    "feather": lambda path: feather.write_feather(
        with_column("town", lambda towns: towns.cast(pa.string_view())), path, chunksize=1100
    ),
    "stream": lambda path: path.write_bytes(
        gzip.compress(stream_bytes(with_column("town", lambda t: t.dictionary_encode()), 600))
    ),
}


@pytest.mark.parametrize("way", WRITERS)
def test_the_same_records_train_to_the_digest_of_csv(edl, trained, way):
    WRITERS[way](edl / "data")
    assert digest(edl, "data") == trained[1]


def test_a_row_group_of_many_slices_keeps_its_order(edl):
    draw = random.Random(2)
    values = {f"c{i}": [draw.choice("abcdef") + "x" for _ in range(9000)] for i in range(20)}
    values |= {f"n{i}": [draw.randrange(99) / 8 for _ in range(9000)] for i in range(20)}
    values["label"] = [int(number > 6) for number in values["n0"]]
    write_csv(edl / "a.csv", values)
    pq.write_table(pa.table(values), edl / "a.parquet", data_page_size=2000)
    stored = [
        edl.result(f"check a.{ending} --label label {QUICK}")
        and {path.name for path in (edl / "cache").glob("*.edl-store")}
        for ending in ("csv", "parquet")
    ]
    assert stored[0] == stored[1]  # A store is named by the hash of its records.


@pytest.mark.parametrize(
    "options",
    [
        {"dictionary_pagesize_limit": 3000, "data_page_size": 700, "write_batch_size": 99},
        {"use_dictionary": False, "data_page_version": "2.0", "row_group_size": 7001},
        {
            "use_dictionary": False,
            "column_encoding": {
                "long*": "DELTA_BINARY_PACKED",
                "word*": "DELTA_BYTE_ARRAY",
                "real*": "BYTE_STREAM_SPLIT",
            },
        },
    ],
)
def test_columns_read_from_pages_are_those_of_arrows_arrays(edl, options):
    draw = random.Random(3)
    kinds = {
        "real": (pa.float64(), lambda: draw.gauss(0, 9)),
        "single": (pa.float32(), draw.random),
        "byte": (pa.uint8(), lambda: draw.randrange(256)),
        "short": (pa.int32(), lambda: draw.randrange(-999, 999)),
        "long": (pa.int64(), lambda: draw.randrange(999) - 2**63 * (draw.random() < 0.0002)),
        "town": (pa.string(), lambda: draw.choice(["Oslo", "Rome", "", "NA"])),
        "word": (pa.string(), lambda: "w" * draw.randrange(20) + str(draw.randrange(300))),
    }
    columns = {
        f"{name}{number}": pa.array(
            [None if draw.random() < nulls else make() for _ in range(11_003)], kind
        )
        for name, (kind, make) in kinds.items()
        for number, nulls in enumerate([0, 0.001, 0.1, 0.5, 0.99])
    }
    nested = pa.StructArray.from_arrays(
        [columns["real2"], columns["town2"]], ["x", "y"], mask=columns["byte3"].is_null()
    )
    table = pa.table(columns | {"pair": nested, "label": [n % 2 for n in range(11_003)]})
    table = table.cast(table.schema.set(0, table.schema[0].with_nullable(False)))
    encodings = {
        name: encoding
        for glob, encoding in options.get("column_encoding", {}).items()
        for name in fnmatch.filter(columns, glob)
    }
    pq.write_table(table, edl / "a.parquet", **options | {"column_encoding": encodings or None})
    feather.write_feather(table, edl / "a.arrow")
    for ending in ("arrow", "parquet"):
        edl.result(f"check a.{ending} --label label {QUICK} --set 'data.ids=long*'")
    assert len(list((edl / "cache").glob("*.edl-store"))) == 1  # Its name hashes its records.


def test_a_model_of_csv_predicts_the_same_on_parquet(trained):
    edl, _ = trained
    pq.write_table(TABLE, edl / "a.parquet")
    predict = "predict --checkpoint run --set data.key=user_id --data"
    on_csv, on_parquet = (edl.run(f"{predict} {name}").stdout for name in ("a.csv", "a.parquet"))
    assert len(on_csv.splitlines()) == 2501
    assert on_parquet == on_csv


def test_lists_and_structs_train_like_json_lines(edl):
    draw = random.Random(3)
    rows = [
        {
            "user": {"age": draw.randrange(90), "home": {"town": draw.choice("ab")}},
            "tags": draw.sample(["red", "tall", "new"], draw.randrange(4)),
            "vector": [draw.random() for _ in range(3)],
            "items": [{"item_id": 2**62 + draw.randrange(9)} for _ in range(draw.randrange(1, 3))],
            "label": draw.randrange(2),
        }
        for _ in range(300)
    ]
    rows[5]["user"] = rows[6]["tags"] = None
    (edl / "a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    table = pa.Table.from_pylist(rows)
    pq.write_table(table, edl / "a.parquet")
    table = with_column("vector", lambda lists: lists.cast(pa.list_(pa.float64(), 3)), table)
    table = with_column("tags", lambda lists: lists.cast(pa.large_list(pa.string())), table)
    feather.write_feather(table, edl / "a.feather", chunksize=70)
    assert digest(edl, "a.parquet") == digest(edl, "a.feather") == digest(edl, "a.jsonl")


def test_partition_folders_give_their_column(edl):
    table = TABLE.select(["amount", "member", "label"]).drop_null().sort_by("member")
    write_csv(edl / "a.csv", table.to_pydict())
    pq.write_to_dataset(table, edl / "parts", partition_cols=["member"], use_threads=False)
    assert digest(edl, "parts") == digest(edl, "a.csv")


def test_the_column_of_a_single_partition_may_be_a_key(trained):
    edl, _ = trained
    (edl / "day=7").mkdir()
    pq.write_table(TABLE[:3], edl / "day=7/a.parquet")
    scores = edl.run("predict --checkpoint run --data day=7 --set data.key=day").stdout
    assert [line.split(",")[0] for line in scores.splitlines()] == ["day", "7", "7", "7"]


def test_lists_in_csv_train_like_those_in_parquet(edl):
    draw = random.Random(6)
    rows = [
        {
            "tags": draw.sample(["red", "tall", "new"], draw.randrange(1, 4)),
            "vector": [round(draw.random() * 9, 3) for _ in range(2)],
            "price": draw.randrange(99) + 0.5,
            "label": draw.randrange(2),
        }
        for _ in range(100)
    ]
    pq.write_table(pa.Table.from_pylist(rows), edl / "a.parquet")
    lines = [  # As pandas writes them with `decimal=","`.
        f"{'|'.join(row['tags'])};{row['vector']};{int(row['price'])},5;{row['label']}\n"
        for row in rows
    ]
    (edl / "a.csv").write_text("tags;vector;price;label\n" + "".join(lines))
    for options in ("", "--set features.tags.combiner=sum"):
        assert digest(edl, "a.csv", options) == digest(edl, "a.parquet", options)


def test_stated_missing_values_apply_to_typed_numbers(edl):
    table = TABLE.select(["count", "share", "label"])
    pq.write_table(table, edl / "nulls.parquet")
    for name in ("count", "share"):
        table = with_column(name, lambda numbers: numbers.fill_null(-999), table)
    pq.write_table(table, edl / "marks.parquet")
    stated = """--set 'data.missing_values=["-999.0"]'"""
    assert digest(edl, "marks.parquet", stated) == digest(edl, "nulls.parquet")


def test_images_train_alike_as_bytes_and_as_paths(edl):
    draw = random.Random(4)
    header = bytes.fromhex("424d 66000000 00000000 36000000 28000000 04000000 04000000 0100 1800")
    images = [header + bytes(24) + draw.randbytes(48) for _ in range(40)]  # BMP files of 4 by 4.
    paths = [f"{number}.bmp" for number in range(40)]
    for path, image in zip(paths, images, strict=True):
        (edl / path).write_bytes(image)
    labels = [number % 2 for number in range(40)]
    pq.write_table(pa.table({"image": images, "label": labels}), edl / "bytes.parquet")
    pq.write_table(pa.table({"path": paths, "label": labels}), edl / "paths.parquet")
    write_csv(edl / "paths.csv", {"path": paths, "label": labels})
    names = ("bytes.parquet", "paths.parquet", "paths.csv")
    assert len({digest(edl, name, "--set model.def=mlp") for name in names}) == 1


def test_an_unreadable_type_is_named_unless_its_column_is_ignored(edl):
    spans = pa.array([(1, 2, 3)] * len(TABLE), pa.month_day_nano_interval())
    feather.write_feather(TABLE.append_column("span", spans), edl / "a.arrow")
    message = refusal(edl, "check a.arrow --label label")
    assert "the column `span` has the type `month_day_nano_interval`" in message
    assert (
        edl.result(f"check a.arrow --label label {QUICK} --set data.ignore=sp*")["status"] == "ok"
    )


def test_a_variant_is_refused_and_not_read_as_bytes(edl):
    parts = pa.array([{"metadata": b"\1\0\0", "value": b"\x0c\7"}] * 4)
    table = pa.table({"extra": parts, "size": [1, 2, 3, 5], "label": [0, 1] * 2})
    pq.write_table(table, edl / "a.parquet", store_schema=False)
    # pyarrow writes no variants, so the group's entry in the footer gets that logical type here.
    group, variant = b"\x18\5extra\x15\4", b"\x5c\x0c\x20\0\0"
    content = (edl / "a.parquet").read_bytes().replace(group, group + variant)
    footer_bytes = int.from_bytes(content[-8:-4], "little") + len(variant)
    (edl / "a.parquet").write_bytes(content[:-8] + footer_bytes.to_bytes(4, "little") + b"PAR1")
    check = f"check a.parquet --label label {QUICK}"
    assert "the column `extra.metadata` has the type `variant`" in refusal(edl, check)
    assert edl.result(f"{check} --set 'data.ignore=extra.*'")["status"] == "ok"


def test_a_damaged_column_is_named_unless_the_job_does_without_it(edl, trained):
    path = edl / "a.parquet"
    pq.write_table(TABLE.add_column(0, "extra", TABLE["amount"]), path, write_page_checksum=True)
    content = bytearray(path.read_bytes())
    content[1000] ^= 1
    path.write_bytes(content)
    assert "the column `extra` of this Parquet file" in refusal(
        edl, "check a.parquet --label label"
    )
    assert digest(edl, "a.parquet", "--set data.ignore=extra") == trained[1]
    assert edl.result(f"evaluate --checkpoint {trained[0] / 'run'} --data a.parquet")["metrics"]


def test_a_bad_record_is_named_by_its_number_or_skipped(edl):
    sizes = ["1.5", "2"] * 1500
    sizes[2900] = "large"
    pq.write_table(pa.table({"size": sizes, "label": [0, 1] * 1500}), edl / "a.parquet")
    check = f"check a.parquet --label label {QUICK} --set data.numeric=size"
    assert "record 2,901: the column `size` holds `large`" in refusal(edl, check)
    assert "3,000 records, 1 skipped" in edl.run(check + " --set data.max_bad_records=1").stdout


def test_files_that_are_not_whole_are_refused(edl):
    pq.write_table(TABLE, edl / "a.parquet")
    parquet, stream = (edl / "a.parquet").read_bytes(), stream_bytes(TABLE)
    for content, cause in [
        (parquet[:-100], "cannot read this Parquet file"),
        (gzip.compress(parquet), "compressed as a whole"),
        (b"PARE\x2e\0\0\0" + parquet[8:-4] + b"PARE", "edl reads no encrypted file"),
        (stream[:-8], "it ends before its end marker"),
        (stream + stream, "more data follows the end"),
    ]:
        (edl / "data").write_bytes(content)
        assert cause in refusal(edl, "check data --label label")


def test_the_jobs_names_replace_those_of_the_file(edl, trained):
    unnamed = TABLE.rename_columns([f"c{number}" for number in range(TABLE.num_columns)])
    pq.write_table(unnamed.append_column("__index_level_0__", TABLE["count"]), edl / "a.parquet")
    assert (
        digest(edl, "a.parquet", f"--set 'data.columns={json.dumps(list(VALUES))}'") == trained[1]
    )


def test_a_delta_table_is_refused(edl):
    (edl / "delta/_delta_log").mkdir(parents=True)
    pq.write_table(TABLE, edl / "delta/part-0.parquet")
    assert "may hold deleted records" in refusal(edl, "check delta --label label")


@pytest.mark.parametrize("way", ["parquet", "file", "stream"])
def test_changed_bytes_never_crash_the_reader(edl, way):
    table = with_column("town", lambda towns: towns.dictionary_encode()).slice(0, 30)
    table = table.append_column("items", pa.array([[{"tag": "a"}, {"tag": None}], None] * 15))
    table = pa.Table.from_pylist(table.to_pylist(), table.schema)
    path = edl / f"data.{'parquet' if way == 'parquet' else 'arrow'}"
    if way == "stream":
        path.write_bytes(stream_bytes(table))
    elif way == "file":
        feather.write_feather(table, path, compression="uncompressed")
    else:
        pq.write_table(table, path, compression="none", store_schema=False)
    whole, draw, statuses = path.read_bytes(), random.Random(5), set()
    for _ in range(40):
        content = bytearray(whole)
        for _ in range(3):
            content[draw.randrange(len(content))] = draw.choice([0, 1, 127, 128, 255])
        path.write_bytes(content)
        statuses.add(edl.run(f"check {path.name} --label label --set model.def=mlp").returncode)
    assert statuses == {0, 2}


def test_only_a_job_with_parquet_loads_arrow(edl):
    pq.write_table(TABLE, edl / "a.parquet")

    def loaded(data):
        command = [BUILD / "edl", "train", data, "--label", "label", *QUICK.split()]
        options = edl.options | {"env": edl.environment | {"LD_DEBUG": "files"}}
        return subprocess.run(command, capture_output=True, check=True, **options).stderr

    write_csv(edl / "a.csv", VALUES)
    assert "libarrow" not in loaded("a.csv")
    assert "libarrow" in loaded("a.parquet")


def test_a_row_group_larger_than_the_memory_allowed_is_imported(edl):
    part = pa.table({"page": [f"{n}" + "x" * 8000 for n in range(100)], "label": [0, 1] * 50})
    table = pa.concat_tables([part] * 500)  # 400 MB.
    pq.write_table(table, edl / "a.parquet", use_dictionary=False, write_batch_size=100)
    assert pq.read_metadata(edl / "a.parquet").num_row_groups == 1
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))  # Each thread has a stack.
    line = f"taskset -c {cores} prlimit --data=110000000 edl check a.parquet --label label {QUICK}"
    command = [*line.split(), "--set", "data.ids=page"]
    assert "50,000 records" in subprocess.check_output(command, **edl.options)


@pytest.mark.parametrize(
    ("label", "types"),
    [("label", ["bool", "float"]), ("amount", ["double"]), ("side", ["string", "float"])],
)
def test_predictions_in_parquet_are_those_of_csv_with_types(edl, label, types):
    table = TABLE.select(["shop_id", "user_id", "share", "amount", "label"]).drop_null()[:300]
    table = table.append_column("side", pa.array(["left", "right"] * 150))
    pq.write_table(table, edl / "a.parquet")
    edl.result(f"train a.parquet --label {label} {QUICK} --set data.numeric=share --run-dir run")
    shares = pa.array(["bad", *map(str, table["share"].to_pylist()[1:])])
    pq.write_table(with_column("share", lambda _: shares, table), edl / "b.parquet")
    keys = """--set 'data.key=["shop_id", "user_id"]' --set data.max_bad_records=1"""
    for name in ("p.csv", "p.parquet"):
        edl.result(f"predict --checkpoint run --data b.parquet {keys} --output {name}")
    typed = pq.read_table(edl / "p.parquet")
    assert [str(kind) for kind in typed.schema.types] == ["int64", "string", *types]
    assert typed["shop_id"].to_pylist() == table["shop_id"].to_pylist()
    assert typed["prediction"].null_count == 1
    with (edl / "p.csv").open() as file:
        rows = [{name: text or None for name, text in row.items()} for row in csv.DictReader(file)]
    assert pa.Table.from_pylist(rows).cast(typed.schema) == typed
