"""Small ONNX models with PyTorch's names, and data for them."""

import json

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

FLOAT, INTEGER, BOOLEAN = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL


class Net:
    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)
        self.inputs, self.nodes, self.tensors = [], [], {}

    def input(self, name, kind, *shape):
        self.inputs.append(helper.make_tensor_value_info(name, kind, ["batch", *shape]))
        return name

    def tensor(self, name, values):
        self.tensors[name] = values
        return name

    def weight(self, name, *shape):
        return self.tensor(name, self.random.uniform(-0.5, 0.5, shape).astype(np.float32))

    def integers(self, *values):
        return self.op("Constant", value=numpy_helper.from_array(np.array(values, np.int64)))

    def op(self, kind, *inputs, **attributes):
        name = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def linear(self, name, x, width, units):
        weight = self.weight(f"{name}.weight", units, width)
        return self.op("Gemm", x, weight, self.weight(f"{name}.bias", units), transB=1)

    def batch_norm(self, name, x, width):
        state = [
            self.weight(f"{name}.weight", width),
            self.weight(f"{name}.bias", width),
            self.tensor(f"{name}.running_mean", np.zeros(width, np.float32)),
            self.tensor(f"{name}.running_var", np.ones(width, np.float32)),
        ]
        return self.op("BatchNormalization", x, *state)

    def save(self, path, **outputs):
        """The outputs have no declared shapes."""
        self.nodes += [helper.make_node("Identity", [x], [name]) for name, x in outputs.items()]
        graph = helper.make_graph(
            self.nodes,
            "net",
            self.inputs,
            [helper.make_tensor_value_info(name, FLOAT, None) for name in outputs],
            [numpy_helper.from_array(values, name) for name, values in self.tensors.items()],
        )
        opsets = [helper.make_opsetid("", 18)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)
        return self


def linear_net(path, width=3, units=1, ending=None):
    net = Net()
    y = net.linear("head", net.input("features", FLOAT, width), width, units)
    return net.save(path, logits=net.op(ending, y) if ending else y)


def click_net(path, length="length", seed=0):
    """Numbers, two ids, and a history of ids with its mask."""
    net = Net(seed)
    numbers = net.batch_norm("norm", net.input("numbers", FLOAT, 3), 3)
    items = net.weight("items.weight", 40, 4)
    pair = net.op("Flatten", net.op("Gather", items, net.input("pair", INTEGER, 2)))
    history = net.op(
        "Gather", net.weight("past.weight", 30, 4), net.input("history", INTEGER, length)
    )
    mask = net.op("Cast", net.input("mask", BOOLEAN, length), to=FLOAT)
    masked = net.op("Mul", history, net.op("Unsqueeze", mask, net.integers(2)))
    pooled = net.op("ReduceSum", masked, net.integers(1), keepdims=0)
    hidden = net.linear("body", net.op("Concat", numbers, pair, pooled, axis=1), 15, 8)
    return net.save(path, logits=net.linear("head", net.op("Tanh", hidden), 8, 1))


CLICK_JOB = """
[model]
def = "net.onnx"
inputs = {numbers = ["c", "a", "b"], pair = ["user", "item"]}

[data]
train = "clicks.jsonl"
label = "click"

[train]
minibatch_size = 8
epochs = 2
"""


def click_records(count, longest=5):
    random = np.random.default_rng(1)
    records = []
    for index in range(count):
        history = random.integers(1, 20, index % (longest + 1)).tolist()
        numbers = dict(zip("abc", random.normal(size=3).round(3).tolist(), strict=True))
        ids = {"user": int(random.integers(10)), "item": int(random.integers(10, 30))}
        mask = [True] * len(history)
        click = int(numbers["a"] > 0)
        records.append({**numbers, **ids, "history": history, "mask": mask, "click": click})
    return records


def click_inputs(records):
    length = max(len(record["history"]) for record in records)

    def padded(name, kind):
        return np.array([r[name] + [0] * (length - len(r[name])) for r in records], kind)

    return {
        "numbers": np.array([[r["c"], r["a"], r["b"]] for r in records], np.float32),
        "pair": np.array([[r["user"], r["item"]] for r in records]),
        "history": padded("history", np.int64),
        "mask": padded("mask", bool),
    }


def write_records(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def outputs_with(path, state, inputs):
    """What ONNX Runtime makes of the file, once it has the weights of `state`."""
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        tensor.CopyFrom(numpy_helper.from_array(state[tensor.name], tensor.name))
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)[0]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))
