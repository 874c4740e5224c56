#!/usr/bin/env python3
"""Train on generated Criteo-shaped files, and check the targets for large data.

Build `edl` and `criteo_rows` first. Exits with 1 when a target is missed.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HELD_OUT_ROWS = 200_000
READING_ROUNDS = 3
JOB = """
[model]
def = "deepfm"
params = "embedding_dim=8;hidden=[64,32]"

[data]
train = "train.tsv"
validation = "validation.tsv"
label = 0
ids = ["column_1[4-9]", "column_[23]?"]

[features.counts]
columns = ["column_[1-9]", "column_1[0-3]"]
transform = "log"

[train]
minibatch_size = 512
"""


@dataclass
class Run:
    """One cold run: the pass over the files, an epoch, an evaluation and a checkpoint."""

    seconds: float
    auc: float
    private_mb: float


def private_bytes(pid: int) -> int:
    """Return the anonymous and shared memory of a process and its descendants."""
    try:
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        children = " ".join(
            path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")
        )
    except OSError:
        return 0
    own = sum(int(line.split()[1]) for line in lines if line.startswith(("Pss_Anon", "Pss_Shmem")))
    return 1024 * own + sum(private_bytes(int(child)) for child in children.split())


class Bench:
    """A scratch folder with a job, its data and its cache."""

    def __init__(self, build: Path, folder: Path) -> None:
        self.build = build
        self.folder = folder
        self.environment = os.environ | {"EDL_CACHE_DIR": str(folder / "cache")}
        (folder / "job.toml").write_text(JOB)

    def generate(self, name: str, *arguments: object) -> None:
        """Write a file of rows."""
        with (self.folder / name).open("wb") as file:
            command = [str(word) for word in (self.build / "criteo_rows", *arguments)]
            subprocess.run(command, stdout=file, check=True)

    def start_cold(self, *words: str) -> subprocess.Popen[bytes]:
        """Start edl with an empty cache."""
        for name in ("cache", "run"):
            shutil.rmtree(self.folder / name, ignore_errors=True)
        return subprocess.Popen(
            [self.build / "edl", *words, "--json", "--quiet"],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
        )

    def reading_rate(self, *words: str) -> float:
        """Return the MB of text that are parsed, stored and fitted in a second of one core."""
        before = os.times()
        with self.start_cold(*words) as process:
            process.communicate()
        after = os.times()
        if process.returncode != 0:
            sys.exit(f"edl {words[0]} failed")
        seconds = after.children_user - before.children_user
        seconds += after.children_system - before.children_system
        return (self.folder / "train.tsv").stat().st_size / 1e6 / seconds

    def train(self) -> Run:
        """Run the job, and sample its memory."""
        start = time.monotonic()
        peak = 0
        with self.start_cold("train", "job.toml", "--run-dir", "run") as process:
            while process.poll() is None:
                peak = max(peak, private_bytes(process.pid))
                time.sleep(0.1)
            seconds = time.monotonic() - start
            result = json.loads(process.communicate()[0])
        if process.returncode != 0:
            sys.exit(f"edl train failed: {result}")
        # A checkpoint holds each row's id, weights and optimizer state once, with no overhead.
        newest = max((self.folder / "run/checkpoints").glob("version-*"), key=os.path.getmtime)
        tables = sum(path.stat().st_size for path in newest.iterdir())
        return Run(seconds, result["metrics"]["auc"], (peak - tables) / 1e6)


def measure(bench: Bench, rows: int) -> list[tuple[str, float, bool]]:
    """Return each measure, its value and whether it meets its target."""
    bench.generate("validation.tsv", 100 * rows, HELD_OUT_ROWS)
    results = []
    runs = []
    for count in (rows // 10, rows):
        bench.generate("train.tsv", 0, count)
        run = bench.train()
        runs.append(run)
        results += [
            (f"{count:,} rows: seconds", run.seconds, True),
            (
                f"{count:,} rows: private MB outside the tables",
                run.private_mb,
                run.private_mb < 500,
            ),
            (f"{count:,} rows: AUC", run.auc, run.auc > 0.7),
        ]
    growth = runs[1].seconds / runs[0].seconds
    rounds = [
        (
            bench.reading_rate("check", "job.toml", "--set", "data.validation=[]"),
            bench.reading_rate("init", "train.tsv", "--label", "0"),
        )
        for _ in range(READING_ROUNDS)
    ]
    stated, inferred = (statistics.median(rates) for rates in zip(*rounds, strict=True))
    bench.generate("train.tsv", 0, rows, "sorted")
    gap = bench.train().auc - runs[1].auc
    return [
        *results,
        ("Time for ten times the rows", growth, growth < 12),
        ("MB/s a core, with the roles stated", stated, stated >= 200),
        ("MB/s a core, with all choices left to auto", inferred, True),
        ("AUC sorted by label, minus shuffled", gap, abs(gap) <= 0.005),
    ]


def main() -> int:
    """Run the benchmark and print a table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for scratch files: 600 bytes a row")
    parser.add_argument("--rows", type=int, default=10_000_000, help="of the larger file")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.folder.resolve()) as folder:
        results = measure(Bench(arguments.build.resolve(), Path(folder)), arguments.rows)
    for name, value, met in results:
        print(f"{name:<50}{value:>10.4g}{'' if met else '  MISSED'}")
    return 0 if all(met for _, _, met in results) else 1


if __name__ == "__main__":
    sys.exit(main())
