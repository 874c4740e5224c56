"""Running the real edl in a scratch folder, with a cache of its own."""

import csv
import json
import os
import shlex
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["EDL_TEST_BUILD"])


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


class Workspace:
    def __init__(self, folder):
        self.folder = folder
        path = f"{BUILD}:{os.environ['PATH']}"
        self.environment = {**os.environ, "EDL_CACHE_DIR": str(folder / "cache"), "PATH": path}
        self.options = {"cwd": folder, "env": self.environment, "text": True}

    def __truediv__(self, name):
        return self.folder / name

    def run(self, line):
        command = [BUILD / "edl", *shlex.split(line)]
        return subprocess.run(command, capture_output=True, check=False, **self.options)

    def result(self, line):
        finished = self.run(line + " --json")
        assert finished.returncode == 0, finished.stderr
        return json.loads(finished.stdout)

    def train(self, job, run="run"):
        (self / "job.toml").write_text(job)
        return self.result(f"train job.toml --run-dir {shlex.quote(run)}")

    @contextmanager
    def training(self, job):
        """Trains in `run` until the block ends, and then stops."""
        (self / "job.toml").write_text(job)
        command = [BUILD / "edl", "train", "job.toml", "--run-dir", "run", "--quiet"]
        with subprocess.Popen(command, **self.options) as process:
            try:
                yield
                self.result("stop run")
                assert process.wait() == 0
            finally:
                process.kill()

    def kill(self, role, how=signal.SIGKILL):
        processes = self.result("status run")["processes"]
        os.kill(next(p["pid"] for p in processes if p["role"] == role), how)

    def events(self, kind=None):
        path = self / "run/metrics.jsonl"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [event for event in map(json.loads, lines) if kind in (None, event["event"])]

    def write_table(self, name, rows):
        with (self / name).open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
