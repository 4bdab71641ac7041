"""scikit-learn's two logistic estimators, as subclasses of its own that always return the optimum."""

from .search import LogisticRegressionCV
from .single import LogisticRegression

__all__ = ["LogisticRegression", "LogisticRegressionCV"]
