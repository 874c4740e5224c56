"""The workloads' models in PyTorch, in the forms that it runs fastest."""

import itertools
from collections.abc import Callable

import torch
from torch import Tensor, nn
from workloads import (
    ATTENTION_UNITS,
    DIN_INPUTS,
    EMBEDDING_DIM,
    ENCODER_LAYERS,
    FIELDS,
    HEADS,
    IDS_PER_FIELD,
    ITEM_WIDTH,
    NUMBERS,
    TOKEN_WIDTH,
    TOKENS,
    VOCABULARY,
)


def dense_layers(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in itertools.pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers[:-1])


def with_glorot_weights(model: nn.Module) -> nn.Module:
    for layer in model.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            nn.init.xavier_uniform_(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
    return model


class FlattenChannelsLast(nn.Module):
    """A view, where nn.Flatten would copy into channels-first order."""

    def forward(self, images: Tensor) -> Tensor:
        return images.permute(0, 2, 3, 1).flatten(1)


class DeepFm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        # All fields share one table, whose last column is the linear term: one lookup serves all.
        self.table = nn.Embedding(FIELDS * IDS_PER_FIELD, EMBEDDING_DIM + 1, sparse=True)
        nn.init.uniform_(self.table.weight, -0.05, 0.05)
        self.deep = dense_layers(NUMBERS + FIELDS * EMBEDDING_DIM, 128, 64, 1)

    def forward(self, numbers: Tensor, ids: Tensor) -> Tensor:
        vectors, linear = self.table(ids).split(EMBEDDING_DIM, dim=2)  # [batch, fields, ...]
        flat = vectors.flatten(1)
        pairs = (vectors.sum(1).square().sum(1) - flat.square().sum(1)) / 2
        return linear.sum((1, 2)) + pairs + self.deep(torch.cat([numbers, flat], 1)).squeeze(1)


class Din(nn.Module):
    """The Deep Interest Network, with a target item q and past items k.

    The histories come without padding, and no [q, k, q - k, q * k] is built: the weights are
    folded, as edl folds them. With so many ids a record, a dense gradient beats a sparse one.
    """

    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.empty(3 * IDS_PER_FIELD, EMBEDDING_DIM))
        nn.init.uniform_(self.table[: 2 * IDS_PER_FIELD], -0.2, 0.2)
        nn.init.uniform_(self.table[2 * IDS_PER_FIELD :], -0.05, 0.05)
        self.hidden = nn.Linear(4 * ITEM_WIDTH, ATTENTION_UNITS)
        self.score = nn.Linear(ATTENTION_UNITS, 1, bias=False)
        self.deep = dense_layers(DIN_INPUTS, 128, 64, 1)

    def forward(self, numbers: Tensor, ids: Tensor, owners: Tensor) -> Tensor:
        """`ids` has three ids for each record, and then two for each past item. `owners` has the
        record of each past item."""
        batch = len(numbers)
        own, past = self.table.index_select(0, ids).split([3 * batch, 2 * len(owners)])
        own, k = own.view(batch, -1), past.view(-1, ITEM_WIDTH)
        q = own[:, :ITEM_WIDTH]
        of_q, of_k, of_difference, of_product = self.hidden.weight.t().split(ITEM_WIDTH)
        offsets = torch.addmm(self.hidden.bias, q, of_q + of_difference).index_select(0, owners)
        products = q.index_select(0, owners) * k
        hidden = offsets.addmm_(k, of_k - of_difference).addmm_(products, of_product).relu_()
        powers = self.score(hidden).squeeze(1).exp()  # Scores stay small: no maximum is taken off.
        totals = powers.new_full([batch], 1e-30).index_add_(0, owners, powers)
        sums = torch.zeros_like(q).index_add_(0, owners, powers[:, None] * k)
        interest = sums / totals[:, None]
        return self.deep(torch.cat([numbers, own, interest, q * interest], 1)).squeeze(1)


class Encoder(nn.Module):
    """Classifies a text with PyTorch's own encoder layers, which have a dropout of 0.1."""

    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(VOCABULARY, TOKEN_WIDTH)
        self.positions = nn.Parameter(0.1 * torch.randn(TOKENS, TOKEN_WIDTH))
        layer = nn.TransformerEncoderLayer(
            TOKEN_WIDTH, HEADS, 4 * TOKEN_WIDTH, activation="gelu", batch_first=True
        )
        self.encoder = nn.TransformerEncoder(layer, ENCODER_LAYERS)
        self.classes = nn.Linear(TOKEN_WIDTH, 10)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.classes(self.encoder(self.words(tokens) + self.positions).mean(1))


def mlp() -> nn.Module:
    return with_glorot_weights(dense_layers(784, 256, 128, 10))


def cnn() -> nn.Module:
    layers = nn.Sequential(
        nn.Conv2d(1, 32, 3),
        nn.ReLU(inplace=True),
        nn.Conv2d(32, 64, 3),
        nn.ReLU(inplace=True),
        nn.BatchNorm2d(64),
        nn.MaxPool2d(2),
        nn.Dropout(0.25),
        FlattenChannelsLast(),
        nn.Linear(12 * 12 * 64, 10),
    )
    return with_glorot_weights(layers).to(memory_format=torch.channels_last)


def deepfm() -> nn.Module:
    return with_glorot_weights(DeepFm())


def din() -> nn.Module:
    return with_glorot_weights(Din())


def resnet50() -> nn.Module:
    import torchvision  # The import takes a second, which other workloads should not pay.

    return torchvision.models.resnet50(num_classes=10).to(memory_format=torch.channels_last)


def mobilenet() -> nn.Module:
    import torchvision

    model = torchvision.models.mobilenet_v3_large(num_classes=10)
    return model.to(memory_format=torch.channels_last)


MODELS: dict[str, Callable[[], nn.Module]] = {
    "mlp": mlp,
    "cnn": cnn,
    "deepfm": deepfm,
    "din": din,
    "resnet50": resnet50,
    "transformer": Encoder,
    "mobilenet": mobilenet,
}
