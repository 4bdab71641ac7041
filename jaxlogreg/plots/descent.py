"""Figures that explain the model and gradient descent."""

from collections.abc import Mapping, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ..core import Params, classify, forward, log_loss, sigmoid
from ..runtime.settings import jax_settings
from .axes import BLUE, GREEN, ORANGE, labelled, literal

MOST_LINES = 500  # more only darken the figure, and each takes time to draw
LINE_STYLES = ("-", "--", "-.", ":")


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
    """Least-squares lines with and without one far point that the first line already gets right.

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
    cases = (("the data", x, y, BLUE), ("with one outlier", np.append(x, far), np.append(y, label), ORANGE))
    for name, inputs, labels, color in cases:
        slope, intercept = np.polyfit(inputs, labels, 1)
        crossing = (0.5 - intercept) / slope if slope else np.nan
        ax.plot(ends, slope * ends + intercept, color=color, label=f"{name}: crosses 0.5 at {crossing:.3g}")
        ax.plot([crossing, crossing], [-0.2, 0.5], color=color, linestyle=":")
    ax.axhline(0.5, color="grey", linewidth=0.5)
    ax.set(ylim=(-0.2, 1.5), title="One outlier moves a straight line's threshold")
    ax.legend(loc="lower right")
    return ax


def loss_surface(params: Params, x: ArrayLike, y: ArrayLike, squared: bool = False, ax: Axes | None = None) -> Axes:
    """The loss of a one-column model, over its weight and bias.

    Args:
        params: the point in the middle, which is marked. It needs a bias.
        x: the column's values.
        y: the labels, each 0 or 1.
        squared: draw the squared error, not the log-loss.
        ax: the axis to draw on; by default a new one.

    Example:
        >>> x, y = [1.0, 2.0, 3.0, 4.0], [0, 1, 0, 1]
        >>> ax = jl.plots.loss_surface(jl.Params(np.array([0.9]), -2.3), x, y)
    """
    ax = labelled(ax, "weight", "bias", "Squared error: flat plateaus" if squared else "Log-loss: one bowl")
    inputs, labels = np.reshape(x, (-1, 1)), np.asarray(y)

    def loss(weight: jax.Array | np.ndarray, bias: jax.Array) -> jax.Array:
        at = Params(weight[None], bias)
        return jnp.mean((forward(at, inputs) - labels) ** 2) if squared else log_loss(at, inputs, labels)

    params = jax.device_get(params)
    weight, bias = float(params.weights[0]), float(np.asarray(params.bias))
    span = np.linspace(-4, 4, 121)
    weights = weight + span * max(abs(weight), 1 / np.abs(inputs).max())
    biases = bias + span * max(abs(bias), 1)
    with jax_settings():
        surface = np.asarray(jax.lax.map(lambda b: jax.vmap(loss, (0, None))(weights, b), biases))
    ax.figure.colorbar(ax.contourf(weights, biases, surface, levels=30), ax=ax)
    ax.plot(weight, bias, "w*", markersize=12)
    return ax


def loss_curves(curves: Mapping[str, ArrayLike], log_epochs: bool = False, ax: Axes | None = None) -> Axes:
    """The loss by epoch.

    Args:
        curves: a `run.loss` for each line's name.
        log_epochs: put the epochs on a log scale.
        ax: the axis to draw on; by default a new one.

    Example:
        >>> run = jl.train([[-1.0], [1.0]], [0, 1], epochs=2, learning_rate=1.0)
        >>> ax = jl.plots.loss_curves({"plain": run.loss})
    """
    ax = labelled(ax, "epoch", "log-loss", "Loss by epoch")
    for index, (name, loss) in enumerate(curves.items()):
        ax.plot(loss, label=literal(name), linestyle=LINE_STYLES[index % len(LINE_STYLES)])
    if log_epochs:
        ax.set_xscale("symlog", linthresh=1)
        ax.set_xlim(left=0)
    if len(curves) > 1:
        ax.legend()
    return ax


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
    ax = labelled(ax, names[0], names[1], "The two classes")
    x, y = np.asarray(x), np.asarray(y)
    for label, color, marker in ((0, ORANGE, "s"), (1, BLUE, "o")):
        ax.scatter(*x[y == label].T, color=color, marker=marker, edgecolor="white", label=str(label), zorder=3)
    ax.legend(title="label")
    return ax


def boundaries(
    params: Params,
    x: ArrayLike,
    y: ArrayLike,
    names: Sequence[str] = ("x0", "x1"),
    title: str = "",
    ax: Axes | None = None,
) -> Axes:
    """The line where the probability is 0.5, in black, over the points.

    Args:
        params: a model of two columns, or a `run.trajectory`, whose earlier lines are green.
        x: (n, 2) inputs.
        y: the labels, each 0 or 1.
        names: the titles of the two axes.
        title: of the figure.
        ax: the axis to draw on; by default a new one.

    Example:
        >>> x, y = jl.read_xy("data/generated_boundary.csv")
        >>> ax = jl.plots.boundaries(jl.Params(np.array([-1.0, -1.0]), 1.0), x, y)
    """
    ax = classes(x, y, names, ax)
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim(), title=literal(title or "Decision boundary"))
    weights = np.atleast_2d(params.weights)
    biases = np.broadcast_to(0.0 if params.bias is None else params.bias, len(weights))
    for index in np.unique(np.linspace(0, len(weights) - 1, MOST_LINES).round().astype(int)):
        a, b = weights[index]
        squared_length = a * a + b * b
        if not 0 < squared_length < np.inf:  # weights of zero, or ones that blew up, make no line
            continue
        nearest_origin = tuple(-biases[index] * weights[index] / squared_length)
        slope = -a / b if b else np.inf
        if index == len(weights) - 1:
            ax.axline(nearest_origin, slope=slope, color="black")
        else:
            ax.axline(nearest_origin, slope=slope, color=GREEN, linewidth=0.6, alpha=0.6)
    return ax
