"""Compare the import of Parquet with that of CSV. scripts/bench/parquet runs this."""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

LEAST_SPEEDUP = 2
MEMORY_LIMIT_BYTES = 300_000_000
ID_RANGES = (10, 300, 5000, 40_000, 200_000)
MISSING_SHARE = 0.08


def measurements(records: int, columns: int = 30) -> pa.Table:
    """Return a table of doubles, whose label follows from the first."""
    draw = np.random.default_rng(1)
    table = {f"x{i}": draw.normal(size=records) for i in range(columns)}
    return pa.table(table | {"label": (table["x0"] > draw.normal(size=records)).astype(np.int8)})


def clicks(records: int) -> pa.Table:
    """Return a table shaped like Criteo's click log: 13 counts and 26 hashed ids, with gaps."""
    draw = np.random.default_rng(2)
    table = {"label": pa.array(draw.integers(2, size=records))}
    for i in range(13):
        counts = draw.lognormal(2, 1.5, records).astype(np.int64)
        table[f"count{i}"] = pa.array(counts, mask=draw.random(records) < MISSING_SHARE)
    for i in range(26):
        size = ID_RANGES[i % len(ID_RANGES)]
        names = pa.array([f"{bits:08x}" for bits in draw.integers(2**32, size=size)])
        # Ranks are log-uniform, so a few ids are frequent and most are rare.
        ranks = (size ** draw.random(records)).astype(np.int64) - 1
        table[f"id{i}"] = names.take(pa.array(ranks, mask=draw.random(records) < MISSING_SHARE))
    return pa.table(table)


def run_cold(edl: Path, folder: Path, *words: str, limit: int = resource.RLIM_INFINITY) -> str:
    """Run edl with an empty cache, and `limit` bytes of private memory for each process."""
    shutil.rmtree(folder / "cache", ignore_errors=True)
    command = ["prlimit", f"--data={limit}", str(edl), *words, "--label", "label", "--json"]
    environment = os.environ | {"EDL_CACHE_DIR": str(folder / "cache")}
    finished = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=False
    )
    if finished.returncode != 0:
        sys.exit(finished.stderr)
    return finished.stdout


def import_rates(
    edl: Path, folder: Path, table: pa.Table, rounds: int, settings: list[str]
) -> tuple[float, float]:
    """Return the records that `edl check` reads, stores and fits in a second: CSV, Parquet."""
    pyarrow.csv.write_csv(table, folder / "a.csv", pyarrow.csv.WriteOptions(quoting_style="none"))
    pq.write_table(table, folder / "a.parquet")
    options = [f"--set={setting}" for setting in settings]
    seconds = {"a.csv": float("inf"), "a.parquet": float("inf")}
    for _ in range(rounds):
        for name, fastest in seconds.items():
            shutil.rmtree(folder / "cache", ignore_errors=True)
            start = time.monotonic()
            run_cold(edl, folder, "check", name, *options)
            seconds[name] = min(fastest, time.monotonic() - start)
    return len(table) / seconds["a.csv"], len(table) / seconds["a.parquet"]


def train_past_memory(edl: Path, folder: Path) -> None:
    """Train an epoch on one row group of twice the memory limit, or exit."""
    columns = 30
    records = 2 * MEMORY_LIMIT_BYTES // (8 * columns)
    path = folder / "large.parquet"
    pq.write_table(measurements(records, columns), path, row_group_size=records)
    settings = ["model.def=mlp", "train.minibatch_size=2048", "data.validation_fraction=0.01"]
    options = [f"--set={setting}" for setting in settings]
    result = run_cold(edl, folder, "train", path.name, *options, limit=MEMORY_LIMIT_BYTES)
    print(
        f"A row group of {path.stat().st_size / 1e6:.0f} MB trained with "
        f"{MEMORY_LIMIT_BYTES / 1e6:.0f} MB a process, to an AUC of "
        f"{json.loads(result)['metrics']['auc']:.3f}"
    )


def main() -> int:
    """Run the benchmark and print a table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--edl", type=Path, required=True)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    edl = arguments.edl.resolve()
    cases = [
        ("30 doubles", measurements, ["model.def=mlp"]),
        ("click log, ids stated", clicks, ["model.def=deepfm", "data.ids=id*"]),
        ("click log, roles inferred", clicks, ["model.def=deepfm"]),
    ]
    speedups = []
    print(f"{'Records a second':<28}{'CSV':>12}{'Parquet':>12}{'Ratio':>8}")
    with tempfile.TemporaryDirectory(dir=arguments.folder.resolve()) as folder:
        for name, make, settings in cases:
            table = make(arguments.records)
            text, typed = import_rates(edl, Path(folder), table, arguments.rounds, settings)
            speedups.append(typed / text)
            mark = "" if speedups[-1] >= LEAST_SPEEDUP else "  MISSED"
            print(f"{name:<28}{text:>12,.0f}{typed:>12,.0f}{speedups[-1]:>8.2f}{mark}", flush=True)
        train_past_memory(edl, Path(folder))
    return 0 if min(speedups) >= LEAST_SPEEDUP else 1


if __name__ == "__main__":
    sys.exit(main())
