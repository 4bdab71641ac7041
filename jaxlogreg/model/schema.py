"""Format 2: every key of a saved model's record, and its type. docs/saved-models.md gives their meanings.

This file is the format. The classes in memory may change freely, but a change here needs a new version.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Array:
    kinds: str  # NumPy's letters for the dtypes allowed
    dimensions: tuple[int, ...]


@dataclass(frozen=True)
class ByName:
    """A mapping from any text."""

    values: object


# A dict stands for an object with exactly those keys, a list for any number of its item, and a tuple for a choice.
NUMBER = (int, float)
LEVEL = (str, bool, int, float)
VECTOR, MATRIX = Array("f", (1,)), Array("f", (2,))
PLACES = Array("i", (1,))

TRANSFORMS: dict[str, dict[str, object]] = {
    "scaling": {"center": Array("f", (0, 1)), "scale": Array("f", (0, 1))},
    "powers": {"degree": int},
    "orthogonal_polynomials": {"means": VECTOR, "norms": VECTOR},
    "b_spline": {"knots": VECTOR, "extrapolation": str, "degree": int, "include_intercept": bool},
    "cubic_spline": {"knots": VECTOR, "extrapolation": str, "cyclic": bool, "constraints": (None, MATRIX)},
}
VARIABLE = {"kind": str, "levels": (None, [LEVEL]), "checksums": (None, [NUMBER]), "span": (None, [NUMBER])}
FACTOR = {
    "code": str,
    "columns": [str],
    "learned": [tuple({"transform": name} | keys for name, keys in TRANSFORMS.items())],
    "levels": (None, [LEVEL]),
    "counts": (None, [NUMBER]),
    "pooled": [LEVEL],
    "imputed": bool,
    "has_gap_level": bool,
}
UNSEEN = ("error", "average", "blank")
CODING = {"factor": str, "kept": (None, PLACES), "contrasts": (None, MATRIX), "complement": bool}
TERM = {"name": str, "factors": [str], "products": [{"codings": [CODING], "scale": NUMBER}]}
NUMBERS = {
    "kind": "numbers",
    "intercept": bool,
    "count": int,
    "labels": (None, [str]),
    "first_index": (None, int),
    "unseen": UNSEEN,
}
TERMS = {
    "kind": "terms",
    "intercept": bool,
    "names": [str],
    "variables": ByName(VARIABLE),
    "factors": ByName(FACTOR),
    "terms": [TERM],
    "imputed": ByName({"median": (None, *NUMBER), "rows": int}),
    "unseen": UNSEEN,
}
READING = {
    "separator": (None, str),
    "decimal": (None, ".", ","),
    "encoding": (None, str),
    "missing": [str],
    "ignore_case": bool,
    "units": ByName(str),
    "unnamed_columns": (None, int),
}
STATISTICS = {
    "rows": int,
    "observations": NUMBER,
    "class_totals": [NUMBER],
    "grouped": bool,
    "dropped": int,
    "missing": ByName(int),
    "log_likelihood": NUMBER,
    "deviance": NUMBER,
    "null_deviance": NUMBER,
    "parameters": int,
    "sweeps": int,
    "alpha": NUMBER,
    "l1_ratio": NUMBER,
    "bounded": bool,
    "firth": bool,
    "survey": bool,
    "level": NUMBER,
    "center": VECTOR,
    "free": Array("b", (1,)),
    "signs": (None, Array("if", (2,))),
    "covariance_kind": (None, "model", "survey", "quasi", "HC0", "HC1", "HC2", "HC3"),
    "cluster_counts": [int],
    "centred_covariance": (None, MATRIX),
    "intervals": (None, Array("f", (3,))),
    "p_values": (None, MATRIX),
    "term_tests": ByName([NUMBER]),
    "undetermined": (None, Array("b", (2,))),
    "covariance_root": (None, MATRIX),
    "aliased_combinations": (None, MATRIX),
    "aliased_tolerance": (None, VECTOR),
    "weightless": int,
    "values_seen": (None, Array("i", (1,))),
    "proportions": bool,
    "dispersion": (None, *NUMBER),
    "strata": int,
    "test_degrees": (None, *NUMBER),
    "class_counts": (None, [NUMBER]),
    "inflation": (None, VECTOR),
    "standardized": bool,
    "searched_alphas": (None, VECTOR),
    "fold_losses": (None, MATRIX),
}
GROUP_FACTOR = {
    "name": str,
    "used": int,
    "dropped": int,
    "columns": [str],
    "levels": (None, [[LEVEL]]),  # a list for each column
    "effects": (None, VECTOR),
    "islands": (None, VECTOR),
    "sd": (None, *NUMBER),
    "sd_interval": (None, [NUMBER]),
    "nested_in": [str],
}
GROUPING = {
    "kind": ("conditional", "absorb", "random"),
    "factors": [GROUP_FACTOR],
    "dropped_rows": int,
    "decided_rows": int,
    "parameters": int,
    "points": int,
    "variance_slopes": (None, VECTOR),
    "variance_error": NUMBER,
}
LIKELIHOOD = {"link": str}
ORDINAL_STATISTICS = {"threshold_signs": (None, VECTOR), "proportional_odds": ByName([NUMBER])}
MODEL = {
    "coef": Array("f", (1, 2)),
    "intercept": VECTOR,
    "classes": [LEVEL],
    "likelihood": (LIKELIHOOD, LIKELIHOOD | {"thresholds": VECTOR} | ORDINAL_STATISTICS),
    "converged": bool,
    "outcome": (None, str),
    "per_row": ByName((str, bool)),
    "encoding": (NUMBERS, TERMS),
    "statistics": STATISTICS,
    "reading": READING,
    "grouping": (None, GROUPING),
}


def fault(value: Any, expected: object, where: str = "model") -> str | None:
    """The place at which `value` first departs from the schema `expected`, if it does."""
    match expected:
        case tuple():
            faults = [fault(value, choice, where) for choice in expected]
            return max(filter(None, faults), key=len) if all(faults) else None  # the choice that matched furthest
        case dict() if isinstance(value, dict) and value.keys() == expected.keys():
            parts = ((value[key], expected[key], f"{where}.{key}") for key in expected)
        case ByName(each) if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            parts = ((item, each, f"{where}[{key!r:.40}]") for key, item in value.items())
        case [each] if isinstance(value, list):
            plain = each if isinstance(each, tuple) and all(isinstance(one, type) for one in each) else ()
            parts = ((item, each, f"{where}[{at}]") for at, item in enumerate(value) if not isinstance(item, plain))
        case Array(kinds, dimensions):
            return (
                None
                if isinstance(value, np.ndarray) and value.dtype.kind in kinds and value.ndim in dimensions
                else where
            )
        case type():
            return None if isinstance(value, expected) else where
        case _:
            return None if isinstance(value, str | None) and value == expected else where
    return next(filter(None, (fault(*part) for part in parts)), None)
