"""What a model does with gaps, rare levels and levels that training never saw."""

from typing import NamedTuple

from ..runtime.checks import check_number

RARE_LEVEL, GAP_LEVEL = "(rare)", "(missing)"
UNSEEN_POLICIES = ("error", "average", "blank")


class Policies(NamedTuple):
    impute: bool = False
    min_count: float = 0.0
    unseen: str = "error"


class Imputed(NamedTuple):
    """How one variable's gaps are filled."""

    median: float | None  # None for a category, whose factors have a level for them
    rows: int  # that had a gap in training

    @property
    def has_indicator(self) -> bool:
        return self.median is not None and self.rows > 0


def indicator_name(variable: str) -> str:
    return f"{variable}[missing]"


def checked_policies(missing: object, min_count: object, unseen: object) -> Policies:
    if not (isinstance(missing, str) and missing in ("drop", "impute")):
        raise ValueError(f'missing must be "drop" or "impute"; got {missing!r:.80}.')
    fewest = 0.0 if min_count is None else check_number(min_count, "min_count")
    return Policies(missing == "impute", fewest, checked_unseen(unseen))


def checked_unseen(unseen: object) -> str:
    if not (isinstance(unseen, str) and unseen in UNSEEN_POLICIES):
        raise ValueError(f'unseen must be "error", "average" or "blank"; got {unseen!r:.80}.')
    return unseen
