"""The work of scripts/bench/quality, which describes the options."""

import argparse
import json
import os
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from fnmatch import fnmatch
from pathlib import Path
from statistics import geometric_mean, mean

import boosted
import edl_run
import numpy as np
import pandas as pd
from tables import TABLES, Split, Table

CONTENDERS = ("edl", *boosted.PEERS)
LEAST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Figures:
    error: float
    seconds: float
    cpu_seconds: float


Results = dict[str, dict[str, Figures]]  # By table and contender: the means over the splits.


def error_of(table: Table, labels: pd.Series, predicted: pd.DataFrame) -> float:
    """The log loss for classes, and the root of the mean squared error for numbers."""
    values = predicted.to_numpy()
    if not table.has_classes:
        return float(np.sqrt(np.mean((values[:, 0] - labels.to_numpy()) ** 2)))
    places = [predicted.columns.get_loc(str(label)) for label in labels]
    return float(-np.mean(np.log(values[np.arange(len(places)), places].clip(LEAST_PROBABILITY))))


def cpu_seconds() -> float:
    """Of this process and the children that have ended."""
    return sum(os.times()[:4])


def measure(contender: str, table: Table, split: Split, options: argparse.Namespace) -> Figures:
    began, cpu_before = time.monotonic(), cpu_seconds()
    if contender == "edl":
        predicted = edl_run.predict(options.edl, table, split, options.set)
    else:
        predicted = boosted.predict(contender, table, split, options.cores)
    seconds, cpu = time.monotonic() - began, cpu_seconds() - cpu_before
    return Figures(error_of(table, split.test[table.label], predicted), seconds, cpu)


def measure_table(table: Table, options: argparse.Namespace) -> dict[str, Figures]:
    cache: Path | None = options.cache
    kept = json.loads(cache.read_text()) if cache and cache.exists() else {}
    runs: dict[str, list[Figures]] = {name: [] for name in options.only or CONTENDERS}
    for seed in range(options.splits):
        split = table.split(options.data, seed)
        for contender, figures in runs.items():
            key = f"{table.name}, split {seed}, {contender}"
            entry = f"{key}, {options.cores} cores"
            if entry in kept:
                figures.append(Figures(**kept[entry]))
                continue
            figures.append(last := measure(contender, table, split, options))
            print(f"{key}: {last.error:.4g} in {last.seconds:.1f} s", file=sys.stderr)
            if cache and contender in boosted.PEERS:
                kept[entry] = asdict(last)
                cache.write_text(json.dumps(kept, indent=1))
    return {
        contender: Figures(
            mean(run.error for run in figures),
            mean(run.seconds for run in figures),
            mean(run.cpu_seconds for run in figures),
        )
        for contender, figures in runs.items()
    }


def print_rows(head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for row in [head, ["---"] * len(head), *rows]:
        print(f"| {' | '.join(row)} |")
    print()


def print_errors(tables: Sequence[Table], results: Results, names: Sequence[str]) -> None:
    peers = [name for name in names if name != "edl"] if "edl" in names else []
    ratios = {
        peer: {table: by["edl"].error / by[peer].error for table, by in results.items()}
        for peer in peers
    }
    rows = [
        [table.name, "log loss" if table.has_classes else "RMSE"]
        + [f"{results[table.name][name].error:#.4g}" for name in names]
        + [f"{ratios[peer][table.name]:.3f}" for peer in peers]
        for table in tables
    ]
    if peers:
        means = [f"{geometric_mean(ratios[peer].values()):.3f}" for peer in peers]
        rows.append(["geometric mean", "", *[""] * len(names), *means])
    print_rows(["Table", "Error", *names, *(f"edl / {peer}" for peer in peers)], rows)


def print_times(results: Results, names: Sequence[str]) -> None:
    def cell(runs: Sequence[Figures]) -> str:
        return f"{sum(r.seconds for r in runs):.1f} ({sum(r.cpu_seconds for r in runs):.1f})"

    rows = [[table, *(cell([by[name]]) for name in names)] for table, by in results.items()]
    rows.append(["all", *(cell([by[name] for by in results.values()]) for name in names)])
    print_rows(["Seconds (CPU seconds)", *names], rows)


def main(known: Sequence[Table]) -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench/quality")
    parser.add_argument("data", type=Path)
    parser.add_argument("--edl", type=Path, required=True)
    parser.add_argument("--table", action="append")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--only", action="append", choices=CONTENDERS)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()

    tables = [t for t in known if any(fnmatch(t.name, glob) for glob in options.table or "*")]
    if not tables:
        parser.error(f"no table matches; the tables are {'; '.join(t.name for t in known)}")
    if missing := [t.file for t in tables if not (options.data / t.file).is_file()]:
        parser.error(f"{options.data} lacks {', '.join(missing)}")
    usable = sorted(os.sched_getaffinity(0))
    if options.splits < 1 or not 1 <= options.cores <= len(usable):
        parser.error(f"--splits takes 1 or more, and --cores 1 to {len(usable)}")
    os.sched_setaffinity(0, usable[: options.cores])

    results = {table.name: measure_table(table, options) for table in tables}
    names = [name for name in CONTENDERS if name in (options.only or CONTENDERS)]
    print_errors(tables, results, names)
    print_times(results, names)


if __name__ == "__main__":
    main(TABLES)
