"""Runs a workload in edl, for the comparison with other frameworks (the peers)."""

import json
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import measure
from measure import Figures, Trial
from records import token_records
from workloads import EPOCHS, FASHION_IMAGES, FASHION_RECORDS, WORKERS, Workload


def model_definition(workload: Workload, inputs: Path) -> str:
    """The model's name, or the path of its ONNX file, which is exported into `inputs` once."""
    path = inputs / workload.model
    if path.suffix != ".onnx":
        return workload.model
    if not path.exists():
        exporter = Path(__file__).with_name("pytorch_export.py")
        subprocess.run([sys.executable, exporter, path], stdout=sys.stderr, check=True)
    return str(path)


def generated_data(workload: Workload, records: int, inputs: Path) -> str:
    """edl draws its own records, except for tokens, which are written into `inputs`."""
    if workload.model != "transformer.onnx":
        return f"synthetic:{records}"
    path = inputs / f"tokens-{records}.jsonl"
    if not path.exists():
        pairs = zip(*(part.tolist() for part in token_records(records, slice(None))), strict=True)
        path.write_text("".join(json.dumps({"tokens": x, "label": y}) + "\n" for x, y in pairs))
    return str(path)


def job_keys(workload: Workload, inputs: Path) -> dict[str, object]:
    records = workload.synthetic_records
    return {
        "model.def": model_definition(workload, inputs),
        "model.params": workload.params,
        "data.train": generated_data(workload, records, inputs) if records else str(FASHION_IMAGES),
        **({"data.label": "label"} if workload.model == "transformer.onnx" else {}),
        "train.minibatch_size": workload.minibatch,
        "train.grads_to_wait": WORKERS,
        "train.epochs": EPOCHS,
        "train.steps_per_epoch": workload.steps_per_epoch,
        "optimizer.name": workload.optimizer,
        "optimizer.learning_rate": workload.learning_rate,
        **{f"optimizer.{key}": value for key, value in workload.optimizer_keys.items()},
        "cluster.workers": WORKERS,
        "cluster.servers": 1,
    }


def first_step_at(run: Path) -> float:
    log = (run / "logs/server-0.log").read_text()
    line = re.search(r"^\[(.*?)\] .*applied its first step", log, re.MULTILINE)
    if line is None:
        raise RuntimeError(f"the server's log tells of no first step:\n{log}")
    return datetime.fromisoformat(line[1]).timestamp()


@dataclass(frozen=True)
class Edl:
    binary: Path
    settings: Sequence[str]
    inputs: Path  # A folder for the models and the data that are generated.

    def run(self, command: str, trial: Trial, *words: str | Path) -> measure.Finished:
        line = [self.binary, command, trial.folder / "job.toml", "--json", *words]
        return measure.run(line, trial, {})

    def train(self, keys: Mapping[str, object], workload: Workload, trial: Trial) -> Figures:
        job = {**job_keys(workload, self.inputs), **keys}
        if job.get("train.mode") == "async":  # Each minibatch is a step.
            job["train.grads_to_wait"] = 1
            job["train.steps_per_epoch"] = WORKERS * workload.steps_per_epoch
        text = "".join(f"{key} = {json.dumps(value)}\n" for key, value in job.items())
        (trial.folder / "job.toml").write_text(text)
        run = trial.folder / "run"
        settings = [f"--set={pair}" for pair in self.settings]
        finished = self.run("train", trial, "--run-dir", run, "--verbose", *settings)

        events = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
        # As for the peers, the first steps are not timed: they wait for fresh memory.
        first, *timed = [event for event in events if event["event"] == "epoch"]
        seconds = timed[-1]["seconds"] - first["seconds"]
        return Figures(
            records_per_second=sum(epoch["records"] for epoch in timed) / seconds,
            final_loss=timed[-1]["loss"],
            first_step_seconds=first_step_at(run) - finished.launched_at,
            # Processes that sshd starts are not the command's children, so they are not measured.
            peak_bytes=0 if "cluster.hosts" in job else finished.peak_bytes,
        )

    def predict(self, workload: Workload, trial: Trial) -> Figures:
        """Times the whole command, including its start-up and its writing of the file."""
        self.train({}, workload.scaled(0.2), trial)
        data = [f"--data={generated_data(workload, workload.predicted_records, self.inputs)}"]
        if workload.synthetic_records is None:
            data = [f"--data={FASHION_IMAGES}"] * (workload.predicted_records // FASHION_RECORDS)
        words = ["--checkpoint", str(trial.folder / "run"), "--columns", "prediction", *data]
        finished = self.run("predict", trial, *words, "--output", trial.folder / "predictions.csv")
        return Figures(json.loads(finished.stdout)["records"] / finished.seconds)
