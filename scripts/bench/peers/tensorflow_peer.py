"""Trains a workload in TensorFlow, with every advantage that leaves the arithmetic as it is.

The minibatches lie ready in memory, nothing is saved, the first steps are not timed, and a fifth of
all steps runs in one call. Under parameter servers, variables and work are placed as
ParameterServerStrategy places them, without its coordinator's queue. Its workers never wait for
each other, so each minibatch is a step.
"""

import json
import os
import socket
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import get_context

import tensorflow as tf
from records import batches_of
from tensorflow_step import Step
from workloads import EPOCHS, UNTIMED_STEPS, WORKERS, WORKLOADS

Loop = Callable[[int, int], float]  # Runs the steps [first, end), and returns their mean loss.


def make_loop(step: Step, name: str, device: str, rank: int, processes: int) -> Loop:
    size = WORKLOADS[name].minibatch * WORKERS // processes
    with tf.device(device):
        parts = [tf.Variable(part) for part in batches_of(name, size, slice(rank, None, processes))]

    @tf.function
    def run_steps(first: tf.Tensor, end: tf.Tensor) -> tf.Tensor:
        total = tf.constant(0.0)
        for number in tf.range(first, end):
            total += step(*(part.sparse_read(number % part.shape[0]) for part in parts))
        return total

    def loop(first: int, end: int) -> float:
        with tf.device(device):
            return float(run_steps(tf.constant(first), tf.constant(end))) / (end - first)

    return loop


def train(name: str, steps_per_epoch: int, xla: bool, home: str, devices: list[str]) -> None:
    tf.random.set_seed(0)
    with tf.device(home):
        step = Step(name, xla)
    loops = [make_loop(step, name, at, rank, len(devices)) for rank, at in enumerate(devices)]
    loops[0](0, 1)
    first_step_at = time.time()
    for rank, loop in enumerate(loops):
        loop(1 if rank == 0 else 0, UNTIMED_STEPS)

    steps = EPOCHS * steps_per_epoch

    def run_the_rest(loop: Loop) -> float:
        loop(UNTIMED_STEPS, steps - steps_per_epoch)
        return loop(steps - steps_per_epoch, steps)

    started = time.time()
    with ThreadPoolExecutor() as pool:
        losses = list(pool.map(run_the_rest, loops))
    records = (steps - UNTIMED_STEPS) * WORKLOADS[name].minibatch * WORKERS
    outcome = {
        "records_per_second": records / (time.time() - started),
        "final_loss": sum(losses) / len(losses),
        "first_step_at": first_step_at,
    }
    print(json.dumps(outcome), flush=True)


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def serve(cluster: dict[str, list[str]], job: str, index: int) -> None:
    config = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=1)
    tf.distribute.Server(cluster, job, index, "grpc", config).join()


def train_with_servers(name: str, steps_per_epoch: int) -> None:
    cluster = {"ps": [free_address()], "worker": [free_address() for _ in range(WORKERS)]}
    tasks = [(job, index) for job, addresses in cluster.items() for index in range(len(addresses))]
    # The servers are forked before the runtime starts, so they share the imported libraries.
    servers = [get_context("fork").Process(target=serve, args=(cluster, *task)) for task in tasks]
    for server in servers:
        server.start()
    try:
        coordinated = tf.train.ClusterSpec({**cluster, "chief": [free_address()]})
        tf.config.experimental_connect_to_cluster(coordinated, job_name="chief")
        home, *workers = [f"/job:{job}/task:{index}/device:CPU:0" for job, index in tasks]
        train(name, steps_per_epoch, False, home, workers)
    finally:
        for server in servers:
            server.kill()
            server.join()
    os._exit(0)  # A usual exit would wait for the servers to answer.


def main() -> None:
    _task, variant, name, steps_per_epoch = sys.argv[1:]
    if variant == "parameter servers":
        train_with_servers(name, int(steps_per_epoch))
    if variant == "1 thread":
        tf.config.threading.set_intra_op_parallelism_threads(1)
    train(name, int(steps_per_epoch), variant == "XLA", "/CPU:0", ["/CPU:0"])


if __name__ == "__main__":
    main()
