"""edl with no job file: it gets two CSV files and the label's name."""

import io
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from tables import Split, Table


def run(command: Sequence[str | Path], folder: Path) -> str:
    """Exits with the command's stderr when it fails. The data cache starts empty."""
    environment = {**os.environ, "EDL_CACHE_DIR": str(folder / "cache")}
    ended = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=False
    )
    if ended.returncode != 0:
        words = " ".join(map(str, command))
        sys.exit(f"{ended.stderr}error: `{words}` ended with status {ended.returncode}")
    return ended.stdout


def predict(program: Path, table: Table, split: Split, settings: Sequence[str]) -> pd.DataFrame:
    """A column of numbers, or a column of probabilities for each class, named after it."""
    classes = sorted(map(str, split.train[table.label].unique())) if table.has_classes else []
    columns = ",".join(f"probability_{name}" for name in classes) or "prediction"
    train = ["train", "train.csv", "--label", table.label, "--run-dir", "run"]
    train += [f"--set={setting}" for setting in settings]
    score = ["predict", "--checkpoint", "run", "--data", "test.csv", "--columns", columns]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        split.train.to_csv(folder / "train.csv", index=False)
        split.test.drop(columns=table.label).to_csv(folder / "test.csv", index=False)
        run([program.resolve(), *train], folder)
        written = run([program.resolve(), *score], folder)
    return pd.read_csv(io.StringIO(written), header=0, names=classes or None)
