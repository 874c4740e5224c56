"""Writes metrics.toml: what scikit-learn makes of given outputs, labels and weights."""

import json
from collections.abc import Callable

import numpy as np
import numpy.typing as npt
import sklearn
from sklearn import metrics
from toml_writer import numbers, write_cases

RECORDS, CLASSES = 50, 6

Array = npt.NDArray[np.float32]
Scores = dict[str, float]

random = np.random.default_rng(0)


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
    if binary:
        return scores | {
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


def case_of(
    classes: int, data: tuple[Array, Array], score: Callable[[Array, Array, Array | None], Scores]
) -> dict[str, str]:
    labels, outputs = data
    weights = random.choice(np.array([0, 0.25, 1, 3.5], np.float32), RECORDS)

    def table(scores: Scores) -> str:
        pairs = (f"{name} = {json.dumps(float(value))}" for name, value in scores.items())
        return "{ " + ", ".join(pairs) + " }"

    return {
        "classes": str(classes),
        "labels": numbers(labels),
        "outputs": numbers(outputs),
        "weights": numbers(weights),
        "plain": table(score(labels, outputs, None)),
        "weighted": table(score(labels, outputs, weights)),
    }


def main() -> None:
    cases = {
        "binary": case_of(2, binary_data(), class_scores),
        "multiclass": case_of(CLASSES, multiclass_data(), class_scores),
        "regression": case_of(0, regression_data(), regression_scores),
    }
    write_cases(__file__, f"scikit-learn {sklearn.__version__}", cases)


if __name__ == "__main__":
    main()
