"""Measure `edl serve`. scripts/bench/serving runs this."""

import argparse
import json
import os
import random
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from pathlib import Path

from click_model import STEP_RECORDS, ClickModel, ending, wait_until
from fused_onnx import write_fused_model
from wrk import Load, result_of

ROOT = Path(__file__).resolve().parents[3]
ASKED_RECORDS = 20_000  # Their embedding rows far exceed the processor's caches.
CHECKED_RECORDS = 128
ROUNDS = 3

missed: list[str] = []


def show(name: str, value: float, target: str = "", *, met: bool = True) -> None:
    """Print one line of the results."""
    number = f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"
    print(f"{name:<58}{number:>12}  {target}{'' if met else '  MISSED'}".rstrip(), flush=True)
    if not met:
        missed.append(name)


def ask(address: str, path: str, body: str | None = None) -> str:
    """Return the body of the answer."""
    connection = HTTPConnection(address)
    connection.request("POST" if body else "GET", path, body)
    return connection.getresponse().read().decode()


def metric(address: str, name: str) -> float:
    """Return one sample of the server's /metrics."""
    return float(re.findall(rf"^edl_serve_{name} (.*)", ask(address, "/metrics"), re.MULTILINE)[0])


def memory_mb(process: subprocess.Popen[str], field: str = "VmRSS") -> float:
    """Return the resident memory, or with `VmHWM` its peak."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) * 1024 / 1e6


def write_bodies(model: ClickModel, name: str, rows: Sequence[int]) -> Path:
    """Write a request for each record."""
    path = model.folder / name
    path.write_text("".join(json.dumps({"records": [model.record(row)]}) + "\n" for row in rows))
    return path


@contextmanager
def edl_server(model: ClickModel, options: str) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """Yield the process and its HOST:PORT."""
    with ending(model.start(f"serve run --watch --port 0 {options}")) as server:
        assert server.stdout
        yield server, server.stdout.readline().split("http://")[1].strip()


@contextmanager
def peer_server(model: ClickModel) -> Iterator[str]:
    """Yield the HOST:PORT of a process for each core. The kernel deals the connections evenly."""
    command = [sys.executable, "-B", str(Path(__file__).with_name("onnx_peer.py"))]
    command.append(str(model.folder / "model.onnx"))
    with ExitStack() as stack:
        port, peers = 0, []
        for _ in os.sched_getaffinity(0):
            with socket.create_server(("127.0.0.1", port), reuse_port=True) as listener:
                port, descriptor = listener.getsockname()[1], listener.fileno()
                peer = subprocess.Popen(
                    [*command, str(descriptor)],
                    pass_fds=[descriptor],
                    stdout=subprocess.PIPE,
                    text=True,
                )
                peers.append(stack.enter_context(ending(peer)))
        if not all(peer.stdout and peer.stdout.readline() for peer in peers):
            sys.exit("the peer did not start")
        yield f"127.0.0.1:{port}"


def race(load: Load, address: str, peer_address: str, seconds: int) -> float:
    """Compare edl's and ONNX Runtime's peak rates, in alternating rounds, and return edl's."""
    for body in load.bodies.read_text().splitlines()[:20]:
        ours, theirs = (
            json.loads(ask(server, "/predict", body))["predictions"][0]["probability"]
            for server in (address, peer_address)
        )
        if abs(ours - theirs) > 1e-4:
            sys.exit(f"edl answers {ours}, and the peer {theirs}")
    peer_load = Load(f"http://{peer_address}/predict", load.bodies)
    rounds = [(load.run(seconds), peer_load.run(seconds)) for _ in range(ROUNDS)]
    peak = statistics.median(edl.rate for edl, _ in rounds)
    peer_peak = statistics.median(peer.rate for _, peer in rounds)
    failures = sum(edl.failures + peer.failures for edl, peer in rounds)
    show("Requests a second, edl", peak)
    show("Requests a second, ONNX Runtime behind uvicorn", peer_peak)
    show("  edl over the peer", peak / peer_peak, "at least 3", met=peak >= 3 * peer_peak)
    show("  failed requests", failures, "0", met=failures == 0)
    return peak


def measure_latency(title: str, load: Load, peak: float, seconds: int) -> None:
    """Show the round with the median 99th percentile."""
    rounds = sorted((load.run(seconds) for _ in range(ROUNDS)), key=lambda run: run.p99_ms)
    middle = rounds[ROUNDS // 2]
    share = middle.rate / peak
    show(f"Share of the peak, {title}", share, "at least 0.5", met=round(share, 2) >= 0.5)
    show("  median ms", middle.p50_ms)
    show("  99th percentile ms", middle.p99_ms, "under 1", met=middle.p99_ms < 1)
    show("  the same in the worst round", rounds[-1].p99_ms)


def measure_memory(model: ClickModel, server: subprocess.Popen[str], address: str) -> None:
    """Compare the process with the model that it holds."""
    stored = model.result("checkpoint inspect run --last")
    tables = stored["tables"]
    bare = 4 * stored["parameters"] + sum(t["rows"] * (8 + 4 * t["dim"]) for t in tables)
    indexed = metric(address, "model_bytes") / 1e6
    show("Rows in all tables", sum(table["rows"] for table in tables))
    show("MB of the weights and their ids", bare / 1e6)
    show("MB of the weights and their index", indexed)
    for name, field in (("resident", "VmRSS"), ("peak", "VmHWM")):
        ratio = memory_mb(server, field) / indexed
        show(f"  {name} memory over that", ratio, "at most 1.3", met=ratio <= 1.3)


def wrong_answers(model: ClickModel, rows: Sequence[int], answers: Path) -> tuple[int, int]:
    """Return how many versions answered, and how many answers differ from `edl predict`'s."""
    (model.folder / "asked.jsonl").write_text(
        "".join(json.dumps(model.record(row)) + "\n" for row in rows)
    )
    by_version: dict[int, list[dict[str, object]]] = defaultdict(list)
    for answer in map(json.loads, answers.read_text().splitlines()):
        by_version[answer["model_version"]] += answer["predictions"]
    wrong = 0
    for version, given in by_version.items():
        options = f"--model-version {version} --data asked.jsonl --output out.jsonl"
        model.result(f"predict --checkpoint run {options}")
        lines = (model.folder / "out.jsonl").read_text().splitlines()
        expected = {line["row"]: line for line in map(json.loads, lines)}
        wrong += sum(prediction != expected[prediction["row"]] for prediction in given)
    return len(by_version), wrong


def measure_swaps(
    model: ClickModel, server: subprocess.Popen[str], address: str, pause_ms: float, swaps: int
) -> None:
    """Swap models under load. Each new file is one step, which changes rows and adds none."""
    draw = random.Random(2)
    rows = draw.sample(range(model.records), CHECKED_RECORDS)
    load = Load(f"http://{address}/predict", write_bodies(model, "checked", rows), pause_ms)
    answers = model.folder / "answers"
    memory = []
    with (
        model.training("--set checkpoint.every_steps=1 --set checkpoint.keep=0") as training,
        ending(load.start(3600, answers)) as wrk,
    ):
        first = metric(address, "model_version")
        for day in range(1, swaps + 1):
            others = draw.choices(range(model.records), k=STEP_RECORDS - CHECKED_RECORDS // 2)
            model.add_day(day, others + draw.sample(rows, CHECKED_RECORDS // 2))
            goal = first + day
            wait_until(lambda: metric(address, "model_version") >= goal, training, wrk)  # noqa: B023
            memory.append(memory_mb(server))
        time.sleep(0.2)  # For the last version to answer too.
        measured = result_of(wrk, stop=True)
    show(f"Requests during {swaps} swaps", measured.requests)
    show("  a second", measured.rate)
    show("  99th percentile ms, beside the training", measured.p99_ms)
    show("  failed requests", measured.failures, "0", met=measured.failures == 0)
    fifth = max(1, swaps // 5)
    growth = max(memory[-fifth:]) / max(memory[:fifth])
    show("  memory in the last fifth over the first", growth, "at most 1.05", met=growth <= 1.05)
    show("  peak MB", memory_mb(server, "VmHWM"))
    versions, wrong = wrong_answers(model, rows, answers)
    show("  versions that answered", versions, f"{swaps + 1}", met=versions == swaps + 1)
    show("  answers that differ from `edl predict`'s", wrong, "0", met=wrong == 0)


def measure_one_row(model: ClickModel) -> None:
    """Time the whole command. Each file is new, so no cache has it."""
    table = (ROOT / "configs/data/churn.csv").read_text()
    (model.folder / "churn.csv").write_text(table)
    model.result("train churn.csv --label churned --run-dir small")
    header, *lines = table.splitlines()
    times = []
    for number, line in enumerate(lines[:21]):
        (model.folder / f"row{number}.csv").write_text(f"{header}\n{line}\n")
        start = time.perf_counter()
        model.result(f"predict --checkpoint small --data row{number}.csv --output row.csv")
        times.append(1000 * (time.perf_counter() - start))
    median = statistics.median(times)
    show("One-row `edl predict`, median ms", median, "under 50", met=median < 50)


def main() -> int:
    """Run the benchmark and print a table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edl", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--seconds", type=int, default=3)
    parser.add_argument("--peer", choices=["fused", "export"], default="fused")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--swaps", type=int, default=50)
    arguments = parser.parse_args()
    seconds = arguments.seconds
    options = f"--threads {arguments.threads}" if arguments.threads else ""
    with tempfile.TemporaryDirectory(prefix="edl-serving-") as folder:
        model = ClickModel(arguments.edl.resolve(), Path(folder), arguments.rows)
        try:
            measure_one_row(model)
            model.add_day(0, range(model.records))
            with model.training():
                model.result("stop run")
            rows = random.Random(1).sample(range(model.records), min(model.records, ASKED_RECORDS))
            if arguments.peer == "fused":
                write_fused_model(model, model.folder / "model.onnx")
            else:
                model.result("export run --last --output model.onnx")
            # The peer stays, idle, since a virtual machine may stall when gigabytes are freed.
            with edl_server(model, options) as (server, address), peer_server(model) as peer:
                load = Load(f"http://{address}/predict", write_bodies(model, "bodies", rows))
                peak = race(load, address, peer, seconds)
                steady = Load(load.url, load.bodies)
                steady.narrow(peak / 2)
                measure_latency(f"{steady.connections} busy connections", steady, peak, seconds)
                load.pace(peak / 2)
                measure_latency(f"{load.connections} connections in bursts", load, peak, seconds)
                measure_memory(model, server, address)
                measure_swaps(model, server, address, load.pause_ms, arguments.swaps)
        except BaseException:
            print(*(model.folder / "log").read_text().splitlines()[-20:], sep="\n", file=sys.stderr)
            raise
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
