"""The statistical models: the maths of a row's logits and label, with no knowledge of x."""

from ..runtime.errors import listed
from .base import Likelihood
from .binary import Binary
from .links import LINKS
from .multinomial import Multinomial

__all__ = ["Binary", "Likelihood", "Multinomial", "likelihood_of"]


def likelihood_of(classes: int, link: str = "logit", proportions: bool = False) -> Likelihood:
    """The model for so many classes."""
    if not isinstance(link, str) or link not in LINKS:
        raise ValueError(f"There is no link {link!r}. Use one of {listed(LINKS)}.")
    if classes < 2 or (classes > 2 and link != "logit"):
        raise ValueError(f'link={link!r} is for two classes, and y has {classes}. Use link="logit".')
    return Binary(LINKS[link]) if classes == 2 else Multinomial(classes, proportions)
