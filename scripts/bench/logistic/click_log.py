"""A click log shaped like Criteo's, as tab-separated text and in Vowpal Wabbit's format."""

import itertools
import math
import statistics
import subprocess
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

COUNT_COLUMNS = 13
HELD_OUT_ROWS = 500_000
SCALING_ROWS = 20_000


def log_scales(path: Path) -> dict[int, statistics.NormalDist]:
    """Return the mean and deviation of log(1 + count) in each column, over the first rows."""
    logs = defaultdict(list)
    with path.open() as lines:
        for line in itertools.islice(lines, SCALING_ROWS):
            for column, count in enumerate(line.split("\t")[1 : 1 + COUNT_COLUMNS]):
                if count:
                    logs[column].append(math.log1p(int(count)))
    return {column: statistics.NormalDist.from_samples(logs[column]) for column in logs}


def write_for_vw(path: Path, scales: dict[int, statistics.NormalDist]) -> None:
    """Write the rows beside `path`, in the form that costs Vowpal Wabbit least.

    Counts are logged and standardised here, which edl does within its own time. Their names are
    numbers, which need no hashing, and ids have no prefix, since no two columns share one.
    """

    @cache
    def number(column: int, count: str) -> str:
        return f" {column}:{scales[column].zscore(math.log1p(int(count))):.2f}" if count else ""

    with path.open() as lines, path.with_suffix(".vw").open("w") as written:
        for line in lines:
            label, *fields = line.split("\t", 1 + COUNT_COLUMNS)
            numbers = "".join(map(number, range(COUNT_COLUMNS), fields))
            ids = " ".join(fields[-1].split())
            written.write(f"{'1' if label == '1' else '-1'} |i{numbers} |c {ids}\n")


def write_parts(generator: Path, folder: Path, rows: int, held_out: list[str]) -> None:
    """Write `train` and each held-out part, as NAME.tsv and NAME.vw. No two share a row."""
    parts = {"train": (0, rows)}
    parts |= {name: (rows + i * HELD_OUT_ROWS, HELD_OUT_ROWS) for i, name in enumerate(held_out)}
    for name, (first, count) in parts.items():
        with (folder / f"{name}.tsv").open("wb") as file:
            subprocess.run([generator, str(first), str(count)], stdout=file, check=True)
    scales = log_scales(folder / "train.tsv")
    for name in parts:
        write_for_vw(folder / f"{name}.tsv", scales)


def auc(path: Path, scores: NDArray[np.float64]) -> float:
    """Return the AUC of a score for each row of a tab-separated file. Ties count half."""
    with path.open() as lines:
        clicked = np.array([line[0] == "1" for line in lines])
    others = np.sort(scores[~clicked])
    below = np.searchsorted(others, scores[clicked], side="left")
    not_above = np.searchsorted(others, scores[clicked], side="right")
    return float((below + not_above).mean() / (2 * len(others)))
