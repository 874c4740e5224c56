"""The time of a sync step, from counts of its work and a few costs.

A step has four phases: pull, compute, push and apply. Each takes as long as the slowest of the
busiest link, the busiest process, and all processes' work spread over the cores that they share.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from setups import EMBEDDING_DIM, FIELDS, Setup

ZIPF_POWER = 1.1  # Synthetic ids are drawn with a chance that falls as their rank to this power.
CACHED_ROWS = 10**5  # So many of the most frequent ids stay in the caches. The others are rare.
ROW_BYTES = 4 * (EMBEDDING_DIM + 1)
ID_BYTES = 2 * 8  # An id is sent once for each table.
LEAST_SHARED_BYTES = 64 << 10  # A shard's dense weights cross to a host once, from this size on.
WIRE_BYTES_PER_BYTE = 1514 / 1448  # Ethernet, IP and TCP headers, at an MTU of 1,500.


class Costs(NamedTuple):
    """In seconds. All but the first are of one core."""

    step: float  # Whatever grows with nothing, such as the wake-ups along the way.
    message: float  # At each of its ends.
    byte: float  # At each of its ends, with the cipher.
    record: float  # For a worker to read it, and to handle its ids.
    weight: float  # For a worker, per record and dense weight.
    row: float  # For a server to read and update the rows of one id of one minibatch.
    rare_row: float  # Added to that for a rare id.


# Only for the fit to start from, and to choose the length of a run's epochs.
ROUGH_COSTS = Costs(
    step=1e-4, message=1e-5, byte=1e-9, record=3e-6, weight=1e-10, row=2e-7, rare_row=2e-7
)


@cache
def distinct_ids(ids: int, minibatch: int, least_rank: int = 1) -> float:
    """How many different ids a minibatch is expected to have, from that rank on."""

    def share_below(rank: int) -> float:
        return (1 - math.pow(rank, 1 - ZIPF_POWER)) / (1 - math.pow(ids, 1 - ZIPF_POWER))

    expected = 0.0
    first = least_rank
    while first < ids:  # Ranks within 2% of each other count as equally likely.
        end = min(ids, math.ceil(first * 1.02))
        chance = (share_below(end) - share_below(first)) / (end - first)
        expected -= (end - first) * math.expm1(minibatch * math.log1p(-chance))
        first = end
    return FIELDS * expected


def rare_ids(setup: Setup) -> float:
    """Those of a minibatch whose rows are new or outside the caches."""
    if setup.ids <= CACHED_ROWS:
        return 0
    return distinct_ids(setup.ids, setup.minibatch, CACHED_ROWS // FIELDS)


def step_bytes(setup: Setup) -> tuple[float, float]:
    """What all servers send in a step, and what they receive."""
    dense = 4 * setup.dense_weights
    ids = distinct_ids(setup.ids, setup.minibatch)
    copies = setup.worker_hosts if dense / setup.servers >= LEAST_SHARED_BYTES else setup.workers
    pulled = copies * dense + setup.workers * ids * ROW_BYTES
    return pulled, setup.workers * (dense + ids * (2 * ID_BYTES + ROW_BYTES))


def wire_seconds(setup: Setup, total_bytes: float) -> float:
    """The time that those bytes take on the busiest link: a server's, or a worker host's."""
    busiest = total_bytes / min(setup.servers, setup.worker_hosts)
    return busiest * WIRE_BYTES_PER_BYTE * 8 / (setup.gigabits * 1e9)


@dataclass(frozen=True)
class Phase:
    wire: float = 0  # Seconds on the busiest link.
    workers: float = 0  # Seconds of a core, over all workers.
    servers: float = 0  # And over all servers.

    def seconds(self, setup: Setup, shared_cores: float) -> float:
        busiest_process = max(self.workers / setup.workers, self.servers / setup.servers)
        return max(self.wire, busiest_process, (self.workers + self.servers) / shared_cores)


def phases(setup: Setup, costs: Costs) -> list[Phase]:
    def transfer(total_bytes: float, messages_per_pair: int) -> Phase:
        messages = messages_per_pair * setup.workers * setup.servers
        work = total_bytes * costs.byte + messages * costs.message
        return Phase(wire=wire_seconds(setup, total_bytes), workers=work, servers=work)

    pulled, pushed = step_bytes(setup)
    per_record = costs.record + setup.dense_weights * costs.weight
    rows = distinct_ids(setup.ids, setup.minibatch) * costs.row
    rare_rows = rare_ids(setup) * costs.rare_row
    return [
        transfer(pulled, 2),  # The weights and the rows.
        Phase(workers=setup.workers * setup.minibatch * per_record),
        transfer(pushed, 4),  # The push, its answer, and the two requests of the next pull.
        Phase(servers=setup.workers * (rows + rare_rows)),
    ]


def step_seconds(setup: Setup, costs: Costs, shared_cores: float = math.inf) -> float:
    """`shared_cores` is for hosts that are one machine. Without it, each process has a core."""
    return costs.step + sum(phase.seconds(setup, shared_cores) for phase in phases(setup, costs))
