"""Kernels see each column less its centre, so their intercept is the logit at the centre and not at zero."""

from ..runtime.arrays import Array


def uncentred(theta: Array, center: Array) -> Array:
    """The solver's parameters as the user's. The last axis holds one or more logits' intercepts and coefficients."""
    by_logit = theta.reshape(-1, len(center) + 1).copy()
    by_logit[:, 0] -= by_logit[:, 1:] @ center
    return by_logit.reshape(theta.shape)


def centred(theta: Array, center: Array) -> Array:
    """The inverse of `uncentred`."""
    return uncentred(theta, -center)
