"""Runs a workload in PyTorch, with every advantage.

The minibatches lie ready in memory, nothing is saved, and the first steps are not timed. A variant
lists how the cores are used, and then perhaps `bfloat16` (autocast) and `compiled`.
"""

import gc
import itertools
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import torch
from pytorch_models import MODELS
from records import batches_of
from torch import Tensor, distributed, multiprocessing, nn
from torch.nn import functional
from workloads import EPOCHS, UNTIMED_STEPS, WORKERS, WORKLOADS, Workload

BINARY_WORKLOADS = ("deepfm", "din")
OPTIMIZERS = {"sgd": torch.optim.SGD, "adagrad": torch.optim.Adagrad, "adam": torch.optim.Adam}
TASK, VARIANT, NAME, STEPS_PER_EPOCH = sys.argv[1:]


def as_variant(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    if "bfloat16" in VARIANT:
        function = torch.autocast("cpu", torch.bfloat16)(function)
    if "compiled" in VARIANT:
        # Freezing folds BatchNorm into the convolutions, and packs the weights once.
        function = torch.compile(function, options={"freezing": TASK == "predict"})
    return function


def make_optimizers(workload: Workload, model: nn.Module) -> list[torch.optim.Optimizer]:
    """A fused optimizer, and another for sparse tables, which the fused kernels do not take."""
    make = OPTIMIZERS[workload.optimizer]
    keys = {"lr": workload.learning_rate, **workload.optimizer_keys}
    tables = [layer.weight for layer in model.modules() if getattr(layer, "sparse", False)]
    dense = [weight for weight in model.parameters() if all(weight is not t for t in tables)]
    return [make(dense, fused=True, **keys), *([make(tables, **keys)] if tables else [])]


def without_padding(
    numbers: Tensor, ids: Tensor, past: Tensor, mask: Tensor, labels: Tensor
) -> tuple[Tensor, ...]:
    all_ids = torch.cat([ids.flatten(), past[mask].flatten()]).long()
    return numbers, all_ids, mask.nonzero()[:, 0].contiguous(), labels


def load_batches(name: str, rank: int, processes: int) -> list[tuple[Tensor, ...]]:
    size = WORKLOADS[name].minibatch * WORKERS // processes
    parts = [torch.from_numpy(a) for a in batches_of(name, size, slice(rank, None, processes))]
    if name == "din":
        return list(map(without_padding, *parts))
    if name == "mlp":
        parts[0] = parts[0].flatten(2)
    elif parts[0].dim() == 5:
        parts[0] = parts[0].permute(0, 1, 4, 2, 3)  # A view, so the channels stay last in memory.
    return list(zip(*parts, strict=True))


def train(name: str, steps_per_epoch: int, rank: int, processes: int) -> dict[str, float]:
    workload = WORKLOADS[name]
    batches = load_batches(name, rank, processes)
    model = MODELS[name]()
    optimizers = make_optimizers(workload, model)
    is_binary = name in BINARY_WORKLOADS
    loss_of = functional.binary_cross_entropy_with_logits if is_binary else functional.cross_entropy
    if processes > 1:
        model = nn.parallel.DistributedDataParallel(
            model, forward_sync_buffers=False, gradient_as_bucket_view=True
        )

    forward = as_variant(lambda labels, *inputs: loss_of(model(*inputs), labels))
    steps = EPOCHS * steps_per_epoch
    losses, ended_at = [], []
    for *inputs, labels in itertools.islice(itertools.cycle(batches), steps):
        loss = forward(labels, *inputs)
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        losses.append(loss.item())
        ended_at.append(time.time())

    records = (steps - UNTIMED_STEPS) * workload.minibatch * WORKERS
    return {
        "records_per_second": records / (ended_at[-1] - ended_at[UNTIMED_STEPS - 1]),
        "final_loss": sum(losses[-steps_per_epoch:]) / steps_per_epoch,
        "first_step_at": ended_at[0],
    }


@torch.inference_mode()
def predict(name: str, _steps_per_epoch: int, rank: int, processes: int) -> dict[str, float]:
    workload = WORKLOADS[name]
    batches = itertools.cycle(load_batches(name, rank, processes))
    model = MODELS[name]().eval()
    link = torch.sigmoid if name in BINARY_WORKLOADS else partial(torch.softmax, dim=1)
    forward = as_variant(lambda *inputs: link(model(*inputs)))
    steps = workload.predicted_records // (workload.minibatch * WORKERS)
    started = 0.0
    for count in (UNTIMED_STEPS, steps):
        if processes > 1:
            distributed.barrier()
        started = time.time()
        for *inputs, _labels in itertools.islice(batches, count):
            forward(*inputs)
    if processes > 1:
        distributed.barrier()
    return {"records_per_second": steps * workload.minibatch * WORKERS / (time.time() - started)}


def run(rank: int, processes: int, folder: str) -> None:
    if processes > 1:
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        store = f"file://{folder}/store"
        distributed.init_process_group("gloo", store, rank=rank, world_size=processes)
    torch.manual_seed(0)
    gc.disable()
    outcome = (train if TASK == "train" else predict)(NAME, int(STEPS_PER_EPOCH), rank, processes)
    if rank == 0:
        print(json.dumps(outcome), flush=True)
    if processes > 1:
        distributed.destroy_process_group()


def main() -> None:
    torch.set_flush_denormal(True)  # Before any thread starts, so that all inherit it.
    torch.set_num_threads(2 if VARIANT.startswith("2 threads") else 1)
    if "thread" in VARIANT:
        run(0, 1, "")
        return
    # Forked ranks share the imported libraries, which torchrun's would each load anew.
    with tempfile.TemporaryDirectory() as folder:
        multiprocessing.start_processes(run, (WORKERS, folder), WORKERS, start_method="fork")


if __name__ == "__main__":
    main()
