"""The jobs and clusters that are measured. Each trains `deepfm_functional_api` in sync mode."""

import math
from dataclasses import dataclass

FIELDS = 26  # The ids in a record.
EMBEDDING_DIM = 16  # An id has a row of this many floats, and one of a single float.
UNSHAPED = math.inf


@dataclass(frozen=True)
class Setup:
    workers: int  # Each computes one minibatch of a step, with one thread.
    servers: int  # Each has a host of its own.
    gigabits: float  # A second, each way on each host's link.
    ids: int  # How many there are, and so the most rows that a table can have.
    hidden: int  # The units of the hidden layer.
    minibatch: int
    workers_per_host: int = 1

    @property
    def worker_hosts(self) -> int:
        return self.workers // self.workers_per_host

    @property
    def dense_weights(self) -> int:
        return (FIELDS * EMBEDDING_DIM + 2) * self.hidden + 1


# The model's costs are fitted on these.
FITTED = (
    Setup(1, 1, UNSHAPED, 10**5, 8, 8),
    Setup(4, 2, UNSHAPED, 10**5, 8, 8),
    Setup(6, 2, UNSHAPED, 10**7, 8, 8),
    Setup(6, 1, UNSHAPED, 10**7, 8, 8),
    Setup(1, 1, UNSHAPED, 10**5, 8, 1024),
    Setup(1, 1, UNSHAPED, 10**7, 8, 1024),
    Setup(1, 1, UNSHAPED, 10**5, 1024, 512),
    Setup(1, 2, UNSHAPED, 10**7, 1024, 16),
    Setup(2, 1, UNSHAPED, 10**5, 256, 512),
    Setup(2, 2, UNSHAPED, 10**7, 256, 512),
    Setup(4, 1, UNSHAPED, 10**7, 1024, 64),
    Setup(4, 2, UNSHAPED, 10**7, 64, 512),
    Setup(6, 2, UNSHAPED, 10**5, 256, 256, workers_per_host=2),
    Setup(1, 1, 2, 10**7, 256, 512),
    Setup(2, 1, 2, 10**5, 1024, 128),
    Setup(4, 2, 2, 10**7, 256, 512),
    Setup(6, 1, 2, 10**5, 64, 512),
    Setup(1, 2, 0.5, 10**5, 256, 512),
    Setup(2, 1, 0.5, 10**7, 256, 256),
    Setup(4, 2, 0.5, 10**5, 256, 128),
    Setup(4, 1, 0.5, 10**7, 256, 64, workers_per_host=2),
)

# Its error is measured on these. No number of workers or ids and no link rate is among those above.
HELD_OUT = (
    Setup(3, 1, 10, 10**6, 512, 512),
    Setup(3, 3, 10, 10**9, 128, 512),
    Setup(5, 4, 10, 10**9, 16, 16),
    Setup(8, 3, 10, 10**6, 128, 256),
    Setup(8, 4, 10, 10**9, 256, 512),
    Setup(12, 3, 10, 10**9, 512, 128, workers_per_host=3),
    Setup(16, 4, 10, 10**6, 16, 16, workers_per_host=2),
    Setup(16, 4, 10, 10**9, 256, 512, workers_per_host=2),
    Setup(3, 1, 1, 10**9, 512, 512),
    Setup(3, 3, 1, 10**6, 512, 256),
    Setup(5, 3, 1, 10**9, 128, 512),
    Setup(8, 1, 1, 10**6, 128, 128),
    Setup(8, 4, 1, 10**9, 256, 512),
    Setup(12, 3, 1, 10**6, 512, 64, workers_per_host=4),
    Setup(16, 4, 1, 10**9, 256, 256, workers_per_host=2),
    Setup(3, 3, 0.25, 10**9, 128, 128),
    Setup(3, 1, 0.25, 10**6, 128, 512),
    Setup(5, 4, 0.25, 10**6, 256, 256),
    Setup(8, 3, 0.25, 10**9, 128, 128),
    Setup(8, 4, 0.25, 10**6, 256, 32, workers_per_host=4),
)
