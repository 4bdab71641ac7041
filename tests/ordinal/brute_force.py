"""The cumulative model written straight from its definition, with autodiff for its derivatives."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.stats import norm

CDFS = {"logit": jax.nn.sigmoid, "probit": norm.cdf, "cloglog": lambda t: -jnp.expm1(-jnp.exp(t))}


def table(rows=80, columns=3, classes=4, seed=0):
    """Every class has rows."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns))
    latent = x[:, :3] @ [0.9, -0.6, 0.3][: min(3, columns)] + random.logistic(size=rows)
    return x, np.searchsorted(np.quantile(latent, np.arange(1, classes) / classes), latent)


def parameters(model):
    return np.append(model.thresholds, model.coef)


def probabilities(theta, x, link="logit", offset=0.0):
    """`theta` is the thresholds, and then the coefficients."""
    cuts = len(theta) - x.shape[1]
    below = CDFS[link](theta[:cuts] - (x @ theta[cuts:] + offset)[:, None])
    return jnp.diff(below, prepend=0.0, append=1.0, axis=1)


def losses(theta, x, y, link="logit", offset=0.0):
    return -jnp.log(probabilities(theta, x, link, offset)[np.arange(len(y)), y])


def derivatives(theta, x, y, link="logit", weights=1.0, offset=0.0):
    """The loss, each row's weighted score, and the Hessian."""

    with jax.enable_x64():
        return tuple(map(np.asarray, _derivatives(theta, x, y, link, weights, offset)))


@partial(jax.jit, static_argnames="link")
def _derivatives(theta, x, y, link, weights, offset):
    def by_row(theta):
        return weights * losses(theta, x, y, link, offset)

    return by_row(theta).sum(), jax.jacfwd(by_row)(theta), jax.hessian(lambda theta: by_row(theta).sum())(theta)


def jacobian(function, theta):
    """The value, and its derivatives on a last axis."""
    with jax.enable_x64():
        return tuple(map(np.asarray, jax.jit(lambda t: (function(t), jax.jacfwd(function)(t)))(jnp.asarray(theta))))
