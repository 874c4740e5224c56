"""Writes imported/*.onnx and imported.toml: small models, and their weights after ten steps of SGD.

NAME.onnx comes from PyTorch's newer exporter and NAME_older.onnx from the older one. Names that end
in `default` are exports with the default options, which change what would be trained.
"""

import copy
import math
from pathlib import Path

import onnx
import torch
from keyed_random import random_floats
from toml_writer import numbers, write_cases
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.mobilenetv3 import InvertedResidual, InvertedResidualConfig
from torchvision.models.resnet import BasicBlock

FOLDER = Path(__file__).with_suffix("")
# The test makes the same data: whole numbers lie below IDS, and there are CLASSES classes.
IDS = 7
CLASSES = 3
RECORDS = [8] * 9 + [3]
RATE = 0.02


def head(channels: int) -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, CLASSES)]


def resnet() -> nn.Module:
    shortcut = nn.Sequential(nn.Conv2d(4, 6, 1, 2, bias=False), nn.BatchNorm2d(6))
    stem = [
        nn.Conv2d(3, 4, 7, 2, 3, bias=False),
        nn.BatchNorm2d(4),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
    ]
    return nn.Sequential(*stem, BasicBlock(4, 4), BasicBlock(4, 6, 2, shortcut), *head(6))


def mobilenet() -> nn.Module:
    def block(size: int, *, squeezes: bool, activation: str, stride: int) -> nn.Module:
        config = InvertedResidualConfig(8, size, 16, 8, squeezes, activation, stride, 1, 1.0)
        return InvertedResidual(config, lambda n: nn.BatchNorm2d(n, eps=0.001, momentum=0.01))

    stem = [nn.Conv2d(3, 8, 3, 2, 1, bias=False), nn.BatchNorm2d(8), nn.Hardswish()]
    first = block(3, squeezes=False, activation="RE", stride=2)
    return nn.Sequential(*stem, first, block(5, squeezes=True, activation="HS", stride=1), *head(8))


class Encoder(nn.Module):
    """Id 0 is padding, except in the first place."""

    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(IDS, 8, padding_idx=0)
        angles = torch.arange(6.0)[:, None] / 10 ** torch.arange(4.0)
        self.register_buffer("places", torch.stack([angles.sin(), angles.cos()], 2).flatten(1))
        layer = nn.TransformerEncoderLayer(8, 2, 12, dropout=0.0, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2)
        self.out = nn.Linear(8, CLASSES)

    def forward(self, ids: Tensor) -> Tensor:
        padding = (ids == 0) & (torch.arange(6) > 0)
        x = self.encoder(self.words(ids) + self.places, src_key_padding_mask=padding)
        present = (~padding).unsqueeze(2).float()
        return self.out((x * present).sum(1) / present.sum(1))


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(IDS, 4)
        self.lstm = nn.LSTM(4, 4, 2, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(8, 3, batch_first=True)
        self.out = nn.Linear(3, CLASSES)

    def forward(self, ids: Tensor) -> Tensor:
        return self.out(self.gru(self.lstm(self.words(ids))[0])[1][-1])


class ClickHistory(nn.Module):
    """Attends to the items of a history, by how each relates to the item on offer."""

    def __init__(self) -> None:
        super().__init__()
        self.items = nn.Embedding(IDS, 4, padding_idx=0)
        self.bag = nn.EmbeddingBag(IDS, 4)
        self.score = nn.Sequential(nn.Linear(16, 6), nn.PReLU(), nn.Linear(6, 1))
        self.out = nn.Sequential(
            nn.Linear(14, 6), nn.BatchNorm1d(6), nn.SiLU(), nn.Linear(6, CLASSES)
        )

    def forward(self, history: Tensor, offer: Tensor, numeric: Tensor) -> Tensor:
        keys, query = self.items(history), self.items(offer)
        queries = query.unsqueeze(1).expand_as(keys)
        scores = self.score(torch.cat([queries, keys, queries - keys, queries * keys], 2)).squeeze(
            2
        )
        shares = (scores / math.sqrt(4)).masked_fill(history == 0, -1e9).softmax(1)
        interest = torch.einsum("bt,btd->bd", shares, keys)
        return self.out(torch.cat([interest, query, self.bag(history), numeric], 1))


def assorted() -> nn.Module:
    return nn.Sequential(
        *(nn.ReflectionPad2d(1), nn.Conv2d(3, 4, (3, 2), dilation=(1, 2)), nn.GroupNorm(2, 4)),
        *(
            nn.ELU(),
            nn.AvgPool2d(3, 2, 1, ceil_mode=True),
            nn.ConvTranspose2d(4, 8, 3, 2, 1, groups=2),
        ),
        *(
            nn.PixelShuffle(2),
            nn.InstanceNorm2d(2, affine=True),
            nn.Upsample((6, 4), mode="bilinear"),
        ),
        *(nn.Unflatten(2, (3, 2)), nn.Conv3d(2, 3, 2, padding=1), nn.MaxPool3d(2), nn.GELU()),
        *(nn.Flatten(2), nn.Conv1d(3, 2, 3), nn.Flatten(), nn.Linear(4, CLASSES)),
    )


class Shared(nn.Module):
    """Shares weights on purpose, has no BatchNorm, and drops in three ways."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv1d(2, 2, 1)
        self.linear = nn.Linear(4, 4)
        self.norm = nn.LayerNorm(4)
        self.drop = nn.Sequential(nn.Dropout(0.25), nn.Dropout1d(0.25), nn.AlphaDropout(0.25))

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(self.linear(self.norm(self.linear(self.conv(x)))))
        return self.drop(x).flatten(1)[:, :CLASSES]


Port = tuple[bool, list[int]]  # Whether an input holds whole numbers, and one record's shape.


def inputs_of(ports: list[Port], step: int, records: int) -> tuple[Tensor, ...]:
    drawn = [random_floats(f"input {i} {step}", records, *port[1]) for i, port in enumerate(ports)]
    return tuple(
        ((x.float() + 1) * (IDS / 2)).long() if port[0] else x.float()
        for x, port in zip(drawn, ports, strict=True)
    )


def drop_notes(graph: onnx.GraphProto) -> None:
    """Most of a file is notes that the importer does not read, with local paths among them."""
    del graph.value_info[:]
    for node in graph.node:
        kept = [p for p in node.metadata_props if p.key.endswith(("namespace", "fx_node"))]
        del node.metadata_props[:]
        node.metadata_props.extend([] if node.op_type == "Constant" else kept)
        for attribute in node.attribute:
            if attribute.HasField("g"):
                drop_notes(attribute.g)


def export(model: nn.Module, ports: list[Port], name: str, **options: object) -> None:
    names = [f"input{i}" for i in range(len(ports))]
    if "_older" in name:
        options = {"dynamo": False, "dynamic_axes": {n: {0: "batch"} for n in names}, **options}
    else:
        options = {
            "dynamic_shapes": [{0: "batch"} for _ in names],
            "external_data": False,
            **options,
        }
    path = FOLDER / f"{name}.onnx"
    torch.onnx.export(
        copy.deepcopy(model), inputs_of(ports, 0, 2), path, input_names=names, **options
    )
    proto = onnx.load(path)
    # The older exporter runs the model once, which moves its running statistics.
    for tensor in proto.graph.initializer:
        if "running" in tensor.name:
            tensor.raw_data = model.state_dict()[tensor.name].numpy().tobytes()
    drop_notes(proto.graph)
    onnx.save(proto, path)


def trained(model: nn.Module, ports: list[Port]) -> dict[str, str]:
    optimizer = torch.optim.SGD(model.parameters(), RATE)
    for step, records in enumerate(RECORDS):
        labels = ((random_floats(f"labels {step}", records).float() + 1) * (CLASSES / 2)).long()
        optimizer.zero_grad()
        functional.cross_entropy(model(*inputs_of(ports, step, records)), labels).backward()
        optimizer.step()
    names = [*dict(model.named_parameters()), *(n for n in model.state_dict() if "running" in n)]
    return {f'"{name}"': numbers(model.state_dict()[name]) for name in names}


torch.manual_seed(0)
FOLDER.mkdir(exist_ok=True)
MODELS: dict[str, tuple[nn.Module, list[Port]]] = {
    "resnet": (resnet(), [(False, [3, 16, 16])]),
    "mobilenet": (mobilenet(), [(False, [3, 12, 12])]),
    "encoder": (Encoder(), [(True, [6])]),
    "recurrent": (Recurrent(), [(True, [5])]),
    "clicks": (ClickHistory(), [(True, [5]), (True, []), (False, [2])]),
    "assorted": (assorted(), [(False, [3, 6, 5])]),
}
TRAINING = torch.onnx.TrainingMode.TRAINING
cases = {}
for title, (module, module_ports) in MODELS.items():
    export(module, module_ports, title, optimize=False)
    export(module, module_ports, f"{title}_older", training=TRAINING, do_constant_folding=False)
    if title in ("resnet", "encoder"):
        export(module, module_ports, f"{title}_default")
        export(module, module_ports, f"{title}_older_default")
    cases[title] = trained(module, module_ports)

shared, shared_ports = Shared(), [(False, [2, 4])]
export(shared, shared_ports, "shared_default")
export(shared, shared_ports, "shared_older_default")
export(shared, shared_ports, "fixed_batch", optimize=False, dynamic_shapes=None)
cases["shared"] = {"logits": numbers(shared.eval()(*inputs_of(shared_ports, 0, 8)).detach())}
write_cases(__file__, f"PyTorch {torch.__version__}", cases)
