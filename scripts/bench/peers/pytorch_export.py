"""Exports a workload's module to the ONNX file that is named after it, as docs/pytorch.md says."""

import sys
from pathlib import Path

import torch
from pytorch_models import MODELS
from workloads import TOKENS

EXAMPLES = {
    "transformer": torch.zeros(2, TOKENS, dtype=torch.int64),
    "mobilenet": torch.zeros(2, 3, 224, 224),
}

if __name__ == "__main__":
    path = Path(sys.argv[1])
    torch.manual_seed(0)
    module = MODELS[path.stem]().to(memory_format=torch.contiguous_format).train()
    examples = (EXAMPLES[path.stem],)
    torch.onnx.export(module, examples, path, dynamic_shapes=({0: "batch"},), optimize=False)
