"""edl and Vowpal Wabbit behind one interface. Settings are words of each one's command line."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

JOB = """
[model]
def = "linear"

[data]
train = "train.tsv"
label = 0
ids = ["column_1[4-9]", "column_[23]?"]
shuffle = false

[features.counts]
columns = ["column_[1-9]", "column_1[0-3]"]
transform = "log"

[train]
epochs = 1
minibatch_size = 4096
"""


class Learner(Protocol):
    name: str
    settings: str  # The best of `grid` for the default number of rows.
    grid: list[str]

    def train(self, settings: str) -> float:
        """Make one pass with no cache, save the model, and return the seconds that it took."""

    def predict(self, part: str) -> NDArray[np.float64]:
        """Return the last model's score for each row of a held-out part."""


def run(command: list[str], folder: Path) -> str:
    """Return the command's output, or exit with its errors."""
    environment = os.environ | {"EDL_CACHE_DIR": str(folder / "cache")}
    ended = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=False
    )
    if ended.returncode != 0:
        sys.exit(f"{ended.stderr}error: `{' '.join(command)}` ended with {ended.returncode}")
    return ended.stdout


class Edl:
    def __init__(self, program: Path, folder: Path) -> None:
        self.name = "edl"
        self.settings = self.adagrad(0.1, 1e-7)
        self.grid = [
            self.adagrad(rate, start) for rate in (0.03, 0.05, 0.1) for start in (1e-8, 3e-8, 1e-7)
        ]
        self.program = str(program)
        self.folder = folder
        (folder / "job.toml").write_text(JOB)

    @staticmethod
    def adagrad(rate: float, start: float) -> str:
        return (
            f"--set optimizer.learning_rate={rate} "
            f"--set optimizer.initial_accumulator_value={start}"
        )

    def train(self, settings: str) -> float:
        for name in ("cache", "run"):
            shutil.rmtree(self.folder / name, ignore_errors=True)
        start = time.monotonic()
        run([self.program, "train", "job.toml", "--run-dir", "run", *settings.split()], self.folder)
        return time.monotonic() - start

    def predict(self, part: str) -> NDArray[np.float64]:
        words = f"predict --checkpoint run --data {part}.tsv --columns probability_1"
        lines = run([self.program, *words.split()], self.folder).splitlines()
        return np.array(lines[1:], dtype=np.float64)


class VowpalWabbit:
    def __init__(self, folder: Path) -> None:
        self.name = "Vowpal Wabbit"
        self.settings = "-b 22 --adaptive -l 0.05"
        rules = [f"{rule} -l {rate}" for rule in ("", "--adaptive") for rate in (0.03, 0.05, 0.1)]
        rules += [f"--ftrl --ftrl_alpha {rate} --ftrl_beta 1" for rate in (0.05, 0.1)]
        self.grid = [f"-b {bits} {rule}" for bits in (20, 22, 24) for rule in rules]
        self.folder = folder

    def run(self, words: str) -> float:
        driver = str(Path(__file__).with_name("vw_timed.py"))
        return float(run([sys.executable, driver, "--quiet", *words.split()], self.folder))

    def train(self, settings: str) -> float:
        (self.folder / "model.vw").unlink(missing_ok=True)
        saving = "-f model.vw --predict_only_model"
        return self.run(f"-d train.vw --loss_function logistic {saving} {settings}")

    def predict(self, part: str) -> NDArray[np.float64]:
        self.run(f"-d {part}.vw -t -i model.vw -p scores.txt")
        return np.loadtxt(self.folder / "scores.txt", dtype=np.float64)
