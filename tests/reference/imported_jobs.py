"""Trains modules for ten steps in PyTorch and, as ONNX files, with `edl train`, and compares them.

usage: python tests/reference/imported_jobs.py build/edl

It needs torch, onnxscript and safetensors, so the tests do not run it.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

BATCH = 16
RECORDS = 9 * BATCH + 3  # The last step is short.
JOB = f"""
[train]
minibatch_size = {BATCH}
grads_to_wait = 1
epochs = 1

[data]
shuffle = false
"""

# A module, its inputs, their labels, and the rest of the job's [data] and [model].
Case = tuple[nn.Module, tuple[Tensor, ...], Tensor, str]
# The job's [optimizer], and PyTorch's.
Optimizers = tuple[str, Callable[..., torch.optim.Optimizer]]


class Sequences(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.users = nn.Embedding(20, 4)
        self.words = nn.Embedding(50, 8, padding_idx=0)
        self.lstm = nn.LSTM(8, 6, batch_first=True)
        self.norm = nn.BatchNorm1d(2)
        self.head = nn.Linear(12, 2)
        self.register_buffer("scale", torch.tensor([0.5, 2.0]))

    def forward(self, numbers: Tensor, user: Tensor, tokens: Tensor) -> Tensor:
        text = (self.lstm(self.words(tokens))[0] * (tokens != 0)[:, :, None]).sum(1)
        return self.head(torch.cat([self.norm(numbers) * self.scale, self.users(user), text], 1))


def image_case(folder: Path) -> Case:
    pixels = torch.randint(256, (RECORDS, 12, 10, 3), dtype=torch.uint8)
    labels = torch.randint(5, (RECORDS,))
    np.save(folder / "x_train.npy", pixels.numpy())
    np.save(folder / "y_train.npy", labels.numpy())
    module = nn.Sequential(
        *(nn.Conv2d(3, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(240, 5)),
    )
    job = "train = 'x_train.npy'\n[model]\ndef = 'net.onnx'\n"
    return module, (pixels.permute(0, 3, 1, 2) / 255,), labels, job


def sequence_case(folder: Path) -> Case:
    numbers, user = torch.randn(RECORDS, 2), torch.randint(20, (RECORDS,))
    lengths = torch.randint(1, 7, (RECORDS, 1))
    tokens = torch.randint(1, 50, (RECORDS, 6)) * (torch.arange(6) < lengths)
    labels = torch.randint(2, (RECORDS,))
    with (folder / "data.jsonl").open("w") as file:
        for i in range(RECORDS):
            record = {"numbers": numbers[i], "user": user[i], "label": labels[i]}
            record["tokens"] = tokens[i, : lengths[i]]
            print(json.dumps({name: x.tolist() for name, x in record.items()}), file=file)
    job = "train = 'data.jsonl'\n[model]\ndef = 'net.onnx'\n"
    return Sequences(), (numbers, user, tokens), labels, job


SGD = ("name = 'sgd'\nlearning_rate = 0.05", lambda weights: torch.optim.SGD(weights, 0.05))
ADAM = ("", torch.optim.Adam)
CASES = {
    "images, Adam": (image_case, ADAM, ""),
    "sequences, Adam": (sequence_case, ADAM, ""),
    "sequences with tables, SGD": (sequence_case, SGD, "tables = ['words', 'users']\n"),
}


def largest_difference(
    edl: Path,
    folder: Path,
    make_case: Callable[[Path], Case],
    optimizer: Optimizers,
    more_keys: str,
) -> float:
    module, inputs, labels, job = make_case(folder)
    examples = tuple(x[:4] for x in inputs)
    shapes = [{0: "batch"}] * len(inputs)
    path = folder / "net.onnx"
    torch.onnx.export(module, examples, path, dynamic_shapes=shapes, optimize=False, verbose=False)
    (folder / "job.toml").write_text(f"{JOB}{job}{more_keys}[optimizer]\n{optimizer[0]}")
    for line in ("train job.toml --run-dir run", "export run --output state.safetensors"):
        subprocess.run([edl, *line.split()], cwd=folder, check=True, stdout=subprocess.DEVNULL)

    steps = optimizer[1](module.parameters())
    for first in range(0, RECORDS, BATCH):
        steps.zero_grad()
        logits = module(*(x[first : first + BATCH] for x in inputs))
        nn.functional.cross_entropy(logits, labels[first : first + BATCH]).backward()
        steps.step()
    expected = {name: x.clone() for name, x in module.state_dict().items()}
    module.load_state_dict(load_file(folder / "state.safetensors"))
    return max((x - expected[name]).abs().max().item() for name, x in module.state_dict().items())


if __name__ == "__main__":
    for name, case in CASES.items():
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as scratch:
            difference = largest_difference(Path(sys.argv[1]).resolve(), Path(scratch), *case)
        print(f"{name}: the weights differ by at most {difference:.1e}")
        assert difference < 1e-4
