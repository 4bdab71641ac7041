"""scikit-learn's callbacks. To them a fit has one iteration, which goes all the way to the optimum."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.callback._callback_support import callback_management_context
from sklearn.utils.metadata_routing import _routing_enabled, process_routing

from .base import Classifier
from .training import Training


@contextmanager
def reported(estimator: Classifier, training: Training, params: dict[str, Any]) -> Iterator[None]:
    """Calls the estimator's callbacks around a block that fits it."""
    at_begin, at_end = _metadata(estimator, training.sample_weight, params)
    rows = {"estimator": estimator, "X": training.source.x, "y": training.source.y}

    def begin(context: Any, **options: Any) -> None:
        context.call_on_fit_task_begin(**rows, metadata=at_begin, **options)

    def end(context: Any) -> bool:
        return context.call_on_fit_task_end(**rows, metadata=at_end, reconstruction_attributes={})

    with callback_management_context(estimator):
        whole = estimator._init_callback_context(max_subtasks=2)
        begin(whole)
        iteration = whole.subcontext(task_name="iteration")
        begin(iteration, reconstruction_attributes=_before_fitting(training))
        yield
        estimator.n_iter_ = np.ones(1, np.int32)
        if not end(iteration):  # unless asked to stop, scikit-learn opens one more and leaves it empty
            empty = whole.subcontext(task_name="iteration")
            begin(empty, reconstruction_attributes={})
            empty.call_on_fit_task_end(estimator=estimator)
        end(whole)


def _before_fitting(training: Training) -> dict[str, np.ndarray]:
    logits = 1 if len(training.classes) == 2 else len(training.classes)
    coef = np.zeros((logits, training.source.x.shape[1]), training.dtype)
    return {"coef_": coef, "intercept_": np.zeros(logits, training.dtype), "classes_": training.classes}


def _metadata(estimator: Classifier, sample_weight: np.ndarray | None, params: dict[str, Any]) -> tuple[Any, Any]:
    """For the hooks at a task's beginning, and at its end."""
    if _routing_enabled():
        by_hook = process_routing(estimator, "fit", sample_weight=sample_weight, **params).callback
    else:
        by_hook = estimator._get_manual_callback_params(sample_weight)
    return by_hook["on_fit_task_begin"], by_hook["on_fit_task_end"]
