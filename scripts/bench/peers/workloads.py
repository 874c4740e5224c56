"""What the benchmark trains, in terms that edl and the other frameworks (peers) can all follow."""

from dataclasses import dataclass, field, replace
from pathlib import Path

WORKERS = 2
EPOCHS = 5  # The steps are cut into this many parts, and the final loss is the mean of the last.
UNTIMED_STEPS = 3  # A peer's first steps, which are not timed.
FASHION_IMAGES = Path("/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz")
FASHION_LABELS = FASHION_IMAGES.with_name("train-labels-idx1-ubyte.gz")
FASHION_RECORDS = 60_000
FIELDS, IDS_PER_FIELD, NUMBERS, EMBEDDING_DIM = 26, 38_461, 13, 16
HISTORY_LENGTH, ATTENTION_UNITS = 50, 32  # A history has 0 to HISTORY_LENGTH items, uniformly.
ITEM_WIDTH = 2 * EMBEDDING_DIM  # An item's vector, beside that of its shop.
DIN_INPUTS = NUMBERS + EMBEDDING_DIM + 3 * ITEM_WIDTH
VOCABULARY, TOKENS, TOKEN_WIDTH, HEADS, ENCODER_LAYERS = 2000, 128, 256, 4, 2


@dataclass(frozen=True, kw_only=True)
class Workload:
    model: str  # As edl names it. An ONNX file is exported from the PyTorch peer's module.
    params: str = ""
    minibatch: int  # Per worker. A lone process takes the whole step's records at once.
    steps_per_epoch: int
    optimizer: str
    learning_rate: float
    optimizer_keys: dict[str, float] = field(default_factory=dict)  # Named as in PyTorch.
    synthetic_records: int | None = None  # Else the data is Fashion-MNIST.
    predicted_records: int
    multiply_adds: float  # In the matrix products of one record's forward pass.
    first_layer: float = 0  # The first layer's multiply-adds, as its input needs no gradient.

    @property
    def training_flops(self) -> float:
        return 2 * (3 * self.multiply_adds - self.first_layer)

    def scaled(self, scale: float) -> "Workload":
        return replace(self, steps_per_epoch=max(1, round(self.steps_per_epoch * scale)))


WORKLOADS = {
    "mlp": Workload(
        model="mlp",
        minibatch=64,
        steps_per_epoch=469,
        optimizer="sgd",
        learning_rate=0.05,
        predicted_records=15 * FASHION_RECORDS,
        multiply_adds=784 * 256 + 256 * 128 + 128 * 10,
        first_layer=784 * 256,
    ),
    "cnn": Workload(
        model="mnist",
        minibatch=64,
        steps_per_epoch=12,
        optimizer="sgd",
        learning_rate=0.01,
        optimizer_keys={"momentum": 0.9},
        predicted_records=FASHION_RECORDS,
        multiply_adds=26 * 26 * 9 * 32 + 24 * 24 * 9 * 32 * 64 + 12 * 12 * 64 * 10,
        first_layer=26 * 26 * 9 * 32,
    ),
    "deepfm": Workload(
        model="deepfm",
        minibatch=512,
        steps_per_epoch=100,
        optimizer="adagrad",
        learning_rate=0.01,
        synthetic_records=512_000,
        predicted_records=2_048_000,
        multiply_adds=(NUMBERS + FIELDS * EMBEDDING_DIM) * 128 + 128 * 64 + 64,
    ),
    "din": Workload(
        model="din",
        params='target=["item","shop"];history=["items","shops"]',
        minibatch=512,
        steps_per_epoch=50,
        optimizer="adagrad",
        learning_rate=0.01,
        synthetic_records=256_000,
        predicted_records=1_024_000,
        multiply_adds=HISTORY_LENGTH / 2 * ITEM_WIDTH * ATTENTION_UNITS + (DIN_INPUTS + 64) * 128,
    ),
    "resnet50": Workload(
        model="resnet50",
        minibatch=8,
        steps_per_epoch=2,
        optimizer="sgd",
        learning_rate=0.002,
        optimizer_keys={"momentum": 0.9, "weight_decay": 1e-4},
        synthetic_records=160,
        predicted_records=480,
        multiply_adds=4.087e9,
        first_layer=112 * 112 * 49 * 3 * 64,
    ),
    "transformer": Workload(
        model="transformer.onnx",
        minibatch=16,
        steps_per_epoch=3,
        optimizer="adam",
        learning_rate=0.0003,
        synthetic_records=480,
        predicted_records=1920,
        multiply_adds=ENCODER_LAYERS * TOKENS * TOKEN_WIDTH * (12 * TOKEN_WIDTH + 2 * TOKENS),
    ),
    "mobilenet": Workload(
        model="mobilenet.onnx",
        minibatch=16,
        steps_per_epoch=2,
        optimizer="sgd",
        learning_rate=0.01,
        optimizer_keys={"momentum": 0.9},
        synthetic_records=320,
        predicted_records=1280,
        multiply_adds=0.215e9,
        first_layer=112 * 112 * 9 * 3 * 16,
    ),
}
