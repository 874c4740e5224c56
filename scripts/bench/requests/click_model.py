"""The serving benchmark's model and its records, in a scratch folder."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

COUNTS = [f"count{i}" for i in range(13)]
IDS = [f"id{i}" for i in range(26)]
STEP_RECORDS = 512
JOB = f"""
model.def = "deepfm"
train = {{minibatch_size = {STEP_RECORDS}, grads_to_wait = 1}}
features.counts = {{columns = ["count*"], transform = "log"}}
[data]
train = "days"
label = "clicked"
key = "row"
ids = ["id*"]
follow = true
settle_seconds = 0.05
"""


def wait_until(condition: Callable[[], object], *processes: subprocess.Popen[str]) -> None:
    """Poll, and give up if one of the processes ends."""
    while not condition():
        if any(process.poll() is not None for process in processes):
            sys.exit("a process of the benchmark ended early")
        time.sleep(0.05)


@contextmanager
def ending(process: subprocess.Popen[str]) -> Iterator[subprocess.Popen[str]]:
    """End the process with the block."""
    with process:
        try:
            yield process
        finally:
            process.terminate()


class ClickModel:
    """deepfm on records shaped like Criteo's, in which no id occurs twice."""

    def __init__(self, edl: Path, folder: Path, rows: int) -> None:
        self.edl = edl
        self.folder = folder
        self.records = -(-rows // len(IDS))
        self.counts = np.random.default_rng(1).lognormal(2, 1.5, (self.records, 13)).astype(int)
        (folder / "days").mkdir()
        (folder / "job.toml").write_text(JOB)

    def record(self, row: int) -> dict[str, object]:
        """Return a record without its label."""
        ids = [f"x{(len(IDS) * row + column) * 2654435761 % 2**32:08x}" for column in range(26)]
        values = [*self.counts[row].tolist(), *ids]
        return {"row": f"r{row}", **dict(zip(COUNTS + IDS, values, strict=True))}

    def add_day(self, day: int, rows: Iterable[int]) -> None:
        """Give the run a file of these records."""
        partial = self.folder / "day.partial"
        with partial.open("w") as file:
            file.write(",".join(["clicked", "row", *COUNTS, *IDS]) + "\n")
            for row in rows:
                clicked = int(self.counts[row, 0] + self.counts[row, 1] > 25) ^ (row % 5 == 0)
                file.write(",".join(map(str, [clicked, *self.record(row).values()])) + "\n")
        partial.rename(self.folder / f"days/{day}.csv")

    def start(self, line: str) -> subprocess.Popen[str]:
        """Start a command of edl. Its messages go to the file `log`."""
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(
                [self.edl, *line.split()],
                cwd=self.folder,
                env=os.environ | {"EDL_CACHE_DIR": str(self.folder / "cache"), "EDL_TOKEN": ""},
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def result(self, line: str) -> dict[str, Any]:
        """Run a command of edl, which must succeed."""
        process = self.start(line + " --json")
        answer: dict[str, Any] = json.loads(process.communicate()[0])
        if process.returncode != 0:
            sys.exit(f"edl {line} failed: {answer}")
        return answer

    @contextmanager
    def training(self, options: str = "") -> Iterator[subprocess.Popen[str]]:
        """Keep the run live, from when it has trained on its files until the block ends."""
        with ending(self.start(f"train job.toml --run-dir run --resume {options}")) as process:
            wait_until(lambda: (self.folder / "run/logs").exists(), process)
            wait_until(lambda: self.result("status run").get("waiting"), process)
            yield process
