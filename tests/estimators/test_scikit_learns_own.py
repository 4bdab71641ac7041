"""The installed scikit-learn's test_logistic.py, with our estimators in place of its own."""

import os
import runpy
from fnmatch import fnmatchcase
from pathlib import Path
from unittest import mock

import pytest
from sklearn import linear_model

import jaxlogreg as jl

# By reason. Every test that a pattern matches must fail.
EXPECTED_FAILURES = {
    "expects a fit that stops short; ours reaches the optimum": [
        "test_max_iter[*",
        "test_zero_max_iter[*",
        "test_warm_start[*-False-*",  # without a warm start, max_iter=1 should give another answer
        "test_liblinear_dual_random_state",  # and so should another seed
        "test_newton_cholesky_fallback_to_lbfgs",
        "test_logistic_regression_callback_max_iter_convergence_warning",
    ],
    "expects a solver to refuse the job or the callbacks; ours takes them and reaches the optimum": [
        "test_check_solver_option[*",
        "test_large_sparse_matrix[*-liblinear]",
        "test_large_sparse_matrix[*-newton-cd]",
        "test_large_sparse_matrix[*-sag*]",
        "test_liblinear_with_large_values",
        "test_logistic_regression_callback_support_warning",
    ],
    "expects a warning that a spelling is being retired; we keep it, and reach the optimum that it asks for": [
        "test_use_legacy_attributes_deprecated[*",
        "test_C_deprecated",
        "test_Cs_deprecated",
        "test_liblinear_deprecated[*",
        "test_dual_deprecated[*",
        "test_intercept_scaling_deprecated[*",
    ],
    "hands get_params() to a private function of scikit-learn's solvers, which lacks our own arguments": [
        "test_logistic_cv_multinomial_score[*",
    ],
}

with mock.patch.multiple(
    linear_model, LogisticRegression=jl.LogisticRegression, LogisticRegressionCV=jl.LogisticRegressionCV
):
    THEIRS = runpy.run_path(str(Path(linear_model.__file__).parent / "tests" / "test_logistic.py"))

# Without this variable, scikit-learn would skip its 1,500 cases of the array API one by one.
LEFT_OUT = "" if os.environ.get("SCIPY_ARRAY_API") else "*array_api*"
globals().update(
    {name: test for name, test in THEIRS.items() if name.startswith("test_") and not fnmatchcase(name, LEFT_OUT)}
)

pytestmark = [
    THEIRS["pytestmark"],
    # scikit-learn runs these tests with warnings allowed, and two of ours are earned.
    pytest.mark.filterwarnings("ignore::jaxlogreg.SeparationWarning", "ignore:penalty='elasticnet' is a plain ridge"),
]


@pytest.fixture(autouse=True)
def expected_failure(request):
    for reason, patterns in EXPECTED_FAILURES.items():
        if any(fnmatchcase(request.node.name, pattern.replace("[", "[[]")) for pattern in patterns):
            request.applymarker(pytest.mark.xfail(reason=reason, strict=True))


def test_our_estimators_are_the_ones_tested():
    namespace = THEIRS["test_predict_2_classes"].__globals__
    assert namespace["LogisticRegression"] is jl.LogisticRegression is not linear_model.LogisticRegression
    assert namespace["LogisticRegressionCV"] is jl.LogisticRegressionCV


@pytest.fixture
def global_random_seed():
    return 42  # scikit-learn's default
