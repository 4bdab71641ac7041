import numpy as np
import pandas as pd
import pytest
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


def test_the_path_plots_its_data():
    x, y = generated()
    path = jl.fit_path(x, y, 5)
    assert_allclose(
        jl.plots.penalty_path(path, ax=axis()).lines[0].get_ydata(), path.coef[::-1, abs(path.coef[-1]).argmax()]
    )


def lines_by_name(ax):
    return {line.get_label().partition(":")[0].partition(" (")[0]: line for line in ax.lines}


def test_the_surface_shows_the_path_and_the_optimum():
    x, y = np.repeat([[0.0], [1.0]], 4, axis=0), [0, 0, 0, 1, 0, 1, 1, 1]
    run = jl.train(x, y, 20, 1.0)
    lines = lines_by_name(jl.plots.loss_surface(run, x, y, ax=axis()))
    assert_allclose(lines["descent on the log-loss"].get_xydata(), np.column_stack(run.trajectory))
    assert_allclose(lines["log-loss optimum"].get_xydata(), [[2 * np.log(3), -np.log(3)]])
    separated = lines_by_name(jl.plots.loss_surface(run.params, x, x[:, 0], ax=axis()))
    assert list(separated) == ["model"]
    with pytest.raises(ValueError, match="two classes with 1 weight;"):
        jl.plots.loss_surface(jl.Params(np.ones(3), 0.0), x, y, ax=axis())


def test_an_outlier_moves_the_line_and_not_the_curve():
    lines = lines_by_name(jl.plots.straight_line(np.arange(8.0), [0, 0, 0, 1, 0, 1, 1, 1], ax=axis()))

    def shift(name):
        return np.abs(lines[name].get_ydata() - lines[f"{name} with the outlier"].get_ydata()).max()

    assert shift("logistic curve") < 1e-6 < 1 < shift("line")


def test_boundaries_darken_with_the_epochs():
    x, y = generated(columns=2)
    ax = jl.plots.boundaries(jl.train(x, y, 10, 0.1), x, y, ax=axis())
    assert (np.diff([sum(line.get_color()[:3]) for line in ax.lines[:-1]]) < 0).all()
    assert (len(ax.lines), ax.lines[-1].get_color()) == (10, "black")


def test_loss_curves_take_a_curve_a_run_or_a_dict():
    run = jl.train(TX, TY, 10, 0.1, validation=(TX, 1 - TY))
    for one in (run.loss, list(run.loss), pd.Series(run.loss), {"a": run.loss}):
        (line,) = jl.plots.loss_curves(one, ax=axis()).lines
        assert_allclose(line.get_ydata(), run.loss)
    lines = lines_by_name(jl.plots.loss_curves({0.1: run}, ax=axis()))
    assert_allclose(lines["0.1, validation"].get_ydata(), run.validation_loss)
    with pytest.raises(ValueError, match="dict"):
        jl.plots.loss_curves([run, run], ax=axis())


def test_a_curve_that_blew_up_does_not_flatten_the_others():
    curves = {"slow": [0.7, 0.6, 0.5], "fast": [0.7, 0.01, 0.001]}
    assert jl.plots.loss_curves(curves).get_yscale() == "linear"
    assert jl.plots.loss_curves(curves | {"too fast": [0.7, 900.0, np.nan]}).get_yscale() == "log"


@pytest.mark.parametrize("draw", [jl.plots.loss_surface, jl.plots.boundaries])
def test_the_model_comes_before_the_rows(draw):
    with pytest.raises(ValueError, match="a run or a Params, before x and y"):
        draw(TX, TY, jl.Params([1.0]))


def test_a_level_with_no_interval_does_not_look_exact():
    frame = pd.DataFrame({"g": list("aaabbbc"), "y": [0, 1, 1, 0, 0, 1, 0]})
    with pytest.warns(jl.SeparationWarning):
        model = jl.fit_formula("y ~ g", frame)
    (note,) = jl.plots.effect(model, frame, "g").texts
    assert (note.get_text(), note.xy) == ("no interval", (2, 0))
