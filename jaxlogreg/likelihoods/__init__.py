"""The statistical models: the maths of a row's logits and label, with no knowledge of x."""

from .base import Likelihood
from .binary import Binary
from .links import LINKS
from .multinomial import Multinomial

__all__ = ["Binary", "Likelihood", "Multinomial", "likelihood_of"]


def likelihood_of(classes: int, link: str = "logit") -> Likelihood:
    """The model for so many classes."""
    if classes < 2 or link not in LINKS or (classes > 2 and link != "logit"):
        raise ValueError(f"There is no model of {classes} classes with the link {link!r}.")
    return Binary(LINKS[link]) if classes == 2 else Multinomial(classes)
