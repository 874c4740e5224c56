"""TensorBoard's own readers must see what metrics.jsonl says."""

import shutil
import signal
from contextlib import contextmanager

import pytest
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator
from tensorboard.context import RequestContext
from tensorboard.data import server_ingester
from tensorboard.util.grpc_util import ChannelCredsType
from workspace import wait_until

JOB = """
model = { def = "deepfm", params = "hidden=[8];embedding_dim=2" }
data = { train = "synthetic:2000", validation = "synthetic:200" }
"""


def read_with_accumulator(folder):
    reader = event_accumulator.EventAccumulator(str(folder), {"scalars": 0}).Reload()
    return {
        tag: [(point.step, point.value) for point in reader.Scalars(tag)]
        for tag in reader.Tags()["scalars"]
    }


def read_with_slow_loader(folder):
    reader = plugin_event_accumulator.EventAccumulator(str(folder), {"tensors": 0}).Reload()
    return {
        tag: [(point.step, point.tensor_proto.float_val[0]) for point in reader.Tensors(tag)]
        for tag in reader.Tags()["tensors"]
    }


@contextmanager
def default_loader(folder):
    """The data server that `tensorboard` starts. Yields a function that gives what it shows now."""
    ingester = server_ingester.SubprocessServerDataIngester(
        server_ingester.get_server_binary(),
        str(folder),
        reload_interval=1,
        channel_creds_type=ChannelCredsType.LOCAL,
        samples_per_plugin={"scalars": 0},
    )
    ingester.start()

    def shown():
        runs = ingester.data_provider.read_scalars(
            RequestContext(), experiment_id="", plugin_name="scalars", downsample=10**6
        )
        return {
            tag: [(point.step, point.value) for point in series]
            for tag, series in runs.get(".", {}).items()
        }

    try:
        yield shown
    finally:
        ingester._stdin_handle.close()  # The server then ends.


def read_with_default_loader(folder):
    with default_loader(folder) as shown:
        return wait_until(shown)


READERS = [read_with_accumulator, read_with_slow_loader, read_with_default_loader]


def points(events, value_of):
    return [(event["version"], pytest.approx(value_of(event), rel=1e-6)) for event in events]


def training_losses(edl):
    trained = [event for event in edl.events("progress") if event["loss"] is not None]
    return points(trained, lambda e: e["loss"])


def test_scalars(edl):
    outcome = edl.train(JOB + "train.epochs = 3\noptimizer.learning_rate = 0.02")
    tables = edl.result("checkpoint inspect run")["tables"]
    last = outcome["model_version"]
    for read in READERS:
        scalars = read(edl / "run/tensorboard")
        for name in ("loss", "accuracy", "auc"):
            expected = points(edl.events("evaluation"), lambda e, name=name: e["metrics"][name])
            assert scalars[f"validation/{name}"] == expected
            assert len(expected) == 3
        assert scalars["train/epoch_loss"] == points(edl.events("epoch"), lambda e: e["loss"])
        assert scalars["train/loss"] == training_losses(edl)
        assert scalars["train/loss"][-1][0] == last
        assert scalars["train/learning_rate"][-1] == (last, pytest.approx(0.02))
        assert scalars["train/staleness"][-1] == (last, 0)
        assert scalars["train/records_per_second"][-1][1] > 0
        assert scalars["cluster/workers"][-1][1] in (1, 2)
        for table in tables:
            assert scalars["table_rows/" + table["name"]][-1] == (last, table["rows"])


def test_no_loss_is_plotted_while_training_stands_still(edl):
    job = 'model.def = "mlp"\ndata.train = "synthetic:2000"\ntrain.epochs = 1000000\n'
    with edl.training(job + "cluster.workers = 1"):
        wait_until(lambda: edl.events("epoch"))
        edl.kill("worker", signal.SIGSTOP)
        before = len(edl.events("progress"))
        wait_until(lambda: any(e["loss"] is None for e in edl.events("progress")[before:]))
        edl.kill("worker")
    for read in READERS:
        assert read(edl / "run/tensorboard")["train/loss"] == training_losses(edl)


def test_staleness_in_async_mode(edl):
    with edl.training(JOB + 'train = { mode = "async", epochs = 100000 }\ncluster.workers = 3'):
        wait_until(lambda: any(event["staleness"] > 0 for event in edl.events("progress")))
    assert any(value > 0 for _, value in READERS[0](edl / "run/tensorboard")["train/staleness"])


def check_each_epoch_is_there_once(edl):
    steps_per_epoch = 16
    last = edl.events("finish")[-1]["version"]
    for read in READERS:
        scalars = read(edl / "run/tensorboard")
        steps = [step for step, _ in scalars["train/epoch_loss"]]
        assert steps == list(range(steps_per_epoch, last + 1, steps_per_epoch))
        for series in scalars.values():
            steps = [step for step, _ in series]
            assert steps == sorted(set(steps))
            assert steps[-1] <= last


def test_steps_that_a_lost_server_undid_disappear(edl):
    job = 'model.def = "mlp"\ndata.train = "synthetic:2000"\ntrain.epochs = 1000000\n'
    with edl.training(job + "checkpoint.every_seconds = 3600"):
        wait_until(lambda: len(edl.events("epoch")) >= 5)
        edl.kill("server")
        wait_until(lambda: any(event["generation"] > 1 for event in edl.events("epoch")))
    assert edl.events("rollback")[0]["version"] == 0
    check_each_epoch_is_there_once(edl)


def test_a_resume_keeps_what_came_before_its_checkpoint(edl):
    edl.train(JOB + "train.epochs = 6\ncheckpoint = { every_steps = 32, keep = 0 }")
    for folder in (edl / "run/checkpoints").glob("version-*"):
        if int(folder.name.removeprefix("version-")) > 32:
            shutil.rmtree(folder)
    assert (
        edl.result("train job.toml --run-dir run --resume --set train.epochs=4")["start_version"]
        == 32
    )
    check_each_epoch_is_there_once(edl)


def test_undone_points_disappear_though_their_tag_is_not_written_again(edl):
    edl.train(JOB + "train.epochs = 6\ncheckpoint = { every_steps = 32, keep = 0 }")
    for folder in (edl / "run/checkpoints").glob("version-*"):
        if int(folder.name.removeprefix("version-")) > 32:
            shutil.rmtree(folder)
    with default_loader(edl / "run/tensorboard") as shown:
        assert wait_until(shown)["train/epoch_loss"][-1][0] == 96
        edl.result("train job.toml --run-dir run --resume --set train.max_steps=33")
        wait_until(lambda: shown()["train/loss"][-1][0] == 33)
        assert [step for step, _ in shown()["train/epoch_loss"]] == [16, 32]
    check_each_epoch_is_there_once(edl)
