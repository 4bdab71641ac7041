"""Which engine sums a job. The choice changes the time and the last bits, and nothing else."""

from enum import Enum, auto
from typing import NamedTuple, Protocol

from ..runtime.arrays import Sums
from .blocks import Argument, Kernel, Work
from .eager import BLAS_GRAM_COLUMNS

LOGIT_VALUES = 20  # a logit's exp and log cost about as much as this many values of x
MANY_FITS = 64  # so many come in one batch after another
SWEEPS_IN_A_FIT = 8  # that a call is sure to repeat, and so can count on to repay compiling

# Nanoseconds that XLA saves over NumPy on each value: it reads x once, and fuses the maths of the logits.
SAVED_ON_A_VALUE = 0.15
SAVED_ON_A_VALUE_OF_MANY_FITS = 0.8


class Engine(Protocol):
    """Made for some rows and one kind of work."""

    def __call__(self, kernel: Kernel, *args: Argument) -> Sums: ...


class Choice(Enum):
    NUMPY = auto()  # eager.py
    XLA_ON_CPU = auto()  # windows.py
    XLA_ON_DEVICES = auto()  # sharded.py


class Job(NamedTuple):
    rows: int
    columns: int
    values_per_row: float
    sparse: bool
    fits: int
    is_sample: bool
    on_devices: bool  # the rows are there, the user named them, or they are a GPU that the job is large enough for
    work: Work

    @property
    def values(self) -> float:
        return sweep_values(self.rows, self.values_per_row, self.work.logits)


class Policy(NamedTuple):
    """When the CPU's sweeps are compiled."""

    least_values: float = 2**25  # a smaller sweep takes about 10 ms, much of it XLA's own overhead
    least_values_of_many_fits: float = 2**21
    cost: float = 1e9  # nanoseconds, to import JAX and compile a fit's kernels


POLICY = Policy()


def sweep_values(rows: int, values_per_row: float, logits: int) -> float:
    return rows * (values_per_row + LOGIT_VALUES * logits)


def saving(job: Job, policy: Policy) -> float:
    """Nanoseconds by which XLA would beat NumPy on one sweep of the CPU."""
    has_many_fits = job.fits >= MANY_FITS
    numpy_wins = (
        job.sparse  # SciPy's sparse products beat XLA's
        or not job.columns
        or (job.work.grams and job.columns >= BLAS_GRAM_COLUMNS)
        or (job.is_sample and job.work.logits == 1)  # it is summed only a few times
        or job.values < (policy.least_values_of_many_fits if has_many_fits else policy.least_values)
    )
    return 0.0 if numpy_wins else job.values * (SAVED_ON_A_VALUE_OF_MANY_FITS if has_many_fits else SAVED_ON_A_VALUE)


def choose_engine(job: Job, policy: Policy, forgone: float) -> Choice:
    """Compile once that is repaid: by this call, or by what the process has `forgone` so far by not compiling."""
    if job.on_devices and not (job.sparse and job.work.grams):
        return Choice.XLA_ON_DEVICES
    each_sweep = saving(job, policy)
    is_repaid = each_sweep > 0 and forgone + SWEEPS_IN_A_FIT * each_sweep >= policy.cost
    return Choice.XLA_ON_CPU if is_repaid else Choice.NUMPY
