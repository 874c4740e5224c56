"""The benchmark's contenders (edl and other frameworks, its peers), and how each is started.

A peer is one program in this folder, with entries below. It is called with a task, a variant, a
workload's name and the steps per epoch, and prints one JSON object with `records_per_second` and,
after training, `final_loss` and `first_step_at` (when its first step ended, in seconds since 1970).
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import measure
from edl_runs import Edl
from measure import Figures, Trial
from workloads import WORKERS, Workload

Contender = Callable[[Workload, Trial], Figures]

PEER_ENVIRONMENT = {
    # Freed memory stays with the process, so that a step takes no page faults.
    "MALLOC_TRIM_THRESHOLD_": str(1 << 40),
    "MALLOC_MMAP_MAX_": "0",
    "TF_ENABLE_ONEDNN_OPTS": "1",
}

SMALL_WORKLOADS = ("mlp", "deepfm", "din")
TENSORFLOW_WORKLOADS = ("mlp", "cnn", "deepfm", "resnet50")
# Without these instructions bfloat16 is emulated, which is slower than float32.
HAS_BFLOAT16 = "avx512_bf16" in Path("/proc/cpuinfo").read_text()


def run_peer(
    peer: str, task: str, variant: str, name: str, workload: Workload, trial: Trial
) -> Figures:
    program = Path(__file__).with_name(f"{peer.lower()}_peer.py")
    arguments = [task, variant, name, str(workload.steps_per_epoch)]
    finished = measure.run([sys.executable, program, *arguments], trial, PEER_ENVIRONMENT)
    outcome = json.loads(finished.stdout)
    first_step_at = outcome.get("first_step_at")
    return Figures(
        records_per_second=outcome["records_per_second"],
        final_loss=outcome.get("final_loss"),
        first_step_seconds=first_step_at and first_step_at - finished.launched_at,
        peak_bytes=finished.peak_bytes,
    )


def peers(peer: str, task: str, name: str, *variants: str) -> dict[str, Contender]:
    return {f"{peer}, {way}": partial(run_peer, peer, task, way, name) for way in variants}


def trainers(name: str, edl: Edl, ssh_config: Path) -> dict[str, Contender]:
    over_ssh = {
        "cluster.launcher": "ssh",
        "cluster.hosts": ["loopback"],
        "cluster.ssh_options": ["-F", str(ssh_config)],
        "cluster.shared_memory": False,
        "cluster.threads": 1,
    }
    ways: dict[str, dict[str, object]] = {"edl": {}, "edl, async": {"train.mode": "async"}}
    if name == "cnn":
        ways["edl, 1 worker"] = {"cluster.workers": 1, "cluster.threads": 1}
    if HAS_BFLOAT16:
        ways["edl, bfloat16"] = {"train.precision": "bfloat16"}
    is_small = name in SMALL_WORKLOADS
    if is_small or name == "cnn":
        ways["edl, TCP"] = {**over_ssh, "cluster.encrypt": False}
        ways["edl, encrypted TCP"] = over_ssh
    # One thread competes only on small workloads, where a second thread can slow a run down.
    lone = ("1 thread", "2 threads") if is_small else ("2 threads",)
    compiled = ("XLA",) if is_small else ()  # XLA's convolutions are half as fast as oneDNN's.
    tensorflow = (*lone, *compiled, "parameter servers") if name in TENSORFLOW_WORKLOADS else ()
    autocast = ("2 threads, bfloat16", "2 threads, bfloat16, compiled") if HAS_BFLOAT16 else ()
    return {
        **{title: partial(edl.train, keys) for title, keys in ways.items()},
        **peers("PyTorch", "train", name, *lone, "2 threads, compiled", "DDP", *autocast),
        **peers("TensorFlow", "train", name, *tensorflow),
    }


def predictors(name: str, edl: Edl) -> dict[str, Contender]:
    threads, processes = "2 threads", f"{WORKERS} processes"
    variants = (
        threads,
        processes,
        f"{processes if name in SMALL_WORKLOADS else threads}, compiled",
    )
    return {"edl": edl.predict, **peers("PyTorch", "predict", name, *variants)}
