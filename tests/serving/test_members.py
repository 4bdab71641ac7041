"""The models of a path and of `fit_many`."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import jaxlogreg as jl
from tests.serving.clicks import clicks


@pytest.mark.parametrize(
    ("label", "options"),
    [("click", {"offset": "shift"}), ("slot", {"missing": "impute"}), ("slot", {"ordinal": True, "link": "probit"})],
)
def test_a_paths_members_are_the_single_fits(label, options, tmp_path):
    frame, options = clicks(300).assign(shift=lambda rows: rows.index / 300), options | {"unseen": "average"}
    new = frame[:30].replace("shop", "new")
    path = jl.fit_path(frame, label, [1, 8, 3], 0.5, **options)
    singles = [jl.fit(frame, label, alpha, 0.5, **options) for alpha in (1, 8, 3)]
    expected = np.stack([each.predict_proba(new) for each in singles])
    np.testing.assert_allclose(path.predict_proba(new), expected, atol=1e-6)
    assert path.predict(new).tolist() == [each.predict(new).tolist() for each in singles]
    assert [each.alpha for each in path] == [1, 8, 3]
    path[-1].save(tmp_path / "m.jlm")
    member = jl.load(tmp_path / "m.jlm")
    np.testing.assert_allclose(member.predict_proba(new), expected[-1], atol=1e-6)
    assert member.evaluate(frame).log_loss == pytest.approx(singles[-1].evaluate(frame).log_loss)
    assert "alpha=3" in str(member.summary()) and "nan" not in str(member.summary())


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.coo_matrix])
@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 3}])
def test_many_targets_with_class_weights(form, class_weight):
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(size=(200, 3)), 1 * (rng.random((200, 3)) < [0.1, 0.3, 0.6]), rng.integers(1, 3, 200)
    many = jl.fit_many(x, form(y), 2.0, weights=weights, class_weight=class_weight)
    for index, own in enumerate(y.T):
        peer = LogisticRegression(C=0.5, class_weight=class_weight, solver="newton-cholesky", tol=1e-12)
        expected = peer.fit(x, own, weights).predict_proba(x)
        np.testing.assert_allclose(many.predict_proba(x)[index], expected, atol=1e-7)
        np.testing.assert_allclose(many[index].predict_proba(x), expected, atol=1e-7)
        assert many[index].summary().events == weights @ own


def test_unpenalised_members_keep_what_is_aliased_or_separated(tmp_path):
    x = np.column_stack([np.arange(8.0), 2 * np.arange(8.0)])
    with pytest.warns(jl.SeparationWarning):
        many = jl.fit_many(x, np.array([[0, 1, 0, 1, 1, 0, 1, 1], [0, 0, 0, 0, 1, 1, 1, 1]]).T)
    assert [(each.aliased, each.separated) for each in many] == [(["x1"], []), (["x1"], ["x0"])]
    many[1].save(tmp_path / "m.jlm")
    assert "Separated" in str(jl.load(tmp_path / "m.jlm").summary())
    with pytest.raises(IndexError):
        many[2]
