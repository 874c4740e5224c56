"""Runs a command, and watches the memory of all its processes."""

import contextlib
import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

SAMPLE_SECONDS = 0.05


@dataclass(frozen=True)
class Finished:
    stdout: str
    launched_at: float  # Seconds since 1970.
    seconds: float
    peak_bytes: int  # 0 unless memory was watched.


@dataclass(frozen=True)
class Figures:
    records_per_second: float
    final_loss: float | None = None
    first_step_seconds: float | None = None  # From the launch.
    peak_bytes: int = 0


@dataclass(frozen=True)
class Trial:
    folder: Path  # Empty, and removed afterwards.
    watch_memory: bool  # Watching slows the command down, so such a run's times do not count.


def family_of(ancestor: int) -> list[int]:
    children = defaultdict(list)
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            _state, parent, *_ = stat.read_text(errors="replace").rpartition(")")[2].split()
            children[int(parent)].append(int(stat.parent.name))
    family = [ancestor]
    for pid in family:
        family.extend(children[pid])
    return family


def proportional_bytes(pid: int) -> int:
    """The process's PSS, in which a shared page is split among those that map it."""
    with contextlib.suppress(OSError):
        for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines():
            if line.startswith("Pss:"):
                return int(line.split()[1]) * 1024
    return 0


def peak_until_exit(process: subprocess.Popen[bytes]) -> int:
    peak = 0
    while process.poll() is None:
        began = time.monotonic()
        peak = max(peak, sum(map(proportional_bytes, family_of(process.pid))))
        # Sampling a large process is slow and stalls it, so sample less often.
        time.sleep(max(SAMPLE_SECONDS, 4 * (time.monotonic() - began)))
    return peak


def run(command: Sequence[str | Path], trial: Trial, environment: Mapping[str, str]) -> Finished:
    """Exits with the command's stderr when it fails."""
    out, err = trial.folder / "stdout", trial.folder / "stderr"
    with out.open("w") as stdout, err.open("w") as stderr:
        launched_at = time.time()
        with subprocess.Popen(
            command,
            env={**os.environ, **environment},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        ) as process:
            peak = peak_until_exit(process) if trial.watch_memory else 0
    if process.returncode != 0:
        words = " ".join(map(str, command))
        sys.exit(f"{err.read_text()}error: `{words}` ended with status {process.returncode}")
    return Finished(out.read_text(), launched_at, time.time() - launched_at, peak)
