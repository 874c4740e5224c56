"""A job trains an ONNX file as it does any other model, and gives the weights back."""

import json
import shutil

import numpy as np
import onnxruntime
import pytest
from safetensors.numpy import load_file, save_file
from small_models import (
    CLICK_JOB,
    click_inputs,
    click_net,
    click_records,
    outputs_with,
    sigmoid,
    write_records,
)
from workspace import wait_until

RECORDS = click_records(100)
TABLES = '--set \'model.tables=["items", "past.weight"]\''
PLAIN_SGD = "--set optimizer.name=sgd --set optimizer.learning_rate=0.1"


@pytest.fixture
def start(edl):
    write_records(edl / "clicks.jsonl", RECORDS)
    (edl / "job.toml").write_text(CLICK_JOB)
    return click_net(edl / "net.onnx").tensors


def trained(edl, options="", run="run"):
    edl.result(f"train job.toml --run-dir {run} {options}")
    edl.result(f"export {run} --output {run}.safetensors")
    return load_file(edl / f"{run}.safetensors")


def digest(edl, run, options=""):
    return edl.result(f"train job.toml --run-dir {run} {options}")["weights_digest"]


def probabilities(edl, options="", data="clicks.jsonl"):
    edl.result(f"predict --checkpoint run --data {data} --output out.jsonl {options}")
    lines = (edl / "out.jsonl").read_text().splitlines()
    return np.array([json.loads(line)["probability"] for line in lines])


def changed(state, start):
    return {name for name in start if not np.array_equal(state[name], start[name])}


@pytest.mark.parametrize("options", ["", TABLES])
def test_the_exported_state_predicts_in_the_users_own_graph(edl, start, options):
    state = trained(edl, options)

    assert set(state) == {*start, "norm.num_batches_tracked"}
    assert changed(state, start) == set(start)
    assert state["norm.num_batches_tracked"] == 14
    expected = sigmoid(outputs_with(edl / "net.onnx", state, click_inputs(RECORDS)))
    np.testing.assert_allclose(probabilities(edl), expected[:, 0], atol=1e-5)


@pytest.mark.parametrize("options", ["", TABLES])
def test_an_onnx_export_predicts_from_the_raw_columns(edl, start, options):
    trained(edl, options)
    edl.result("export run --output trained.onnx")

    inputs = click_inputs(RECORDS)
    columns = {name: np.array([r[name] for r in RECORDS], np.float32) for name in "abc"}
    columns |= {"user": inputs["pair"][:, 0], "item": inputs["pair"][:, 1]}
    columns |= {"history": inputs["history"], "mask": inputs["mask"].astype(np.float32)}
    outputs = onnxruntime.InferenceSession(edl / "trained.onnx").run(None, columns)[0]
    np.testing.assert_allclose(outputs[:, 1], probabilities(edl), atol=1e-5)


def test_the_weights_follow_neither_workers_nor_the_strategy(edl, start):
    alone = digest(edl, "alone", "--workers 1")

    assert digest(edl, "two", "--workers 2 --servers 2") == alone
    assert digest(edl, "ring", "--workers 2 --set cluster.strategy=allreduce") == alone


def test_tables_give_one_digest_with_any_number_of_servers(edl, start):
    assert digest(edl, "one", TABLES) == digest(edl, "three", f"{TABLES} --servers 3")
    tables = edl.result("checkpoint inspect three")["tables"]
    assert {table["name"]: table["rows"] for table in tables} == {"items": 40, "past": 30}


def test_a_table_trains_as_its_dense_embedding_does(edl, start):
    dense = trained(edl, PLAIN_SGD, "dense")
    tables = trained(edl, f"{PLAIN_SGD} {TABLES}", "tables")

    for name in start:
        np.testing.assert_allclose(tables[name], dense[name], atol=1e-5, err_msg=name)


def test_async_training_learns(edl, start):
    options = f"--set train.mode=async --set train.epochs=30 --workers 2 {PLAIN_SGD} {TABLES}"
    edl.result(f"train job.toml --run-dir run {options}")

    assert edl.result("evaluate --checkpoint run --data clicks.jsonl")["metrics"]["auc"] > 0.95


def test_a_killed_server_starts_again_from_the_files_weights_though_the_file_is_gone(edl, start):
    endless = CLICK_JOB.replace("epochs = 2", "epochs = 1000000")
    endless += "[checkpoint]\nevery_steps = 1000000000\n"
    with edl.training(endless):
        wait_until(lambda: edl.events("progress"))
        shutil.move(edl / "net.onnx", edl / "away.onnx")
        edl.kill("server")
        wait_until(lambda: edl.result("status run")["restarts"]["server"] == 1)
        seen = len(edl.events("progress"))
        wait_until(lambda: len(edl.events("progress")) > seen)
    version = edl.result("checkpoint inspect run")["model_version"] + 5
    resumed = digest(edl, "run", f"--resume --set train.max_steps={version}")

    shutil.move(edl / "away.onnx", edl / "net.onnx")
    assert resumed == digest(edl, "calm", f"--set train.max_steps={version}")


def test_a_run_works_once_its_file_is_gone(edl, start):
    before = trained(edl)
    (edl / "net.onnx").unlink()

    assert edl.result("evaluate job.toml --checkpoint run --data clicks.jsonl")["records"] == 100
    assert len(probabilities(edl)) == 100
    edl.result("export run --output trained.onnx")
    assert changed(trained(edl, "--resume --set train.epochs=3"), before) == set(before)


def test_a_run_does_not_resume_with_another_file(edl, start):
    trained(edl)
    click_net(edl / "net.onnx", seed=1)

    refused = edl.run("train job.toml --run-dir run --resume --set train.epochs=3")

    assert refused.returncode == 2
    assert "has changed since the run was trained" in refused.stderr


def test_a_run_resumes_after_its_folder_has_moved(edl, start):
    whole = digest(edl, "whole", "--set train.epochs=3")
    trained(edl)
    (edl / "moved").mkdir()
    for name in ("job.toml", "net.onnx", "clicks.jsonl"):
        shutil.move(edl / name, edl / "moved")

    resumed = edl.result("train moved/job.toml --run-dir run --resume --set train.epochs=3")

    assert (resumed["start_version"], resumed["weights_digest"]) == (14, whole)


@pytest.mark.parametrize("options", ["", TABLES])
def test_frozen_tensors_keep_the_files_values(edl, start, options):
    state = trained(edl, f'--set \'model.freeze=["norm.*", "items.weight"]\' {options}')

    assert {name.split(".")[0] for name in changed(state, start)} == {"past", "body", "head"}


@pytest.mark.parametrize("options", ["", TABLES])
def test_skipped_tensors_start_from_the_seed(edl, start, options):
    skip = '--set \'model.init_skip=["head.*", "past.weight"]\' --set optimizer.learning_rate=1e-30'
    state = trained(edl, f"{skip} {options}")

    drawn = {name for name in changed(state, start) if "running" not in name}
    assert drawn == {"head.weight", "head.bias", "past.weight"}
    assert np.all(state["past.weight"] != 0)


def test_init_from_replaces_the_files_weights_but_for_those_it_skips(edl, start):
    other = click_net(edl / "other.onnx", seed=1).tensors
    save_file({name: other[name] for name in other if "head" not in name}, edl / "body.safetensors")
    options = "--set 'model.init_skip=head.*' --set optimizer.learning_rate=1e-30"

    state = trained(edl, f"--init-from body.safetensors {options} {TABLES}")

    for name in ("body.weight", "items.weight"):
        np.testing.assert_array_equal(state[name], other[name])
    np.testing.assert_array_equal(state["head.weight"], start["head.weight"])


def test_a_short_last_step_moves_running_statistics_at_the_full_rate(edl, start):
    steps = "--set train.minibatch_size=97 --set train.grads_to_wait=1 --set train.epochs=1"
    state = trained(edl, f"{steps} --set data.shuffle=false")

    numbers = click_inputs(RECORDS)["numbers"]
    mean, variance = 0, 1
    for batch in (numbers[:97], numbers[97:]):
        mean = 0.9 * mean + 0.1 * batch.mean(0)
        variance = 0.9 * variance + 0.1 * batch.var(0, ddof=1)
    np.testing.assert_allclose(state["norm.running_mean"], mean, atol=1e-6)
    np.testing.assert_allclose(state["norm.running_var"], variance, atol=1e-6)


def test_a_longer_list_is_refused_until_max_length_allows_it(edl, start):
    state = trained(edl)
    longer = click_records(20, longest=8)
    write_records(edl / "longer.jsonl", longer)

    refused = edl.run("predict --checkpoint run --data longer.jsonl")
    allowed = probabilities(edl, "--set features.history.max_length=8", "longer.jsonl")

    assert refused.returncode == 2
    assert "max_length" in refused.stderr
    expected = sigmoid(outputs_with(edl / "net.onnx", state, click_inputs(longer)))
    np.testing.assert_allclose(allowed, expected[:, 0], atol=1e-5)


def test_models_and_the_profile_show_the_files_layers(edl, start):
    shown = edl.result("models net.onnx")
    profile = edl.result("train job.toml --profile --set data.train=synthetic:64")["profile"]

    learnt = sum(values.size for name, values in start.items() if "running" not in name)
    assert shown["parameters"] == learnt
    assert [layer["name"] for layer in shown["layers"]][:4] == [
        "numbers",
        "pair",
        "history",
        "mask",
    ]
    assert "loss" in json.dumps(profile)


def test_an_export_does_not_overwrite_the_models_file(edl, start):
    trained(edl)

    assert edl.run("export run --output net.onnx").returncode == 2
