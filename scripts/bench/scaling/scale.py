"""The steps of scripts/bench/scale: measure, fit, check and predict."""

import argparse
import dataclasses
import json
import math
import statistics
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from cost_model import Costs, step_bytes, step_seconds
from fit import fit_costs
from hosts import Hosts
from setups import FITTED, HELD_OUT, Setup
from timed_run import Measurement, measure, usable_cores

MOST_MEDIAN_ERROR = 0.2
PREDICTED_WORKERS = (8, 16, 32, 64, 128, 256)
PREDICTED_CLUSTERS = ((8, 1), (8, 10), (32, 1), (32, 10))  # Servers, and Gbit/s.

Measurements = dict[Setup, Measurement]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench/scale")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--edl", type=Path)
    source.add_argument("--load", type=Path)
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--save", type=Path)
    options = parser.parse_args()
    if options.seconds <= 0:
        parser.error("--seconds must be positive")
    return options


def measure_all(edl: Path, seconds: float) -> Measurements:
    """The two sets take turns, so that a drift in the machine's speed meets both alike."""
    places = {s: i / len(group) for group in (FITTED, HELD_OUT) for i, s in enumerate(group)}
    measured = {}
    with tempfile.TemporaryDirectory(prefix="edl-scale-") as folder:
        hosts = Hosts(Path(folder), max(setup.servers + setup.worker_hosts for setup in places))
        for setup in sorted(places, key=places.__getitem__):
            measured[setup] = measure(edl.resolve(), hosts, setup, seconds)
            print(f"run {len(measured)} of {len(places)}", file=sys.stderr)
    return measured


def save(path: Path, cores: int, measured: Measurements) -> None:
    runs = list(measured.items())
    path.write_text(json.dumps({"cores": cores, "runs": runs}, default=dataclasses.asdict))


def load(path: Path) -> tuple[int, Measurements]:
    saved = json.loads(path.read_text())
    return saved["cores"], {Setup(**setup): Measurement(**run) for setup, run in saved["runs"]}


def print_table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (titles, ["---"] * len(titles), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print()


def print_errors(
    setups: Sequence[Setup], measured: Measurements, costs: Costs, cores: int
) -> float:
    """Returns the median error."""
    rows, errors = [], []
    for setup in setups:
        run = measured[setup]
        predicted = step_seconds(setup, costs, cores)
        errors.append(predicted / run.step_seconds - 1)
        rows.append(
            [
                f"{setup.workers} on {setup.worker_hosts}",
                setup.servers,
                "unshaped" if math.isinf(setup.gigabits) else f"{setup.gigabits:g}",
                f"{run.rows:,} of {setup.ids:,}",
                setup.hidden,
                setup.minibatch,
                f"{run.step_bytes / sum(step_bytes(setup)):.2f}",
                f"{run.step_seconds * 1e3:.1f}",
                f"{predicted * 1e3:.1f}",
                f"{errors[-1]:+.0%}",
            ]
        )
    job = ("Workers on hosts", "Servers", "Gbit/s", "Rows", "Hidden", "Minibatch")
    print_table((*job, "Bytes ÷ model's", "Measured ms", "Predicted ms", "Error"), rows)
    median = statistics.median(map(abs, errors))
    print(f"The median error is {median:.0%}, and the worst {max(errors, key=abs):+.0%}.\n")
    return median


def print_predictions(costs: Costs) -> None:
    def cell(workers: int, servers: int, gigabits: float) -> str:
        setup = Setup(workers, servers, gigabits, ids=10**9, hidden=256, minibatch=512)
        seconds = step_seconds(setup, costs)
        return f"{seconds * 1e3:.0f} ms, {workers * setup.minibatch / seconds / 1e6:.2f}M"

    print_table(
        ["Workers", *(f"{servers} servers, {rate} Gbit/s" for servers, rate in PREDICTED_CLUSTERS)],
        ([w, *(cell(w, *cluster) for cluster in PREDICTED_CLUSTERS)] for w in PREDICTED_WORKERS),
    )


def main() -> None:
    options = parse_options()
    if options.load:
        cores, measured = load(options.load)
    else:
        cores, measured = usable_cores(), measure_all(options.edl, options.seconds)
    if options.save:
        save(options.save, cores, measured)
    costs = fit_costs({setup: measured[setup].step_seconds for setup in FITTED}, cores)

    print(f"Costs in nanoseconds, fitted on {cores} shared cores:\n")
    print_table(Costs._fields, [[f"{cost * 1e9:,.3f}" for cost in costs]])
    print("The runs that they were fitted on:\n")
    print_errors(FITTED, measured, costs, cores)
    print("The runs that were held out:\n")
    error = print_errors(HELD_OUT, measured, costs, cores)
    print("A step's time and the records a second, with a billion rows and a core a process:\n")
    print_predictions(costs)
    if error > MOST_MEDIAN_ERROR:
        sys.exit(f"error: the median error on held-out runs is above {MOST_MEDIAN_ERROR:.0%}")


if __name__ == "__main__":
    main()
