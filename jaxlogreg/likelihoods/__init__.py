"""The statistical models: the maths of a row's logits and label, with no knowledge of x."""

from collections.abc import Iterable, Sequence

from ..runtime.errors import listed
from .base import Likelihood
from .binary import Binary
from .links import LINKS, Link

__all__ = ["Binary", "Likelihood", "likelihood_of", "ordinal_likelihood"]


def likelihood_of(classes: int, link: str = "logit", proportions: bool = False) -> Likelihood:
    """The model for so many classes."""
    chosen = _link_named(link)
    if classes == 2:
        return Binary(chosen)
    if classes < 2 or link != "logit":
        raise ValueError(f'link={link!r} is for two classes, and y has {classes}. Use link="logit", or ordinal=True.')
    from .multinomial import Multinomial

    return Multinomial(classes, proportions)


def ordinal_likelihood(totals: Sequence[float], link: str, thresholds: Iterable[float] = ()) -> Likelihood:
    """The model for ordered classes of these total weights."""
    from .ordinal import Cuts, Ordinal

    return Ordinal(_link_named(link), Cuts.around_the_median(totals)).with_thresholds(thresholds)


def _link_named(link: str) -> Link:
    if not isinstance(link, str) or link not in LINKS:
        raise ValueError(f"There is no link {link!r}. Use one of {listed(LINKS)}.")
    return LINKS[link]
