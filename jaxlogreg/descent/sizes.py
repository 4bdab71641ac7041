"""How a job is cut up. None of this changes a result by more than rounding."""

import math
from typing import NamedTuple

from jax import Array

from ..runtime.arithmetic import ceil_div
from .job import Job

CPU_BLOCK_VALUES = 2**16  # a block this size stays in cache between x @ w and error @ x
GPU_BLOCK_VALUES = 2**26  # fills a GPU, and bounds the temporaries
FEWEST_BLOCK_ROWS = 8  # however wide they are; fewer would waste the products
FEWEST_MATRIX_ROWS = 1024  # with several logits a row the products are the cost, and XLA spreads long ones over cores
LOGITS_AT_ONCE = 128  # of a row, in scoring; more share each read of x, but push a block's logits out of the cache

LEG_VALUES = 2**31  # values of x read in one compiled call; between calls Ctrl-C works
PATIENT_LEG_VALUES = 2**26  # fewer, where the run may stop in mid-leg
LEG_EPOCHS = 12_500  # longer legs save calls, but leave more to score after the last one
LEG_ORDER_VALUES = 2**22  # row numbers shuffled ahead
TRAJECTORY_VALUES = 2**20  # parameters kept, over all the runs; longer ones keep only every few epochs
ROW_OVERHEAD = 16  # a row's sigmoid costs about as much as this many values of x
STEP_OVERHEAD = 1024  # likewise, a step
LOGITS_FOR_A_READ = 4  # so many cost about as much as reading the row


class Scoring(NamedTuple):
    """The static arguments of `score_path`."""

    block: int
    points: int
    is_sharded: bool


def _block_values(job: Job) -> int:
    return CPU_BLOCK_VALUES if job.on_cpu else GPU_BLOCK_VALUES


def block_rows(job: Job) -> int:
    """In the gradient's products."""
    rows, columns = job.x.shape
    if job.is_sharded:  # each device's share is its block
        return rows
    logits = job.logits * job.runs
    fewest = FEWEST_BLOCK_ROWS if logits == 1 else FEWEST_MATRIX_ROWS
    return 2 ** int(math.log2(max(fewest, _block_values(job) / max(columns, logits))))


def scoring(job: Job, x: Array) -> Scoring:
    rows, columns = x.shape
    if job.is_sharded:  # no blocks, so the logits are held to the size of x
        return Scoring(rows, max(1, min(LOGITS_AT_ONCE, columns) // job.logits), True)
    block = max(FEWEST_BLOCK_ROWS, 3 * _block_values(job) // max(columns, LOGITS_AT_ONCE, job.logits))
    logits = LOGITS_AT_ONCE if job.on_cpu else max(LOGITS_AT_ONCE, GPU_BLOCK_VALUES // rows)  # few launches
    return Scoring(block, max(1, logits // job.logits), False)


def trajectory_points(job: Job) -> int:
    return max(1, TRAJECTORY_VALUES // (job.start.weights.size * job.runs))


def leg_length(job: Job) -> int:
    """Equal legs share one compilation. The few epochs that the last one overruns are discarded."""
    rows, columns = job.x.shape
    reads = ceil_div(job.logits * job.runs, LOGITS_FOR_A_READ)
    epoch_values = reads * (rows * (columns + ROW_OVERHEAD) + STEP_OVERHEAD * (rows // job.batch))
    most = (LEG_VALUES if job.patience is None else PATIENT_LEG_VALUES) // epoch_values
    most = min(most, LEG_EPOCHS, trajectory_points(job), job.epochs)
    most = max(1, most if job.shuffle is None else min(most, LEG_ORDER_VALUES // rows))
    fewest_legs = max(1, ceil_div(job.epochs, most))
    lengths = (max(1, ceil_div(job.epochs, legs)) for legs in range(fewest_legs, fewest_legs + 3))
    return min(lengths, key=lambda length: -job.epochs % length)
