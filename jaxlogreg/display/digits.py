"""How numbers are written. NaN is always blank."""

import math
from collections.abc import Iterable

FEWEST_DECIMALS, MOST_DECIMALS = 4, 6
DIGITS = 3  # significant, for the smallest estimate or error in a table
SMALLEST_FIXED, LARGEST_FIXED = 1e-4, 1e5  # beyond these, a number has an exponent
SMALLEST_P = 1e-4
NEAR_ONE = 1e-3


def decimals_for(values: Iterable[float]) -> int:
    """Enough to show the smallest of some numbers, which then all get as many."""
    smallest = min((abs(value) for value in values if abs(value) >= SMALLEST_FIXED), default=1)
    needed = DIGITS - 1 - math.floor(math.log10(min(smallest, 1)))
    return min(max(needed, FEWEST_DECIMALS), MOST_DECIMALS)


def decimals_for_ratios(ratios: Iterable[float]) -> int:
    """A ratio near 1 gets all there are, so that a small effect does not read as none."""
    ratios = list(ratios)
    return MOST_DECIMALS if any(0 < abs(ratio - 1) < NEAR_ONE for ratio in ratios) else decimals_for(ratios)


def number(value: float, decimals: int) -> str:
    if not math.isfinite(value):
        return "" if math.isnan(value) else f"{value:+}"
    return f"{value:.{decimals}f}" if not value or SMALLEST_FIXED <= abs(value) < LARGEST_FIXED else f"{value:.2e}"


def statistic(value: float) -> str:
    if math.isnan(value):
        return ""
    return f"{value:.2f}" if abs(value) < LARGEST_FIXED else f"{value:.1e}"


def p_value(value: float) -> str:
    if math.isnan(value):
        return ""
    return f"<{SMALLEST_P:.4f}" if value < SMALLEST_P else f"{value:.4f}"


def count(value: float) -> str:
    """Weights can make one a fraction."""
    return f"{round(value, 2):,.12g}"


def interval_ends(level: float) -> list[str]:
    """Their headings, such as 2.5% and 97.5%."""
    return [f"{50 + side * 50 * level:.4g}%" for side in (-1, 1)]
