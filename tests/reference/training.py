"""Writes training.toml: how far ten steps of PyTorch, in float64, move each tensor of a model.

tests/e2e/pytorch_test.cpp makes the same records and first weights. A step is two minibatches of 8,
and the last one has 8 and 3. BatchNorm normalises each minibatch by itself, and its running
statistics move once a step, towards the mean of the minibatches' own, weighted by their records.
"""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from keyed_random import random_floats
from toml_writer import numbers, write_cases
from torch import Tensor
from torch.nn import functional

RECORDS, MINIBATCH, STEP = 155, 8, 16
SIDE, BORDER, CLASSES = 28, 5, 10
VOCABULARY, FIELDS, DIM = 30, 4, 3
SAMPLES = 48

State = dict[str, Tensor]


def below(name: str, bound: int, *shape: int) -> Tensor:
    return ((random_floats(name, *shape) + 1) / 2 * bound).long()


# A black border and biases of zero put many ReLUs exactly on their kink, as real images do.
IMAGES = functional.pad(
    below("pixels", 256, RECORDS, 1, SIDE, SIDE)[..., BORDER:-BORDER, BORDER:-BORDER].double()
    / 255,
    [BORDER] * 4,
)
IDS = below("ids", VOCABULARY, RECORDS, FIELDS)
ID_WEIGHTS = (1 + below("id weights", 4, RECORDS, FIELDS)).double() / 2


def dense(state: State, name: str, x: Tensor) -> Tensor:
    return functional.linear(x, state[f"{name}.weight"], state[f"{name}.bias"])


def three_dense(state: State, x: Tensor) -> Tensor:
    return dense(
        state, "dense_3", dense(state, "dense_2", dense(state, "dense_1", x).relu()).relu()
    )


def class_loss(logits: Tensor, records: slice) -> Tensor:
    return functional.cross_entropy(logits, below("labels", CLASSES, RECORDS)[records])


def mlp(state: State, records: slice, _: State) -> Tensor:
    return class_loss(three_dense(state, IMAGES[records].flatten(1)), records)


def mnist(state: State, records: slice, statistics: State) -> Tensor:
    x = IMAGES[records]
    for name in ("conv_1", "conv_2"):
        x = functional.conv2d(x, state[f"{name}.weight"], state[f"{name}.bias"]).relu()
    statistics["batch_norm_1.running_mean"] = x.detach().mean((0, 2, 3))
    statistics["batch_norm_1.running_var"] = x.detach().var((0, 2, 3))
    weight, bias = state["batch_norm_1.weight"], state["batch_norm_1.bias"]
    x = functional.max_pool2d(functional.batch_norm(x, None, None, weight, bias, training=True), 2)
    return class_loss(dense(state, "dense_1", x.flatten(1)), records)


def fm_loss(vectors: Tensor, terms: Tensor, deep: Tensor, records: slice) -> Tensor:
    pairs = (vectors.sum(1) ** 2 - (vectors**2).sum(1)).sum(1) / 2
    logits = terms.sum((1, 2)) + pairs + deep.squeeze(1)
    labels = below("labels", 2, RECORDS)[records].double()
    return functional.binary_cross_entropy_with_logits(logits, labels)


def deepfm(state: State, records: slice, _: State) -> Tensor:
    ids, weights = IDS[records], ID_WEIGHTS[records, :, None]
    vectors = state["embedding.features.weight"][ids] * weights
    terms = state["wide.features.weight"][ids] * weights
    return fm_loss(vectors, terms, three_dense(state, vectors.flatten(1)), records)


def deepfm_functional_api(state: State, records: slice, _: State) -> Tensor:
    ids = IDS[records]
    weights = (ID_WEIGHTS[records] * (ids != 0))[..., None]
    vectors = state["embedding.weight"][ids] * weights
    deep = dense(state, "dense_2", dense(state, "dense_1", vectors.flatten(1)))
    return fm_loss(vectors, state["wide.weight"][ids] * weights, deep, records)


def din(state: State, records: slice, _: State) -> Tensor:
    """A record's lists have 0 to 6 items, of which the model keeps the last 4."""
    tables = [state["target.item.weight"], state["target.shop.weight"]]
    target = torch.cat([table[IDS[records, i]] for i, table in enumerate(tables)], 1)
    lengths = below("lengths", 7, RECORDS)[records]
    past = below("past", VOCABULARY, RECORDS, 6, 2)[records]
    interests = []
    for q, ids, length in zip(target, past, lengths, strict=True):
        kept = ids[:length][-4:]
        k = torch.cat([table[kept[:, i]] for i, table in enumerate(tables)], 1)
        pairs = torch.cat([q.expand_as(k), k, q - k, q * k], 1)
        scores = dense(state, "interest.hidden", pairs).relu() @ state["interest.score.weight"][0]
        interests.append(scores.softmax(0) @ k)
    interest = torch.stack(interests)
    logits = three_dense(state, torch.cat([target, interest, target * interest], 1)).squeeze(1)
    labels = below("labels", 2, RECORDS)[records].double()
    return functional.binary_cross_entropy_with_logits(logits, labels)


def mmoe(state: State, records: slice, _: State) -> Tensor:
    """Four tasks. Each but the first lacks a third of its labels, which count as a loss of 0."""
    numbers_in = below("numbers", 8, RECORDS, 3)[records].double() / 4
    items = below("items", VOCABULARY, RECORDS)[records]
    x = torch.cat([numbers_in, state["embedding.item.weight"][items]], 1)
    experts = torch.einsum("ri,eoi->reo", x, state["experts.weight"]) + state["experts.bias"]

    def logits(task: str) -> Tensor:
        shares = dense(state, f"{task}.gate", x).softmax(1)
        mixture = (shares[..., None] * experts.relu()).sum(1)
        return dense(state, f"{task}.logits", dense(state, f"{task}.tower", mixture).relu())

    def binary(task: str) -> Tensor:
        labels = below(task, 2, RECORDS)[records].double()
        return functional.binary_cross_entropy_with_logits(
            logits(task)[:, 0], labels, reduction="none"
        )

    def known(task: str) -> Tensor:
        return below(f"has {task}", 3, RECORDS) > 0

    kinds = below("kind", 3, RECORDS)[records]
    kind = functional.cross_entropy(logits("kind"), kinds, reduction="none")
    times = below("time", 50, RECORDS).double()
    times = (times - times[known("time")].mean()) / times[known("time")].std(correction=0)
    time = (logits("time")[:, 0] - times[records]) ** 2
    masked = {"buy": 2 * binary("buy"), "kind": kind / 2, "time": time}
    losses = [binary("click"), *(loss * known(task)[records] for task, loss in masked.items())]
    return torch.stack(losses).sum(0).mean()


@dataclass(frozen=True)
class Model:
    loss: Callable[[State, slice, State], Tensor]
    optimizer: Callable[[list[Tensor]], torch.optim.Optimizer]
    shapes: dict[str, tuple[int, ...]]


def with_biases(**weights: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
    return {
        f"{name}.{part}": shape if part == "weight" else shape[:1]
        for name, shape in weights.items()
        for part in ("weight", "bias")
    }


def task_shapes(task: str, outputs: int) -> dict[str, tuple[int, ...]]:
    shapes = {"gate": (3, 3 + DIM), "tower": (4, 5), "logits": (outputs, 4)}
    return with_biases(**{f"{task}.{layer}": shape for layer, shape in shapes.items()})


MODELS = {
    "mlp": Model(
        mlp,
        lambda tensors: torch.optim.Adam(tensors, lr=0.001),
        with_biases(dense_1=(256, SIDE * SIDE), dense_2=(128, 256), dense_3=(CLASSES, 128)),
    ),
    "mnist": Model(
        mnist,
        lambda tensors: torch.optim.SGD(tensors, lr=0.001, momentum=0.9),
        with_biases(
            conv_1=(32, 1, 3, 3), conv_2=(64, 32, 3, 3), batch_norm_1=(64,), dense_1=(CLASSES, 9216)
        )
        | {"batch_norm_1.running_mean": (64,), "batch_norm_1.running_var": (64,)},
    ),
    "deepfm": Model(
        deepfm,
        lambda tensors: torch.optim.Adagrad(tensors, lr=0.05),
        with_biases(dense_1=(8, FIELDS * DIM), dense_2=(6, 8), dense_3=(1, 6))
        | {"embedding.features.weight": (VOCABULARY, DIM), "wide.features.weight": (VOCABULARY, 1)},
    ),
    "din": Model(
        din,
        lambda tensors: torch.optim.SGD(tensors, lr=0.5),
        with_biases(dense_1=(8, 6 * DIM), dense_2=(6, 8), dense_3=(1, 6))
        | with_biases(**{"interest.hidden": (5, 8 * DIM)})
        | {"interest.score.weight": (1, 5)}
        | {"target.item.weight": (VOCABULARY, DIM), "target.shop.weight": (VOCABULARY, DIM)},
    ),
    "mmoe": Model(
        mmoe,
        lambda tensors: torch.optim.SGD(tensors, lr=0.1),
        {"embedding.item.weight": (VOCABULARY, DIM)}
        | {"experts.weight": (3, 5, 3 + DIM), "experts.bias": (3, 5)}
        | task_shapes("click", 1)
        | task_shapes("buy", 1)
        | task_shapes("kind", 3)
        | task_shapes("time", 1),
    ),
    "deepfm_functional_api": Model(
        deepfm_functional_api,
        lambda tensors: torch.optim.SGD(tensors, lr=0.1),
        with_biases(dense_1=(5, FIELDS * DIM), dense_2=(1, 5))
        | {"embedding.weight": (VOCABULARY, DIM), "wide.weight": (VOCABULARY, 1)},
    ),
}


def first_values(name: str, shape: tuple[int, ...]) -> Tensor:
    if len(shape) == 1:
        return torch.full(shape, 0.0 if name.endswith(("bias", "mean")) else 1.0).double()
    return random_floats(name, *shape) / math.sqrt(math.prod(shape[1:]))


def train(model: Model) -> State:
    state = {name: first_values(name, shape) for name, shape in model.shapes.items()}
    optimizer = model.optimizer([state[n].requires_grad_() for n in state if "running" not in n])
    for first in range(0, RECORDS, STEP):
        end = min(first + STEP, RECORDS)
        optimizer.zero_grad()
        moved = {name: 0.9 * value for name, value in state.items() if "running" in name}
        for start in range(first, end, MINIBATCH):
            records = slice(start, min(start + MINIBATCH, end))
            share = (records.stop - start) / (end - first)
            statistics: State = {}
            torch.autograd.backward(share * model.loss(state, records, statistics))
            for name, value in statistics.items():
                moved[name] += 0.1 * share * value
        optimizer.step()
        state |= moved
    return state


def case_of(model: Model) -> dict[str, str]:
    """Each tensor's shape, and the change of evenly spread elements."""
    case = {}
    for name, value in train(model).items():
        change = (value.detach() - first_values(name, model.shapes[name])).flatten()
        samples = change[:: 1 + len(change) // SAMPLES]
        shape = json.dumps(model.shapes[name])
        case[json.dumps(name)] = f"{{ shape = {shape}, change = {numbers(samples)} }}"
    return case


write_cases(
    __file__, f"PyTorch {torch.__version__}", {name: case_of(m) for name, m in MODELS.items()}
)
