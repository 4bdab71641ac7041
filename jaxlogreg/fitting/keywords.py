"""Each interface's `**options`, for editors and type checkers. A test keeps them in step with `options.py`."""

from typing import Literal, TypedDict

from ..data.columns import Level
from ..data.frames import ByRow, Groups
from ..data.orders import Order
from ..model.model import Model
from ..runtime.devices import DeviceChoice
from .options import Bounds, ClassWeight, PerColumn


class _OfAll(TypedDict, total=False):
    link: str
    intercept: bool
    weights: ByRow
    class_weight: ClassWeight
    offset: ByRow
    standardize: bool
    penalty_factors: PerColumn
    bounds: Bounds
    missing: str
    min_count: float | None
    unseen: str
    device: DeviceChoice


class ManyKeywords(_OfAll, total=False):
    firth: bool


class PathKeywords(_OfAll, total=False):
    reference: Level
    ordinal: Order
    proportions: bool
    survey_weights: ByRow
    trials: ByRow


class _OfOneModel(PathKeywords, total=False):
    firth: bool
    cluster: Groups
    level: float


class ResamplingKeywords(_OfOneModel, total=False):
    alpha: float
    l1_ratio: float


class FitKeywords(_OfOneModel, total=False):
    conditional: Groups
    absorb: Groups
    random: Groups
    quadrature: int | None
    folds: int | None
    seed: int
    cov: str | None
    strata: ByRow
    intervals: str | None
    term_tests: bool
    init: Model | None
    distributed: bool


class FormulaKeywords(FitKeywords, total=False):
    alpha: float | Literal["cv"]
    l1_ratio: float
