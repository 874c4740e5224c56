"""Writes two_tower.toml: how far ten steps of PyTorch, in float64, move each tensor of `two_tower`.

tests/e2e/retrieval_reference_test.cpp makes the same records and first weights. A step is two
minibatches of 8, and the last one has 8 and 3. Items are few and skewed, so most minibatches hold
an item twice.
"""

import json
import math

import torch
from keyed_random import random_floats
from toml_writer import numbers, write_cases
from torch import Tensor
from torch.nn import functional

RECORDS, MINIBATCH, STEP = 155, 8, 16
USERS, ITEMS, TAGS = 9, 12, 5
EMBEDDING, WIDTH, DIM, TEMPERATURE = 3, 6, 4, 0.2

State = dict[str, Tensor]


def below(name: str, bound: int) -> Tensor:
    return ((random_floats(name, RECORDS) + 1) / 2 * bound).long()


USER = below("users", USERS)
AGE = below("ages", 8).double()[:, None] / 4
ITEM = torch.minimum(below("items", ITEMS), below("other items", ITEMS))
TAG = torch.stack([ITEM % TAGS, (ITEM + 2) % TAGS], 1)
PRICE = (ITEM % 4).double()[:, None] / 2
WEIGHT = 1 + below("weights", 3).double()
LOG_SHARE = (torch.bincount(ITEM).double() / RECORDS).log()

SHAPES = {
    "query_embedding.user.weight": (USERS, EMBEDDING),
    "item_embedding.item.weight": (ITEMS, EMBEDDING),
    "item_embedding.tags.weight": (TAGS, EMBEDDING),
} | {
    f"{layer}.{part}": shape if part == "weight" else shape[:1]
    for layer, shape in {
        "query_hidden": (WIDTH, EMBEDDING + 1),
        "query_output": (DIM, WIDTH),
        "item_hidden": (WIDTH, 2 * EMBEDDING + 1),
        "item_output": (DIM, WIDTH),
    }.items()
    for part in ("weight", "bias")
}


def tower(state: State, name: str, inputs: list[Tensor]) -> Tensor:
    def dense(layer: str, x: Tensor) -> Tensor:
        return functional.linear(x, state[f"{name}_{layer}.weight"], state[f"{name}_{layer}.bias"])

    return functional.normalize(dense("output", dense("hidden", torch.cat(inputs, 1)).relu()))


def losses(state: State, records: slice) -> Tensor:
    item = ITEM[records]
    user_rows = state["query_embedding.user.weight"][USER[records]]
    item_rows = state["item_embedding.item.weight"][item]
    tag_rows = state["item_embedding.tags.weight"][TAG[records]].mean(1)
    queries = tower(state, "query", [user_rows, AGE[records]])
    items = tower(state, "item", [item_rows, tag_rows, PRICE[records]])

    logits = queries @ items.T / TEMPERATURE - LOG_SHARE[item]
    own = torch.arange(len(item))
    accidental_hits = (item[:, None] == item) & (own[:, None] != own)
    logits = logits.masked_fill(accidental_hits, -math.inf)
    return functional.cross_entropy(logits, own, reduction="none")


def first_values(name: str) -> Tensor:
    return random_floats(name, *SHAPES[name]) / 2


def train() -> State:
    state = {name: first_values(name).requires_grad_() for name in SHAPES}
    optimizer = torch.optim.SGD(state.values(), lr=0.02)
    for first in range(0, RECORDS, STEP):
        end = min(first + STEP, RECORDS)
        optimizer.zero_grad()
        for start in range(first, end, MINIBATCH):
            records = slice(start, min(start + MINIBATCH, end))
            weighted = losses(state, records) * WEIGHT[records]
            torch.autograd.backward(weighted.sum() / WEIGHT[first:end].sum())
        optimizer.step()
    return state


def entry_of(name: str, last: Tensor) -> str:
    change = numbers(last.detach() - first_values(name))
    return f"{{ shape = {json.dumps(SHAPES[name])}, change = {change} }}"


write_cases(
    __file__,
    f"PyTorch {torch.__version__}",
    {"two_tower": {json.dumps(name): entry_of(name, last) for name, last in train().items()}},
)
