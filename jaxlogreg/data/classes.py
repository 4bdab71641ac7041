"""Which classes a fit has, in what order, and how they are weighted."""

from collections.abc import Mapping

import numpy as np

from ..likelihoods import likelihood_of, ordinal_likelihood
from ..runtime.checks import check_number
from ..runtime.errors import listed, warn
from ..runtime.limits import MOST_COEFFICIENTS, check_class_count, check_limit
from .columns import Level
from .complete import Setup
from .encoding import Encoding
from .inputs import Chunk, Classes
from .orders import check_order_of_classes
from .tally import Tally


def choose_classes(tally: Tally, encoding: Encoding, setup: Setup, chunk: Chunk) -> Classes:
    totals = {label: weight for label, weight in tally.classes.items() if weight > 0}
    factors = class_factors(setup.class_weight, tally.classes)
    classes = [label for label in totals if factors.get(label, 1) > 0]
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {listed(classes or totals)}, in the rows that count; a fit needs two.")
    if len(classes) < len(totals):
        raise ValueError("class_weight gives a class the weight 0. Drop that class's rows instead.")
    is_one_share = chunk.labels is None and chunk.soft_classes is None
    if is_one_share and (setup.class_weight is not None or setup.reference is not None):
        raise ValueError(
            "class_weight and reference do not apply to counts or proportions. Give successes and failures a row each."
        )
    if setup.reference is not None:
        if setup.reference not in classes:
            raise ValueError(f"reference={setup.reference!r} is not a class; y has {listed(classes)}.")
        classes.sort(key=lambda label: label != setup.reference)
    check_class_count(len(classes))
    if setup.ordinal and chunk.labels is not None:
        check_order_of_classes(tally, chunk.labels)
        likelihood = ordinal_likelihood([totals[label] * factors.get(label, 1) for label in classes], setup.link)
    else:
        likelihood = likelihood_of(len(classes), setup.link, setup.proportions)
    logits = likelihood.logits
    if chunk.labels is not None and logits > max(20, tally.rows / 2):
        warn(
            f"y has {len(classes):,} classes in {tally.rows:,} rows, so it looks like a measurement. "
            "Check that it is the label, or cut it into a few classes.",
            UserWarning,
        )
    check_limit(logits * encoding.width, MOST_COEFFICIENTS, "coefficients", "Use fewer columns or classes.")
    if chunk.table.offset is not None and len(chunk.table.offset) != logits:
        needed = "one value for each row" if logits == 1 else f"shape (rows, {logits}), a column for each class"
        raise ValueError(f"With {len(classes)} classes, offset must have {needed}.")
    return Classes(classes, np.array([factors.get(label, 1.0) for label in classes]) if factors else None, likelihood)


def class_factors(choice: object, all_totals: dict[Level, float]) -> dict[Level, float]:
    if choice is None:
        return {}
    totals = {label: weight for label, weight in all_totals.items() if weight > 0}
    if isinstance(choice, str) and choice == "balanced":
        return {label: sum(totals.values()) / len(totals) / weight for label, weight in totals.items()}
    if not isinstance(choice, Mapping):
        raise ValueError(f'class_weight must be "balanced" or a dict from class to weight; got {choice!r}.')
    unknown = [label for label in choice if label not in all_totals]
    if unknown and not all(label in choice for label in totals):
        raise ValueError(f"class_weight names {listed(unknown)}, but the classes are {listed(totals)}.")
    return {label: check_number(weight, f"class_weight[{label!r}]") for label, weight in choice.items()}
