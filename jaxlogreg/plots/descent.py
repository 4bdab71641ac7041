"""Figures that explain the model and gradient descent."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib.axes import Axes

from ..core import Params, classify, forward, log_loss, sigmoid
from ..runtime.settings import jax_settings
from .axes import BLUE, GREEN, ORANGE, labelled, literal

MOST_LINES = 500


def sigmoid_curve(ax: Axes | None = None) -> Axes:
    ax = labelled(ax, "z", "sigmoid(z)", "The sigmoid")
    z = np.linspace(-10, 10, 401)
    with jax_settings():
        ax.plot(z, np.asarray(sigmoid(z)), color=BLUE)
    ax.grid(alpha=0.3)
    return ax


def outcomes(x: Any, y: Any, names: Sequence[str] = ("x", "y"), ax: Axes | None = None) -> Axes:
    """0/1 labels against one column."""
    ax = labelled(ax, names[0], names[1], f"{names[1]} against {names[0]}")
    ax.scatter(np.ravel(x), y, color=BLUE, alpha=0.6, zorder=3)
    ax.set_yticks([0, 0.5, 1])
    return ax


def predictions(
    params: Params, x: Any, y: Any, names: Sequence[str] = ("x", "y"), step: bool = False, ax: Axes | None = None
) -> Axes:
    """The `forward` curve of a one-column model over its points, or with `step` the `classify` step."""
    ax = outcomes(x, y, names, ax)
    grid = np.linspace(np.min(x), np.max(x), 1000)[:, None]
    with jax_settings():
        ax.plot(grid, np.asarray((classify if step else forward)(params, grid)), color=ORANGE)
    ax.set_title("classify: the predicted label" if step else "forward: the predicted probability")
    return ax


def straight_line(x: Any, y: Any, names: Sequence[str] = ("x", "y"), ax: Axes | None = None) -> Axes:
    """Least-squares lines with and without one far point that the first line already gets right."""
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


def loss_surface(params: Params, x: Any, y: Any, squared: bool = False, ax: Axes | None = None) -> Axes:
    """The log-loss of a one-column model around `params`, or with `squared` its squared error."""
    ax = labelled(ax, "weight", "bias", "Squared error: flat plateaus" if squared else "Log-loss: one bowl")

    def loss(weight: Any, bias: Any) -> jax.Array:
        at = Params(weight[None], bias)
        return jnp.mean((forward(at, x) - y) ** 2) if squared else log_loss(at, x, y)

    x, y = np.reshape(x, (-1, 1)), np.asarray(y)
    params = jax.device_get(params)
    weight, bias = float(params.weights[0]), float(params.bias)
    span = np.linspace(-4, 4, 121)
    weights = weight + span * max(abs(weight), 1 / np.abs(x).max())
    biases = bias + span * max(abs(bias), 1)
    with jax_settings():
        surface = np.asarray(jax.lax.map(lambda b: jax.vmap(loss, (0, None))(weights, b), biases))
    ax.figure.colorbar(ax.contourf(weights, biases, surface, levels=30), ax=ax)
    ax.plot(weight, bias, "w*", markersize=12)
    return ax


def loss_curves(curves: Mapping[str, Any], log_epochs: bool = False, ax: Axes | None = None) -> Axes:
    """One line for each named `run.loss`."""
    ax = labelled(ax, "epoch", "log-loss", "Loss by epoch")
    for index, (name, loss) in enumerate(curves.items()):
        ax.plot(loss, label=literal(name), linestyle=["-", "--", "-.", ":"][index % 4])
    if log_epochs:
        ax.set_xscale("symlog", linthresh=1)
        ax.set_xlim(left=0)
    if len(curves) > 1:
        ax.legend()
    return ax


def classes(x: Any, y: Any, names: Sequence[str] = ("x0", "x1"), ax: Axes | None = None) -> Axes:
    """Two columns as a scatter, coloured by their 0/1 label."""
    ax = labelled(ax, names[0], names[1], "The two classes")
    x, y = np.asarray(x), np.asarray(y)
    for label, color, marker in ((0, ORANGE, "s"), (1, BLUE, "o")):
        ax.scatter(*x[y == label].T, color=color, marker=marker, edgecolor="white", label=str(label), zorder=3)
    ax.legend(title="label")
    return ax


def boundaries(
    params: Params, x: Any, y: Any, names: Sequence[str] = ("x0", "x1"), title: str = "", ax: Axes | None = None
) -> Axes:
    """The line where the probability is 0.5, in black. Given a trajectory, the earlier lines are green."""
    ax = classes(x, y, names, ax)
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim(), title=literal(title or "Decision boundary"))
    weights = np.atleast_2d(params.weights)
    biases = np.broadcast_to(0.0 if params.bias is None else params.bias, len(weights))
    for index in np.unique(np.linspace(0, len(weights) - 1, MOST_LINES).round().astype(int)):
        (a, b), last = weights[index], index == len(weights) - 1
        if 0 < a * a + b * b < np.inf:
            point = -biases[index] * weights[index] / (a * a + b * b)
            style: dict[str, Any] = {"color": "black"} if last else {"color": GREEN, "linewidth": 0.6, "alpha": 0.6}
            ax.axline(tuple(point), slope=-a / b if b else np.inf, **style)
    return ax
