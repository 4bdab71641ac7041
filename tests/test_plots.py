import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score

import jaxlogreg as jl
from tests.oracle import TX, TY, generated


def axis():
    return Figure().subplots()


def test_odds_ratios_show_the_table_and_names_as_written():
    model = jl.fit(pd.DataFrame({r"$\bad{$": TX[:, 0]}), TY)
    ax = jl.plots.odds_ratios(model, axis())
    ax.figure.draw_without_rendering()  # would raise if the name were read as mathematics
    assert_allclose(ax.lines[0].get_xdata(), np.exp(model.summary().table.iloc[1][["ci_low", "ci_high"]]))
    assert_allclose(ax.lines[1].get_xdata(), 9)


def test_roc_and_calibration_follow_the_modelled_class():
    x, y = generated()
    model = jl.fit(x, y, reference=1)
    p = model.predict_proba(x)
    curve = jl.plots.roc(y, p, model.classes, ax=axis()).lines[0]
    assert_allclose(np.trapezoid(curve.get_ydata(), curve.get_xdata()), roc_auc_score(y == 0, p[:, 1]))
    points = jl.plots.calibration(y, p, model.classes, ax=axis()).lines[-1]
    observed, predicted = calibration_curve(y == 0, p[:, 1], n_bins=10, strategy="quantile")
    assert_allclose(points.get_xydata().T, [predicted, observed])


def test_a_boundary_is_where_the_logit_is_zero():
    x, y = generated(columns=2)
    line = jl.plots.boundaries(jl.Params(np.array([1.0, 2]), -4.0), x, y, ax=axis()).lines[-1]
    assert (np.dot(line.get_xy1(), [1, 2]), line.get_slope()) == (4, -0.5)


def test_path_and_validation_curves_plot_their_data():
    x, y = generated()
    path, chosen = jl.fit_path(x, y, 5), jl.LogisticRegressionCV(alphas=4).fit(x, y)
    assert_allclose(
        jl.plots.penalty_path(path, ax=axis()).lines[0].get_ydata(), path.coef[::-1, abs(path.coef[-1]).argmax()]
    )
    line = jl.plots.validation_curve(chosen.alphas_, chosen.scores_, chosen.alpha_, axis()).lines[0]
    assert_allclose(np.array(line.get_ydata(), float), chosen.scores_.mean(0)[::-1, 0])
