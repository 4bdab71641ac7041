"""Logistic regression on JAX.

Names load on first use, so importing the package is instant and starts no backend.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .runtime import forks  # its hooks must be in place before the first fork

if TYPE_CHECKING:
    from . import plots
    from .core import Params, accuracy, classify, forward, gradient, log_loss, sigmoid
    from .data.files.reading import read_table, read_xy
    from .display.comparison import compare
    from .display.evaluation import Evaluation
    from .display.nested_models import lr_test
    from .display.summary import Summary
    from .display.validation import Validation
    from .estimators import LogisticRegression, LogisticRegressionCV
    from .fitting.batches import Fits
    from .fitting.differentiable import solve
    from .fitting.fit import fit, fit_formula, fit_stream
    from .fitting.many import fit_many
    from .fitting.paths import Path, fit_path
    from .fitting.resampling import Bootstrap, bootstrap
    from .fitting.validation import validate
    from .model.model import Model, load
    from .runtime.errors import ConvergenceWarning, DivergenceWarning, SeparationWarning
    from .training import Run, train, train_many

# Editors offer only the names that are spelled out here.
__all__ = [
    "Bootstrap",
    "ConvergenceWarning",
    "DivergenceWarning",
    "Evaluation",
    "Fits",
    "LogisticRegression",
    "LogisticRegressionCV",
    "Model",
    "Params",
    "Path",
    "Run",
    "SeparationWarning",
    "Summary",
    "Validation",
    "accuracy",
    "bootstrap",
    "classify",
    "compare",
    "fit",
    "fit_formula",
    "fit_many",
    "fit_path",
    "fit_stream",
    "forward",
    "gradient",
    "load",
    "log_loss",
    "lr_test",
    "plots",
    "read_table",
    "read_xy",
    "sigmoid",
    "solve",
    "train",
    "train_many",
    "validate",
]

_MODULES = {
    "core": ["Params", "accuracy", "classify", "forward", "gradient", "log_loss", "sigmoid"],
    "runtime.errors": ["ConvergenceWarning", "DivergenceWarning", "SeparationWarning"],
    "estimators": ["LogisticRegression", "LogisticRegressionCV"],
    "fitting.differentiable": ["solve"],
    "fitting.fit": ["fit", "fit_formula", "fit_stream"],
    "fitting.batches": ["Fits"],
    "fitting.many": ["fit_many"],
    "fitting.resampling": ["Bootstrap", "bootstrap"],
    "model.model": ["Model", "load"],
    "fitting.paths": ["Path", "fit_path"],
    "display.comparison": ["compare"],
    "display.evaluation": ["Evaluation"],
    "display.validation": ["Validation"],
    "fitting.validation": ["validate"],
    "display.summary": ["Summary"],
    "display.nested_models": ["lr_test"],
    "data.files.reading": ["read_table", "read_xy"],
    "training": ["Run", "train", "train_many"],
}
_HOME = {name: module for module, names in _MODULES.items() for name in names}


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module(".plots", __name__)
    if name not in _HOME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f".{_HOME[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
