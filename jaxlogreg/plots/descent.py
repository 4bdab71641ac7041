"""Figures that explain the model and gradient descent."""

import warnings
from collections.abc import Mapping, Sequence

import jax
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, LogNorm, Normalize
from numpy.typing import ArrayLike

from ..core import Params, classify, forward, log_loss, sigmoid
from ..descent.history import Run
from ..runtime.errors import SeparationWarning
from ..runtime.labels import as_labels, check_labels
from ..runtime.settings import jax_settings
from .axes import BLUE, GREEN, ORANGE, labelled, literal

MOST_BOUNDARIES = 500  # more only darken the figure, and each takes time to draw
LINE_STYLES = ("-", "--", "-.", ":")
BLOWN_UP = 5  # times the highest starting loss; on an even scale, such a curve would flatten the others
EARLY_TO_LATE = LinearSegmentedColormap.from_list("epochs", ["#D9F0A3", GREEN, "#00352A"])
SURFACE_POINTS = 241  # along each side
SURFACE_LEVELS = 24
SURFACE_DEPTH = 1e-3  # the first contour's height above the bottom, as a share of the last's


def sigmoid_curve(ax: Axes | None = None) -> Axes:
    """The sigmoid from -10 to 10.

    Args:
        ax: the axis to draw on; by default a new one.

    Example:
        >>> jl.plots.sigmoid_curve().get_title()
        'The sigmoid'
    """
    ax = labelled(ax, "z", "sigmoid(z)", "The sigmoid")
    z = np.linspace(-10, 10, 401)
    with jax_settings():
        ax.plot(z, np.asarray(sigmoid(z)), color=BLUE)
    ax.grid(alpha=0.3)
    return ax


def outcomes(x: ArrayLike, y: ArrayLike, names: Sequence[str] = ("x", "y"), ax: Axes | None = None) -> Axes:
    """0/1 labels against one column.

    Args:
        x: the column's values.
        y: the labels, each 0 or 1.
        names: the titles of the two axes.
        ax: the axis to draw on; by default a new one.

    Example:
        >>> x, y = [1.0, 2.0, 3.0, 4.0], [0, 1, 0, 1]
        >>> jl.plots.outcomes(x, y, ("dose", "cured")).get_title()
        'cured against dose'
    """
    ax = labelled(ax, names[0], names[1], f"{names[1]} against {names[0]}")
    ax.scatter(np.ravel(x), y, color=BLUE, alpha=0.6, zorder=3)
    ax.set_yticks([0, 0.5, 1])
    return ax


def predictions(
    params: Params,
    x: ArrayLike,
    y: ArrayLike,
    names: Sequence[str] = ("x", "y"),
    step: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """A one-column model's predictions over its points.

    Args:
        params: the model.
        x: the column's values.
        y: the labels, each 0 or 1.
        names: the titles of the two axes.
        step: draw the step of `classify`, not the curve of `forward`.
        ax: the axis to draw on; by default a new one.

    Example:
        >>> x, y = [1.0, 2.0, 3.0, 4.0], [0, 1, 0, 1]
        >>> ax = jl.plots.predictions(jl.Params(np.array([0.9]), -2.3), x, y)
    """
    ax = outcomes(x, y, names, ax)
    values = np.asarray(x)
    grid = np.linspace(values.min(), values.max(), 1000)[:, None]
    predict = classify if step else forward
    with jax_settings():
        ax.plot(grid, np.asarray(predict(params, grid)), color=ORANGE)
    ax.set_title("classify: the predicted label" if step else "forward: the predicted probability")
    return ax


def straight_line(x: ArrayLike, y: ArrayLike, names: Sequence[str] = ("x", "y"), ax: Axes | None = None) -> Axes:
    """Least-squares lines and logistic curves, with and without one far point that both already get right.

    Args:
        x: the column's values.
        y: the labels, each 0 or 1.
        names: the titles of the two axes.
        ax: the axis to draw on; by default a new one.

    Example:
        >>> x, y = [1.0, 2.0, 3.0, 4.0], [0, 1, 0, 1]
        >>> ax = jl.plots.straight_line(x, y)
    """
    ax = outcomes(x, y, names, ax)
    x, y = np.ravel(x), np.ravel(y)
    far = x.max() + 2 * np.ptp(x)
    label = float(np.polyfit(x, y, 1)[0] > 0)
    ax.scatter(far, label, color=ORANGE, marker="*", s=160, zorder=3)
    ends = np.array([x.min(), far])
    grid = np.linspace(x.min(), far, 400)
    cases = (
        ("", x, y, BLUE, {"color": GREEN, "linewidth": 4, "alpha": 0.6}),
        (" with the outlier", np.append(x, far), np.append(y, label), ORANGE, {"color": "black", "linestyle": "--"}),
    )
    for suffix, inputs, labels, color, _ in cases:
        slope, intercept = np.polyfit(inputs, labels, 1)
        crossing = (0.5 - intercept) / slope if slope else np.nan
        ax.plot(ends, slope * ends + intercept, color=color, label=f"line{suffix}: 0.5 at {crossing:.3g}")
        ax.plot([crossing, crossing], [-0.2, 0.5], color=color, linestyle=":")
    for suffix, inputs, labels, _, style in cases:
        (weight, bias), _ = _exact_fit(inputs, labels)
        with jax_settings():
            curve = np.asarray(sigmoid(weight * grid + bias))
        crossing = -bias / weight if weight else np.nan
        ax.plot(grid, curve, label=f"logistic curve{suffix}: 0.5 at {crossing:.3g}", **style)
    ax.axhline(0.5, color="grey", linewidth=0.5)
    ax.set(ylim=(-0.2, 1.5), title="One outlier moves the straight line, but not the logistic curve")
    ax.legend(loc="lower right" if label else "upper right", fontsize="small")
    return ax


def _exact_fit(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, bool]:
    """A one-column model's weight and bias, and whether they are its optimum: separated labels have none."""
    from ..fitting.fit import fit

    with warnings.catch_warnings(action="ignore", category=SeparationWarning):
        model = fit(np.reshape(x, (-1, 1)), y)
    return np.append(model.coef, model.intercept), not model.separated


def _points(params: Params | Run, columns: int) -> np.ndarray:
    """A row of weights and bias for each point of a run or a trajectory, or the one row of a model."""
    if not isinstance(params, Params | Run):
        raise ValueError(f"The first argument must be a run or a Params, before x and y; got {type(params).__name__}.")
    weights, bias = params.trajectory if isinstance(params, Run) else params
    weights = np.atleast_2d(weights)
    if weights.shape[1:] != (columns,) or np.asarray(bias).shape not in ((), weights.shape[:1]):
        raise ValueError(
            f"This figure needs a model of two classes with {columns} weight{'s' * (columns > 1)}; "
            f"got weights of shape {weights.shape}."
        )
    return np.column_stack([weights, np.broadcast_to(0.0 if bias is None else bias, len(weights))])


def loss_surface(
    params: Params | Run, x: ArrayLike, y: ArrayLike, squared: bool = False, ax: Axes | None = None
) -> Axes:
    """The loss of a one-column model over its weight and bias, with the log-loss's optimum marked.

    Args:
        params: a run or its trajectory, whose path is drawn; or one model, which is marked.
        x: the column's values.
        y: the labels, each 0 or 1.
        squared: draw the squared error, not the log-loss.
        ax: the axis to draw on; by default a new one.

    Example:
        >>> x, y = [[1.0], [2.0], [3.0], [4.0]], [0, 1, 0, 1]
        >>> ax = jl.plots.loss_surface(jl.train(x, y, 500, 0.5), x, y)
    """
    path, inputs, labels = _points(params, 1), np.reshape(x, (-1, 1)), as_labels(y)
    path = path[np.isfinite(path).all(1)]
    check_labels(labels, 2)
    optimum, exists = _exact_fit(inputs, labels)
    middle = optimum if exists else path[-1]
    reach = np.max([2 * np.abs(middle), 1.1 * np.abs(path - middle).max(0), [1 / np.abs(inputs).max(), 1]], axis=0)
    weights, biases = np.linspace(middle - reach, middle + reach, SURFACE_POINTS).T
    surface = _surface(weights, biases, inputs, labels, squared)

    ax = labelled(ax, "weight", "bias", "Squared error: flat plateaus" if squared else "Log-loss: one bowl")
    # Contours crowd toward the bottom, which evenly spaced ones would paint in one colour.
    heights = np.geomspace(SURFACE_DEPTH, 1, SURFACE_LEVELS) * np.ptp(surface)
    levels = surface.min() + np.append(0, heights)
    colors = ScalarMappable(LogNorm(heights[0], heights[-1])).to_rgba(heights)
    filled = ax.contourf(weights, biases, surface, levels=levels, colors=colors)
    ax.figure.colorbar(filled, ax=ax, format="%.3g", label="squared error" if squared else "log-loss")
    if len(path) > 1:
        ax.plot(*path.T, color=ORANGE, linewidth=2, label="descent on the log-loss")
        ax.plot(*path[0], "s", color=ORANGE, markeredgecolor="white", label="start")
    ax.plot(*path[-1], "o", color=ORANGE, markeredgecolor="white", label="end" if len(path) > 1 else "model", zorder=3)
    if exists:
        name = f"log-loss optimum ({optimum[0]:.3g}, {optimum[1]:.3g})"
        ax.plot(*optimum, "*", color="white", markeredgecolor="black", markersize=16, label=name)
    row, column = np.unravel_index(surface.argmin(), surface.shape)
    if squared and 0 < min(row, column) <= max(row, column) < SURFACE_POINTS - 1:  # at an edge it is still falling
        ax.plot(weights[column], biases[row], "D", color="white", markeredgecolor="black", label="least squared error")
    ax.legend(loc="upper right", fontsize="small")
    return ax


def _surface(weights: np.ndarray, biases: np.ndarray, x: np.ndarray, y: np.ndarray, squared: bool) -> np.ndarray:
    def loss(weight: jax.Array | np.ndarray, bias: jax.Array) -> jax.Array:
        at = Params(weight[None], bias)
        return ((forward(at, x) - y) ** 2).mean() if squared else log_loss(at, x, y)

    with jax_settings():
        return np.asarray(jax.lax.map(lambda bias: jax.vmap(loss, (0, None))(weights, bias), biases))


def loss_curves(
    curves: ArrayLike | Run | Mapping[object, ArrayLike | Run],
    log_epochs: bool = False,
    ax: Axes | None = None,
    *,
    title: str = "Loss by epoch",
) -> Axes:
    """The loss by epoch; on a log scale if some curve blew up, so that the others still show.

    Args:
        curves: a `run.loss`; or a run, which adds any validation loss; or a dict of either, by each line's name.
        log_epochs: put the epochs on a log scale.
        ax: the axis to draw on; by default a new one.
        title: of the figure, such as the model's name.

    Example:
        >>> run = jl.train([[-1.0], [1.0]], [0, 1], epochs=2, learning_rate=1.0)
        >>> ax = jl.plots.loss_curves(run.loss)
        >>> ax = jl.plots.loss_curves({"rate 1": run.loss}, title="Two points")
    """
    lines = _named_curves(curves)
    ax = labelled(ax, "epoch", "log-loss", title)
    for index, (name, loss) in enumerate(lines):
        ax.plot(loss, label=literal(name), linestyle=LINE_STYLES[index % len(LINE_STYLES)])
    losses = [loss[np.isfinite(loss)] for _, loss in lines if np.isfinite(loss).any()]
    if losses and max(map(np.max, losses)) > BLOWN_UP * max(loss[0] for loss in losses) > 0:
        ax.set_yscale("log")
    if log_epochs:
        ax.set_xscale("symlog", linthresh=1)
        ax.set_xlim(left=0)
    elif ax.get_xscale() == "linear":
        ax.locator_params("x", integer=True)
    if any(name for name, _ in lines):
        ax.legend()
    return ax


def _named_curves(curves: object, name: str = "") -> list[tuple[str, np.ndarray]]:
    if hasattr(curves, "items") and np.ndim(curves) != 1:  # type: ignore[arg-type]  # a dict or frame, not a Series
        return [line for key, each in curves.items() for line in _named_curves(each, str(key))]
    if isinstance(curves, Run):
        if curves.validation_loss is None:
            return [(name, curves.loss)]
        prefix = name and f"{name}, "
        return [(f"{prefix}training", curves.loss), (f"{prefix}validation", curves.validation_loss)]
    if curves is None:
        raise ValueError("There is no such curve. A run has a validation loss only if it was given validation=(x, y).")
    loss = np.asarray(curves)
    if loss.ndim != 1 or loss.dtype.kind not in "iuf":
        raise ValueError("Pass one run or run.loss; or name several in a dict, as in dict(zip(rates, runs)).")
    return [(name, loss)]


def classes(x: ArrayLike, y: ArrayLike, names: Sequence[str] = ("x0", "x1"), ax: Axes | None = None) -> Axes:
    """Two columns as a scatter, coloured by their 0/1 label.

    Args:
        x: (n, 2) inputs.
        y: the labels, each 0 or 1.
        names: the titles of the two axes.
        ax: the axis to draw on; by default a new one.

    Example:
        >>> x, y = jl.read_xy("data/generated_boundary.csv")
        >>> ax = jl.plots.classes(x, y)
    """
    x, y = np.asarray(x), as_labels(y)
    if x.shape[1:] != (2,):
        raise ValueError(f"This figure needs x of shape (n, 2); got {x.shape}.")
    check_labels(y, 2, for_more="This figure shows two classes.")
    ax = labelled(ax, names[0], names[1], "The two classes")
    for label, color, marker in ((0, ORANGE, "s"), (1, BLUE, "o")):
        ax.scatter(*x[y == label].T, color=color, marker=marker, edgecolor="white", label=str(label), zorder=3)
    ax.legend(title="label")
    return ax


def boundaries(
    params: Params | Run,
    x: ArrayLike,
    y: ArrayLike,
    names: Sequence[str] = ("x0", "x1"),
    title: str = "",
    ax: Axes | None = None,
) -> Axes:
    """The line where the probability is 0.5, in black, over the points.

    Args:
        params: a model of two columns; or a run or its trajectory, whose earlier lines shade from light to dark.
        x: (n, 2) inputs.
        y: the labels, each 0 or 1.
        names: the titles of the two axes.
        title: of the figure.
        ax: the axis to draw on; by default a new one.

    Example:
        >>> x, y = jl.read_xy("data/generated_boundary.csv")
        >>> ax = jl.plots.boundaries(jl.Params(np.array([-1.0, -1.0]), 1.0), x, y)
    """
    points = _points(params, 2)
    epochs = params.trajectory_epochs if isinstance(params, Run) else np.arange(len(points))
    shades = ScalarMappable(Normalize(0, int(epochs[-1])), EARLY_TO_LATE)
    ax = classes(x, y, names, ax)
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim(), title=literal(title or "Decision boundary"))
    for index in np.unique(np.linspace(0, len(points) - 1, MOST_BOUNDARIES).round().astype(int)):
        a, b, bias = points[index]
        squared_length = a * a + b * b
        if not 0 < squared_length < np.inf:  # weights of zero, or ones that blew up, make no line
            continue
        nearest_origin = (-bias * a / squared_length, -bias * b / squared_length)
        slope = -a / b if b else np.inf
        if index == len(points) - 1:
            ax.axline(nearest_origin, slope=slope, color="black", linewidth=2)
        else:
            ax.axline(nearest_origin, slope=slope, color=shades.to_rgba(epochs[index]), linewidth=0.8)
    if len(points) > 1:  # a trajectory alone does not say whether it was thinned
        ax.figure.colorbar(shades, ax=ax, label="epoch" if isinstance(params, Run) else "point of the trajectory")
    return ax
