"""What a run leaves behind, and when it stops."""

from dataclasses import dataclass

import jax
import numpy as np

from ..core import Params

VALIDATION_LOSS = 2  # its place among the curves: loss, accuracy, validation loss, validation accuracy


@dataclass(frozen=True, repr=False)
class Run:
    """What `train` found.

    Attributes:
        params: the parameters after the last epoch; with `patience`, after `best_epoch`.
        loss: `loss[k]` is the log-loss after k epochs, from k = 0, without any penalty.
        accuracy: likewise, the share of rows classified correctly.
        trajectory: row i holds the parameters after `trajectory_epochs[i]` epochs.
        trajectory_epochs: every epoch; or, where all would take too much memory, evenly spaced ones and the last.
        device: the JAX device that did the work; the first, if several did.
        validation_loss: like `loss`, on the validation rows; None without them.
        validation_accuracy: likewise.
        best_epoch: the first with the lowest validation loss; None without validation rows.

    Example:
        >>> run = jl.train([[-1.0], [1.0]], [0, 1], epochs=2, learning_rate=1.0)
        >>> run
        <Run: 2 epochs, loss 0.6931 to 0.3477, accuracy 1>
        >>> run.loss.round(3)
        array([0.693, 0.474, 0.348])
        >>> run.trajectory.weights.shape
        (3, 1)
    """

    params: Params
    loss: np.ndarray
    accuracy: np.ndarray
    trajectory: Params
    trajectory_epochs: np.ndarray
    device: jax.Device
    validation_loss: np.ndarray | None = None
    validation_accuracy: np.ndarray | None = None
    best_epoch: int | None = None

    def __repr__(self) -> str:
        scores = f"loss {self.loss[0]:.4g} to {self.loss[-1]:.4g}, accuracy {self.accuracy[-1]:.4g}"
        if self.validation_loss is not None:
            scores += f", lowest validation loss {self.validation_loss[self.best_epoch]:.4g} at epoch {self.best_epoch}"
        return f"<Run: {len(self.loss) - 1:,} epochs, {scores}>"


def _at(path: Params, rows: int | slice) -> Params:
    """A copy, so that the rest of the path can be freed."""
    return Params(path.weights[rows].copy(), None if path.bias is None else np.asarray(path.bias)[rows].copy())


def joined(paths: list[Params], axis: int = 0) -> Params:
    return jax.tree.map(lambda *parts: np.concatenate(parts, axis), *paths)


class History:
    """Collects one run, a stretch of epochs at a time, and drops whatever comes after its end."""

    def __init__(self, epochs: int, patience: int | None, most_points: int) -> None:
        self._last_epoch, self._patience, self._most_points = epochs, patience, most_points
        self._seen = 0  # epochs, counting the start as one
        self._curves: list[list[np.ndarray]] = []
        self._kept: list[Params] = []  # at the multiples of the stride
        self._stride = 1
        self._lowest_loss, self._best_epoch = np.inf, 0
        if patience is None:
            self._thin(epochs)

    @property
    def is_finished(self) -> bool:
        return self._seen > self._last_epoch

    def add(self, path: Params, curves: list[np.ndarray]) -> None:
        if self.is_finished:
            return
        if len(curves) > VALIDATION_LOSS:
            self._follow_validation(path, curves[VALIDATION_LOSS][: self._last_epoch + 1 - self._seen])
        count = min(len(path.weights), self._last_epoch + 1 - self._seen)
        self._thin(self._seen + count - 1)
        self._curves.append([curve[:count] for curve in curves])
        keeps_all = self._stride == 1 and count == len(path.weights)
        self._kept.append(path if keeps_all else _at(path, np.s_[-self._seen % self._stride : count : self._stride]))
        self._last = _at(path, np.s_[count - 1 : count])
        self._seen += count

    def _follow_validation(self, path: Params, loss: np.ndarray) -> None:
        """Keep the best parameters so far, and bring the end forward once patience runs out."""
        epochs = self._seen + np.arange(len(loss))
        lowest = np.fmin.accumulate(np.append(self._lowest_loss, loss))  # fmin passes over NaN
        best = np.maximum.accumulate(np.where(loss < lowest[:-1], epochs, self._best_epoch))
        end = len(loss) - 1
        if self._patience is not None and len(waited := np.flatnonzero(epochs - best >= self._patience)):
            end = int(waited[0])
            self._last_epoch = int(epochs[end])
        self._lowest_loss, self._best_epoch = lowest[end + 1], int(best[end])
        if self._best_epoch >= self._seen:
            self._best = _at(path, self._best_epoch - self._seen)

    def _thin(self, epochs: int) -> None:
        """Halve the points kept until so many epochs fit."""
        while epochs // self._stride >= self._most_points:
            self._stride *= 2
            self._kept = [_at(joined(self._kept), np.s_[::2])] if self._kept else []

    def run(self, device: jax.Device) -> Run:
        loss, accuracy, *validation = (np.concatenate(parts) for parts in zip(*self._curves))
        trajectory = joined([*self._kept, self._last] if self._last_epoch % self._stride else self._kept)
        epochs = np.append(np.arange(0, self._last_epoch, self._stride), self._last_epoch)
        params = _at(self._last, 0) if self._patience is None else self._best
        if not validation:
            return Run(params, loss, accuracy, trajectory, epochs, device)
        return Run(params, loss, accuracy, trajectory, epochs, device, validation[0], validation[1], self._best_epoch)
