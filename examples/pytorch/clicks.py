"""Takes a PyTorch module to edl and back. It needs torch, onnxscript and safetensors.

python clicks.py export                       # writes net.onnx and clicks.jsonl
edl train job.toml --run-dir run
edl export run --output trained.safetensors
python clicks.py load                         # scores new records with the trained module
"""

import json
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

ITEMS = 200
KINDS = 10
MAX_HISTORY = 8


class ClickModel(nn.Module):
    """Attends from an item to the items that a user clicked before. The id 0 is padding."""

    def __init__(self) -> None:
        super().__init__()
        self.items = nn.Embedding(ITEMS, 16, padding_idx=0)
        self.norm = nn.BatchNorm1d(2)
        self.head = nn.Sequential(nn.Linear(18, 32), nn.ReLU(), nn.Dropout(0.1), nn.Linear(32, 1))

    def forward(self, numbers: Tensor, item: Tensor, history: Tensor) -> Tensor:
        target, past = self.items(item), self.items(history)
        scores = (past * target[:, None]).sum(2).masked_fill(history == 0, -1e9)
        interest = (scores.softmax(1)[:, :, None] * past).sum(1)
        return self.head(torch.cat([self.norm(numbers), interest * target], 1))


def make_records(count: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Users click on cheap items of the one kind that their history shows."""
    numbers = torch.rand(count, 2) * torch.tensor([80.0, 24.0])
    kind = torch.randint(KINDS, (count, 1))
    ids = torch.randint(1, ITEMS // KINDS, (count, 1 + MAX_HISTORY)) * KINDS + kind
    item = torch.where(torch.rand(count) < 0.5, ids[:, 0], torch.randint(1, ITEMS, (count,)))
    history = ids[:, 1:] * (torch.arange(MAX_HISTORY) <= torch.randint(MAX_HISTORY, (count, 1)))
    return numbers, item, history, (item % KINDS == kind[:, 0]) & (numbers[:, 0] < 60)


def export() -> None:
    torch.manual_seed(0)
    numbers, item, history, click = make_records(20_000)
    with Path("clicks.jsonl").open("w") as file:
        for i, (price, hour) in enumerate(numbers.tolist()):
            past = [past_item for past_item in history[i].tolist() if past_item != 0]
            record = {"price": price, "hour": hour, "item": int(item[i]), "history": past}
            print(json.dumps({**record, "click": int(click[i])}), file=file)

    batch = {0: "batch"}
    torch.onnx.export(
        ClickModel().train(),
        (numbers[:4], item[:4], history[:4]),
        "net.onnx",
        dynamic_shapes=(batch, batch, batch),
        optimize=False,
    )


def load() -> None:
    model = ClickModel()
    model.load_state_dict(load_file("trained.safetensors"))
    torch.manual_seed(1)
    *inputs, click = make_records(2000)
    predicted = model.eval()(*inputs)[:, 0] > 0
    print(f"accuracy on new records: {(predicted == click).float().mean():.3f}")


if __name__ == "__main__":
    {"export": export, "load": load}[sys.argv[1]]()
