"""Trains one setup on the hosts, and times its steps."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cost_model import ROUGH_COSTS, step_seconds
from hosts import Hosts
from setups import EMBEDDING_DIM, FIELDS, Setup

PATIENCE_SECONDS = 120
EPOCH_SECONDS = 0.25  # Only the end of an epoch has an exact time, so epochs are short.


@dataclass(frozen=True)
class Measurement:
    step_seconds: float
    step_bytes: float  # Over the servers' links.
    rows: int  # In the largest table, at the end.


def usable_cores() -> int:
    return len(os.sched_getaffinity(0))


def job_text(setup: Setup, hosts: Hosts) -> str:
    servers = [f'{{host="{a}",servers=1,workers=0}}' for a in hosts.addresses[: setup.servers]]
    workers = [
        f'{{host="{address}",servers=0,workers={setup.workers_per_host}}}'
        for address in hosts.addresses[setup.servers :][: setup.worker_hosts]
    ]
    epoch_steps = max(3, round(EPOCH_SECONDS / step_seconds(setup, ROUGH_COSTS, usable_cores())))
    keys = {
        "model.def": "deepfm_functional_api",
        "model.params": f"input_dim={setup.ids};embedding_dim={EMBEDDING_DIM};"
        f"input_length={FIELDS};fc_unit={setup.hidden}",
        "data.train": "synthetic:1000000000",
        "train.minibatch_size": setup.minibatch,
        "train.grads_to_wait": setup.workers,
        "train.steps_per_epoch": epoch_steps,
        "train.epochs": 10**6,
        "optimizer.name": "adagrad",
        "optimizer.learning_rate": 0.001,
        "checkpoint.every_steps": 10**9,
        "cluster.launcher": "ssh",
        "cluster.ssh_options": ["-F", str(hosts.ssh_config)],
        "cluster.workers": setup.workers,
        "cluster.servers": setup.servers,
        "cluster.replicas": 0,
        "cluster.threads": 1,
    }
    lines = [f"{key} = {json.dumps(value)}\n" for key, value in keys.items()]
    return "".join(lines) + f"cluster.hosts = [{', '.join(servers + workers)}]\n"


class Training:
    def __init__(self, edl: Path, folder: Path) -> None:
        self.folder = folder
        with (folder / "output").open("w") as output:
            self.process = subprocess.Popen(
                [edl, "train", folder / "job.toml", "--run-dir", folder / "run"],
                stdout=output,
                stderr=output,
                env={**os.environ, "EDL_CACHE_DIR": str(folder / "cache")},
            )

    def events(self, kind: str) -> list[dict[str, Any]]:
        log = self.folder / "run/metrics.jsonl"
        whole_lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [event for event in map(json.loads, whole_lines) if event["event"] == kind]

    def await_epoch(self, least_seconds: float) -> dict[str, Any]:
        """Waits for an epoch that ends that long after the command began, and returns its event."""
        deadline = time.monotonic() + least_seconds + PATIENCE_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            epochs = self.events("epoch")
            if epochs and epochs[-1]["seconds"] >= least_seconds:
                return epochs[-1]
            time.sleep(0.03)
        sys.exit(f"{(self.folder / 'output').read_text()}error: the job does not train")

    def end(self) -> None:
        """Kills the job, which spares a checkpoint, and waits until its processes are gone."""
        self.process.kill()
        self.process.wait()
        while any(is_live_edl(process) for process in Path("/proc").glob("[0-9]*")):
            time.sleep(0.02)


def is_live_edl(process: Path) -> bool:
    try:
        return b"\0role\0" in (process / "cmdline").read_bytes()
    except OSError:
        return False


def measure(edl: Path, hosts: Hosts, setup: Setup, seconds: float) -> Measurement:
    """The first epochs are not timed, since they wait for workers to start and for fresh memory."""
    hosts.shape(setup.gigabits)
    with tempfile.TemporaryDirectory(dir=hosts.folder) as name:
        (Path(name) / "job.toml").write_text(job_text(setup, hosts))
        training = Training(edl, Path(name))
        first = training.await_epoch(training.await_epoch(0)["seconds"] + 0.2)
        bytes_before = hosts.bytes_moved(setup.servers)
        last = training.await_epoch(first["seconds"] + seconds)
        moved = hosts.bytes_moved(setup.servers) - bytes_before
        training.end()
        steps = last["version"] - first["version"]
        return Measurement(
            step_seconds=(last["seconds"] - first["seconds"]) / steps,
            step_bytes=moved / steps,
            rows=max(training.events("progress")[-1]["table_rows"].values()),
        )
