"""Whether a job on rows in the host's memory is long enough to repay starting a GPU. Costs are in nanoseconds."""

from typing import NamedTuple

from .threads import cores

VALUE, VALUE_PER_LOGIT, LOGIT = 0.5, 0.025, 8  # in a pass, on one CPU core
USEFUL_CORES = 16  # more wait for memory
GPU_START = 8e9  # to import JAX, open the card and compile for it; these three are estimates
GPU_STEP = 3e4  # to launch a step's kernels
SENDING_A_VALUE = 1.0
PASSES_IN_A_FIT = 10  # its curvatures included


class Load(NamedTuple):
    rows: int
    values: int  # stored, in all the rows
    logits: int  # for each row, over all the fits
    passes: int = PASSES_IN_A_FIT
    steps_in_a_pass: int = 1

    @property
    def repays_a_gpu(self) -> bool:
        one_pass = self.values * (VALUE + VALUE_PER_LOGIT * self.logits) + self.rows * self.logits * LOGIT
        on_one_core = self.passes * one_pass
        overhead = GPU_START + self.values * SENDING_A_VALUE + self.passes * self.steps_in_a_pass * GPU_STEP
        return on_one_core > overhead and on_one_core / cores(most=USEFUL_CORES) > overhead  # counting cores takes time
