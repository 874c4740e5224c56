"""edl on data that a shell pipes to it."""

import json
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tables import QUICK, digest, records, write_csv
from workspace import Workspace

TRAIN = f"--label label {QUICK} --json"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A workspace with one table in three formats and a `run` on it, and that run's digest."""
    edl = Workspace(tmp_path_factory.mktemp("pipes"))
    values, table = records(700)
    write_csv(edl / "a.csv", values)
    pq.write_table(table, edl / "a.parquet")
    with pa.ipc.new_stream(str(edl / "a.arrows"), table.schema) as writer:
        writer.write_table(table)
    return edl, digest(edl, "a.csv", "--run-dir run")


def shell(edl, script, status=0):
    command = ["bash", "-c", script]
    finished = subprocess.run(command, capture_output=True, check=False, **edl.options)
    assert finished.returncode == status, finished.stderr
    return finished.stdout if status == 0 else finished.stderr


@pytest.mark.parametrize(
    "script",
    [
        f"gzip < a.csv | edl train - {TRAIN}",
        f"edl train - {TRAIN} < a.arrows",
        f"edl train <(cat a.parquet) {TRAIN}",
        f"mkfifo fifo; cat a.csv > fifo & edl train fifo {TRAIN}",
    ],
)
def test_a_pipe_trains_to_the_digest_of_its_file(trained, script):
    edl, of_file = trained
    assert json.loads(shell(edl, script))["weights_digest"] == of_file


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_a_pipe_scores_like_its_file(trained, command):
    edl, _ = trained
    line = f"edl {command} --checkpoint run --data"
    assert shell(edl, f"cat a.csv | {line} -") == shell(edl, f"{line} a.csv") != ""


def test_the_cache_tells_one_pipe_from_the_next(trained):
    edl, _ = trained
    for rows in (200, 300):
        checked = json.loads(shell(edl, f"head -{rows + 1} a.csv | edl check - {TRAIN}"))
        assert checked["records"]["train"] == rows


def test_a_piped_run_resumes_only_on_the_same_records(trained):
    edl, _ = trained
    train = f"edl train - {TRAIN} --run-dir piped"
    shell(edl, f"cat a.csv | {train}")
    more = "--resume --set train.epochs=2"
    assert "not the data" in shell(edl, f"head -600 a.csv | {train} {more}", status=2)
    resumed = json.loads(shell(edl, f"cat a.csv | {train} {more}"))
    assert resumed["weights_digest"] == digest(edl, "a.csv", "--set train.epochs=2")


def test_a_warm_start_takes_a_pipe(trained):
    edl, _ = trained
    piped = json.loads(shell(edl, f"cat a.parquet | edl train - {TRAIN} --init-from run"))
    assert piped["weights_digest"] == digest(edl, "a.csv", "--init-from run")


def test_an_empty_pipe_is_refused(edl):
    assert "standard input is empty" in shell(edl, "true | edl check - --label label", status=2)
