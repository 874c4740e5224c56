"""Running an ONNX file through edl's importer, with the program that onnx_run.cpp describes."""

import subprocess

import numpy as np
from workspace import BUILD

PROGRAM = BUILD / "tests/onnx_run"


class RefusedError(Exception):
    pass


def operators():
    return set(subprocess.check_output([PROGRAM], text=True).split())


def held_as(array):
    return np.int64 if array.dtype.kind in "iu" else np.float32


def write_tensor(path, array):
    header = np.array([array.ndim, *array.shape], np.int64)
    path.write_bytes(header.tobytes() + array.astype(held_as(array)).tobytes())


def read_tensor(path, like):
    raw = path.read_bytes()
    rank = np.frombuffer(raw, np.int64, 1)[0]
    shape = np.frombuffer(raw, np.int64, rank, 8)
    return np.frombuffer(raw[8 + 8 * rank :], held_as(like)).reshape(shape)


def run(model, folder, inputs, records=0, dy=None):
    """Leaves the results in `folder`, and returns the warnings."""
    for index, array in enumerate(inputs):
        write_tensor(folder / f"input{index}", array)
    command = [PROGRAM, model, folder, str(records)]
    if dy is not None:
        write_tensor(folder / "dy", dy)
        command.append("train")
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode == 2:
        raise RefusedError(finished.stderr)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout
