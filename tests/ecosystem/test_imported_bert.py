"""Fine-tunes a pretrained BERT on text messages.

EDL_TEST_MINILM names the folder that this command prints:
hf download Xenova/all-MiniLM-L6-v2 onnx/model.onnx tokenizer.json
"""

import json
import os
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from small_models import FLOAT, write_records

MAX_TOKENS = 32
JOB = """
[model]
def = "classifier.onnx"
tables = ["embeddings.word_embeddings"]

[data]
train = "messages.jsonl"
validation_fraction = 0.2

[train]
minibatch_size = 32
grads_to_wait = 1
epochs = 1

[optimizer]
learning_rate = 5e-5
schedule = {name = "cosine", warmup_steps = 10}
"""


def word_pieces(word, vocabulary, prefix=""):
    for end in range(len(word), 0, -1):
        if prefix + word[:end] in vocabulary:
            return [prefix + word[:end], *word_pieces(word[end:], vocabulary, "##")]
    return ["[UNK]"] if word else []


def record_of(line, vocabulary):
    label, text = line.split("\t", 1)
    words = re.findall(r"\w+|\S", text.lower())
    pieces = [piece for word in words for piece in word_pieces(word, vocabulary)]
    ids = [vocabulary[piece] for piece in ("[CLS]", *pieces[: MAX_TOKENS - 2], "[SEP]")]
    masks = {"attention_mask": [1] * len(ids), "token_type_ids": [0] * len(ids)}
    return {"input_ids": ids, **masks, "label": label}


def add_head(model):
    """A linear layer on the mean of the tokens' vectors, which MiniLM was trained to give."""
    graph = model.graph
    for name, shape in (("head.weight", (1, 384)), ("head.bias", (1,))):
        values = np.random.default_rng(0).uniform(-0.05, 0.05, shape).astype(np.float32)
        graph.initializer.append(numpy_helper.from_array(values, name))
    graph.node.extend(
        [
            helper.make_node("Cast", ["attention_mask"], ["present"], to=FLOAT),
            helper.make_node("ReduceSum", ["present"], ["count"], axes=[1]),
            helper.make_node("Unsqueeze", ["present"], ["factors"], axes=[2]),
            helper.make_node("Mul", [graph.output[0].name, "factors"], ["kept"]),
            helper.make_node("ReduceSum", ["kept"], ["total"], axes=[1], keepdims=0),
            helper.make_node("Div", ["total", "count"], ["mean"]),
            helper.make_node("Gemm", ["mean", "head.weight", "head.bias"], ["logits"], transB=1),
        ]
    )
    graph.output.append(helper.make_tensor_value_info("logits", FLOAT, ["batch", 1]))
    return model


@pytest.mark.skipif(
    not {"EDL_TEST_DATA", "EDL_TEST_MINILM"} <= set(os.environ),
    reason="EDL_TEST_DATA or EDL_TEST_MINILM is not set",
)
def test_a_pretrained_bert_learns_to_tell_spam(edl):
    folder = Path(os.environ["EDL_TEST_MINILM"])
    vocabulary = json.loads((folder / "tokenizer.json").read_text())["model"]["vocab"]
    lines = (Path(os.environ["EDL_TEST_DATA"]) / "sms-spam/sms.tsv").read_text().splitlines()
    write_records(edl / "messages.jsonl", [record_of(line, vocabulary) for line in lines])
    onnx.save(add_head(onnx.load(folder / "onnx/model.onnx")), edl / "classifier.onnx")

    auc = edl.train(JOB)["metrics"]["auc"]

    print(f"AUC {auc:.4f}")
    assert auc >= 0.99
