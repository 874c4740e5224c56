"""Writes metrics.toml: what scikit-learn makes of given outputs, labels and weights."""

import json
from collections.abc import Callable, Iterator

import numpy as np
import numpy.typing as npt
import sklearn
from sklearn import metrics
from toml_writer import numbers, write_cases

RECORDS, CLASSES = 50, 6
# The records with no group, which is the group 0, and then those of each group. They lie apart.
GROUP_SIZES = [3, 1, 2, 2, 2, 3, 4, 5, 7, 9, 12]
GROUPS = np.random.default_rng(1).permutation(np.repeat(range(len(GROUP_SIZES)), GROUP_SIZES))

Array = npt.NDArray[np.float32]
Scores = dict[str, float]

random = np.random.default_rng(0)


def each_group(labels: Array, outputs: Array, weights: Array | None) -> Iterator[list[Array]]:
    """The labels, outputs and weights of each group's records that have a weight."""
    stated = np.ones_like(labels) if weights is None else weights
    for group in range(1, GROUPS.max() + 1):
        members = (group == GROUPS) & (stated > 0)
        yield [labels[members], outputs[members], stated[members]]


def gauc(labels: Array, outputs: Array, weights: Array | None) -> float:
    mixed = [group for group in each_group(labels, outputs, weights) if len(set(group[0])) == 2]
    areas = [metrics.roc_auc_score(y, score, sample_weight=w) for y, score, w in mixed]
    return float(np.average(areas, weights=[w.sum() for _, _, w in mixed]))


def ranking_scores(labels: Array, outputs: Array, weights: Array | None) -> Scores:
    groups = [group for group in each_group(labels, outputs, weights) if group[0].any()]
    mean_label = np.average(labels, weights=weights)
    scores = {"calibration": np.average(outputs, weights=weights) / mean_label}
    for k in (1, 3, 20):
        gains = [metrics.ndcg_score([y], [s], k=k) if len(y) > 1 else 1 for y, s, _ in groups]
        scores[f"ndcg@{k}"] = np.average(gains, weights=[w.mean() for _, _, w in groups])
    return scores


def class_scores(labels: Array, outputs: Array, weights: Array | None) -> Scores:
    binary = outputs.ndim == 1
    predicted = outputs > 0.5 if binary else outputs.argmax(axis=1)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        labels,
        predicted,
        average="binary" if binary else "macro",
        sample_weight=weights,
        zero_division=0,
    )
    classes = range(2 if binary else CLASSES)
    scores = {
        "accuracy": metrics.accuracy_score(labels, predicted, sample_weight=weights),
        "log_loss": metrics.log_loss(labels, outputs, sample_weight=weights, labels=classes),
        "precision": precision,
        "recall": recall,
        "f1": f1,
    }
    shares = np.bincount(labels.astype(int), weights, len(classes))
    constant = np.tile(shares / shares.sum(), (RECORDS, 1))
    entropy = metrics.log_loss(labels, constant, sample_weight=weights, labels=classes)
    scores["normalized_entropy"] = scores["log_loss"] / entropy
    if binary:
        scores |= ranking_scores(labels, outputs, weights)
        return scores | {
            "gauc": gauc(labels, outputs, weights),
            "auc": metrics.roc_auc_score(labels, outputs, sample_weight=weights),
            "pr_auc": metrics.average_precision_score(labels, outputs, sample_weight=weights),
        }
    top_3 = metrics.top_k_accuracy_score(
        labels, outputs, k=3, sample_weight=weights, labels=classes
    )
    return scores | {"top_3": top_3}


def regression_scores(labels: Array, outputs: Array, weights: Array | None) -> Scores:
    return {
        "rmse": metrics.root_mean_squared_error(labels, outputs, sample_weight=weights),
        "mae": metrics.mean_absolute_error(labels, outputs, sample_weight=weights),
        "r2": metrics.r2_score(labels, outputs, sample_weight=weights),
    }


def binary_data() -> tuple[Array, Array]:
    """Scores in tenths, so that there are many ties, and one answer that is sure and wrong."""
    outputs = random.random(RECORDS).round(1).astype(np.float32)
    labels = (random.random(RECORDS) < outputs).astype(np.float32)
    outputs[0], labels[0] = 0, 1
    return labels, outputs


def multiclass_data() -> tuple[Array, Array]:
    """Class 4 is never predicted, and class 5 never occurs at all."""
    labels = random.integers(CLASSES - 1, size=RECORDS)
    logits = random.normal(size=(RECORDS, CLASSES)) + np.eye(CLASSES)[labels]
    logits[:, 4:] -= 5
    outputs = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    return labels.astype(np.float32), outputs.astype(np.float32)


def regression_data() -> tuple[Array, Array]:
    labels = random.normal(100, 20, RECORDS).round(1)
    outputs = (labels + random.normal(0, 5, RECORDS)).round(1)
    return labels.astype(np.float32), outputs.astype(np.float32)


def graded_data() -> tuple[Array, Array]:
    """Grades from 0 to 3, most of them 0, and scores with many ties."""
    labels = random.choice(4, RECORDS, p=[0.55, 0.2, 0.15, 0.1])
    outputs = (labels + random.normal(0, 1.5, RECORDS)).round()
    return labels.astype(np.float32), outputs.astype(np.float32)


def case_of(
    classes: int, data: tuple[Array, Array], score: Callable[[Array, Array, Array | None], Scores]
) -> dict[str, str]:
    labels, outputs = data
    weights = random.choice(np.array([0, 0.25, 1, 3.5], np.float32), RECORDS)

    def table(scores: Scores) -> str:
        pairs = (f"{json.dumps(name)} = {float(value)}" for name, value in scores.items())
        return "{ " + ", ".join(pairs) + " }"

    return {
        "classes": str(classes),
        "labels": numbers(labels),
        "outputs": numbers(outputs),
        "weights": numbers(weights),
        "groups": str(GROUPS.tolist()),
        "plain": table(score(labels, outputs, None)),
        "weighted": table(score(labels, outputs, weights)),
    }


def main() -> None:
    cases = {
        "binary": case_of(2, binary_data(), class_scores),
        "multiclass": case_of(CLASSES, multiclass_data(), class_scores),
        "regression": case_of(0, regression_data(), regression_scores),
        "graded": case_of(0, graded_data(), ranking_scores),
    }
    write_cases(__file__, f"scikit-learn {sklearn.__version__}", cases)


if __name__ == "__main__":
    main()
