"""The other frameworks' data, in memory. Images have their channels last; labels come last."""

import gzip
import math

import numpy as np
from workloads import (
    FASHION_IMAGES,
    FASHION_LABELS,
    FIELDS,
    HISTORY_LENGTH,
    IDS_PER_FIELD,
    NUMBERS,
    TOKENS,
    VOCABULARY,
    WORKLOADS,
)

Arrays = tuple[np.ndarray, ...]


def fashion_records(share: slice) -> Arrays:
    pixels = np.frombuffer(gzip.decompress(FASHION_IMAGES.read_bytes()), np.uint8, offset=16)
    labels = np.frombuffer(gzip.decompress(FASHION_LABELS.read_bytes()), np.uint8, offset=8)
    order = np.random.default_rng(0).permutation(len(labels))[share]
    images = pixels.reshape(-1, 28, 28, 1)[order].astype(np.float32)
    images /= 255
    return images, labels[order].astype(np.int64)


def zipf_ids(random: np.random.Generator, *shape: int) -> np.ndarray:
    """Each field, along the last axis, has its own range of ids."""
    span = 1 - (IDS_PER_FIELD + 1) ** -0.1
    ids: np.ndarray = ((1 - random.random(shape, np.float32) * span) ** -10).astype(np.int32)
    ids.clip(max=IDS_PER_FIELD, out=ids)
    ids += np.arange(shape[-1], dtype=np.int32) * IDS_PER_FIELD - 1
    return ids


def click_records(count: int, share: slice) -> Arrays:
    """Drawn as edl draws `synthetic:N`: Zipf 1.1 ids, and labels from a random linear rule."""
    rule = np.random.default_rng(0)
    effects = rule.standard_normal(FIELDS * IDS_PER_FIELD, np.float32) / math.sqrt(FIELDS)
    slopes = rule.standard_normal(NUMBERS, np.float32) / math.sqrt(NUMBERS)
    random = np.random.default_rng(1 + (share.start or 0))
    count = len(range(count)[share])
    ids = zipf_ids(random, count, FIELDS)
    numbers = random.standard_normal((count, NUMBERS), np.float32)
    return numbers, ids, (effects[ids].sum(1) + numbers @ slopes > 0).astype(np.float32)


def history_records(count: int, share: slice) -> Arrays:
    """Drawn as edl draws `synthetic:N`: the ids of an item, a shop and a user, and histories of the
    first two. The label follows a linear rule, and whether the item and the shop are in them."""
    rule = np.random.default_rng(0)
    effects = rule.standard_normal(3 * IDS_PER_FIELD, np.float32)
    slopes = rule.standard_normal(NUMBERS, np.float32) / math.sqrt(NUMBERS)
    random = np.random.default_rng(1 + (share.start or 0))
    count = len(range(count)[share])
    ids, past = zipf_ids(random, count, 3), zipf_ids(random, count, HISTORY_LENGTH, 2)
    mask = np.arange(HISTORY_LENGTH) < random.integers(HISTORY_LENGTH + 1, size=(count, 1))
    is_repeated = ((past == ids[:, None, :2]) & mask[..., None]).any(1)
    numbers = random.standard_normal((count, NUMBERS), np.float32)
    scores = (effects[ids].sum(1) + (2 * is_repeated - 1).sum(1)) / math.sqrt(5) + numbers @ slopes
    return numbers, ids, past, mask, (scores > 0).astype(np.float32)


def picture_records(count: int, share: slice) -> Arrays:
    """Drawn as edl draws `synthetic:N`: each class is a grid of squares under noise."""
    random = np.random.default_rng(0)
    patterns = random.random((10, 7, 7, 3), np.float32).repeat(32, 1).repeat(32, 2)
    labels = random.integers(10, size=count)[share].copy()
    return (patterns[labels] + random.random((len(labels), 224, 224, 3), np.float32)) / 2, labels


def token_records(count: int, share: slice) -> Arrays:
    """Random tokens, of which one in eight comes from a few that belong to the record's class."""
    random = np.random.default_rng(0)
    labels = random.integers(10, size=count)
    tokens = random.integers(VOCABULARY, size=(count, TOKENS))
    telling = 20 * labels[:, None] + tokens % 20
    return np.where(random.random(tokens.shape) < 1 / 8, telling, tokens)[share], labels[share]


def batches_of(name: str, size: int, share: slice) -> Arrays:
    """Each array as [batches, size, ...]. `share` is one process's part of the records."""
    count = WORKLOADS[name].synthetic_records
    if count is None:
        arrays = fashion_records(share)
    else:
        draw = {
            "deepfm": click_records,
            "din": history_records,
            "resnet50": picture_records,
            "mobilenet": picture_records,
            "transformer": token_records,
        }
        arrays = draw[name](count, share)
    whole = len(arrays[0]) // size
    return tuple(part[: whole * size].reshape(whole, size, *part.shape[1:]) for part in arrays)
