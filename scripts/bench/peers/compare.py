"""The rounds of scripts/bench/compare. Contenders take turns, so that noise affects all alike."""

import argparse
import dataclasses
import json
import os
import re
import subprocess
import sys
import tempfile
from fnmatch import fnmatchcase
from functools import partial
from importlib import metadata
from pathlib import Path

import report
from contenders import Contender, predictors, trainers
from edl_runs import Edl
from loopback_ssh import loopback_ssh
from measure import Figures, Trial
from workloads import WORKERS, WORKLOADS

TASKS = ("train", "predict")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench/compare")
    parser.add_argument("--edl", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--only", action="append", default=[])
    parser.add_argument("--task", choices=TASKS)
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--baseline", type=Path)
    parser.add_argument("--json", type=Path)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    options = parser.parse_args()
    if options.rounds < 1 or options.scale <= 0:
        parser.error("--rounds and --scale must be positive")
    for name in options.workloads:
        if name not in WORKLOADS:
            parser.error(f"unknown workload `{name}`; the choices are {', '.join(WORKLOADS)}")
    return options


def take_cores() -> str:
    """Pins this process and its children to one core per worker, and describes those cores."""
    cores = sorted(os.sched_getaffinity(0))[:WORKERS]
    os.sched_setaffinity(0, cores)
    facts = dict(re.findall(r"^(.*?)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    model = f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']})"
    return f"CPUs {cores} of {model}"


def measure_peak() -> float:
    return float(subprocess.check_output([sys.executable, Path(__file__).with_name("peak.py")]))


def run_once(contender: Contender, name: str, scale: float, watch_memory: bool) -> Figures:
    with tempfile.TemporaryDirectory(prefix="edl-bench-") as folder:
        return contender(WORKLOADS[name].scaled(scale), Trial(Path(folder), watch_memory))


def run_rounds(
    task: str, name: str, contenders: dict[str, Contender], options: argparse.Namespace
) -> dict[str, list[Figures]]:
    """Training has an untimed round first, which measures memory and warms the caches."""
    globs = options.only or ["*"]
    chosen = [title for title in contenders if any(fnmatchcase(title, glob) for glob in globs)]
    peaks = dict.fromkeys(chosen, 0)
    for title in chosen if task == "train" else []:
        peaks[title] = run_once(contenders[title], name, options.scale, True).peak_bytes
        print(f"{name}, memory: {title}: {peaks[title] / 1e6:,.0f} MB", file=sys.stderr)

    runs: dict[str, list[Figures]] = {title: [] for title in chosen}
    for round_number in range(1, options.rounds + 1):
        for title in chosen:
            figures = run_once(contenders[title], name, options.scale, watch_memory=False)
            runs[title].append(dataclasses.replace(figures, peak_bytes=peaks[title]))
            speed = report.speed_text(figures.records_per_second)
            print(f"{name}, round {round_number}: {title}: {speed} records/s", file=sys.stderr)
    return runs


def main() -> None:
    options = parse_options()
    if (load := os.getloadavg()[0]) > 0.5:
        print(f"warning: the load was {load:.1f} in the last minute", file=sys.stderr)
    cores, peak = take_cores(), measure_peak()
    peers = "".join(
        f"; {package.name} {package.version}"
        for package in metadata.distributions()
        if package.name in ("torch", "tensorflow-cpu", "tensorflow_cpu")
    )
    setting = f"{cores}, with a peak of {peak / 1e9:.0f} GFLOP/s{peers}; rounds: {options.rounds}"
    results: dict[str, dict[str, report.Runs]] = {}
    with loopback_ssh() as ssh_config, tempfile.TemporaryDirectory(prefix="edl-bench-") as inputs:
        edl = Edl(options.edl, options.set, Path(inputs))
        for task in [options.task] if options.task else TASKS:
            for name in options.workloads:
                field = (
                    trainers(name, edl, ssh_config) if task == "train" else predictors(name, edl)
                )
                if options.baseline:
                    other = dataclasses.replace(edl, binary=options.baseline.resolve())
                    field["edl, baseline"] = (
                        partial(other.train, {}) if task == "train" else other.predict
                    )
                if runs := run_rounds(task, name, field, options):
                    results.setdefault(task, {})[name] = runs
    if not results:
        sys.exit("error: --only matches no contender; docs/performance.md names them")

    print(setting)
    for task, by_workload in results.items():
        print(f"\n{task}:\n\n{report.table(by_workload, task, peak)}\n")
        print(*report.verdicts(by_workload), sep="\n")
    if options.json:
        everything = {"setting": setting, "runs": results}
        options.json.write_text(json.dumps(everything, default=dataclasses.asdict, indent=2))


if __name__ == "__main__":
    main()
