"""Race edl against Vowpal Wabbit, from text to a model. scripts/bench/sparse_logistic runs this."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from click_log import auc, write_parts
from learners import Edl, Learner, VowpalWabbit

LEAST_SPEEDUP = 1.5


def tune(learner: Learner, folder: Path) -> None:
    """Give the learner the settings of its grid that score best on the validation rows."""
    scores = {}
    for settings in learner.grid:
        seconds = learner.train(settings)
        scores[settings] = auc(folder / "validation.tsv", learner.predict("validation"))
        print(f"{learner.name:<16}{seconds:>8.2f}{scores[settings]:>9.4f}  {settings}", flush=True)
    learner.settings = max(scores, key=lambda settings: scores[settings])


def race(learners: list[Learner], folder: Path, rounds: int) -> list[tuple[float, float]]:
    """Return each learner's median seconds, and its AUC on the test rows."""
    seconds = [[learner.train(learner.settings) for learner in learners] for _ in range(rounds)]
    return [
        (statistics.median(times), auc(folder / "test.tsv", learner.predict("test")))
        for learner, times in zip(learners, zip(*seconds, strict=True), strict=True)
    ]


def main() -> int:
    """Run the benchmark and print a table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--edl", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tune", action="store_true")
    arguments = parser.parse_args()
    edl = arguments.edl.resolve()
    with tempfile.TemporaryDirectory(dir=arguments.folder.resolve()) as name:
        folder = Path(name)
        held_out = ["test", "validation"] if arguments.tune else ["test"]
        write_parts(edl.with_name("criteo_rows"), folder, arguments.rows, held_out)
        learners: list[Learner] = [Edl(edl, folder), VowpalWabbit(folder)]
        print(f"{'':<16}{'Seconds':>8}{'AUC':>9}  Settings")
        if arguments.tune:
            for learner in learners:
                tune(learner, folder)
            print()
        results = race(learners, folder, arguments.rounds)
    for learner, (seconds, score) in zip(learners, results, strict=True):
        print(f"{learner.name:<16}{seconds:>8.2f}{score:>9.4f}  {learner.settings}")
    (own_seconds, own_auc), (peer_seconds, peer_auc) = results
    speedup = peer_seconds / own_seconds
    met = speedup >= LEAST_SPEEDUP and own_auc >= peer_auc
    mark = "" if met else "  MISSED"
    print(f"edl has {speedup:.2f} times the speed, and {own_auc - peer_auc:+.5f} of AUC{mark}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
