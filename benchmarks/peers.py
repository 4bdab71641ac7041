"""Each peer gets its best solver, its better thread count, and the loosest tolerance that is accurate."""

import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

from threadpoolctl import ThreadpoolController

from .timing import seconds

TOLERANCES = [10.0**-power for power in range(2, 13)]
GIVE_UP = 2.5  # times the best peer so far

Peer = Callable[[float], object]  # fits at a tolerance


def sklearn_options(alpha: float) -> dict:
    from sklearn.linear_model import LogisticRegression

    return (
        {"alpha": alpha}
        if "alpha" in LogisticRegression().get_params()
        else {"C": 1 / alpha if alpha else float("inf")}
    )


def sklearn(x, y, solver: str, alpha: float = 1.0, **options) -> Peer:
    from sklearn.linear_model import LogisticRegression

    options = {"solver": solver, "max_iter": 1000, **sklearn_options(alpha), **options}
    return lambda tol: LogisticRegression(tol=tol, **options).fit(x, y)


def intelex(x, y) -> Peer:
    from sklearnex.linear_model import LogisticRegression

    return lambda tol: LogisticRegression(tol=tol, max_iter=1000).fit(x, y)


def glum(x, y, alpha: float = 1.0, **options) -> Peer:
    from glum import GeneralizedLinearRegressor

    return lambda tol: GeneralizedLinearRegressor(
        family="binomial", alpha=alpha / len(y), gradient_tol=tol, **options
    ).fit(x, y)


def installed(module: str) -> bool:
    return find_spec(module) is not None


def on_threads(threads: int | None, call: Callable[[], object]) -> Callable[[], object]:
    controller = ThreadpoolController()

    def run():
        with warnings.catch_warnings(), controller.limit(limits=threads):
            warnings.simplefilter("ignore")
            return call()

    return run


def fastest(
    peers: dict[str, Peer], accurate: Callable[[object], bool], tolerances: list[float] = TOLERANCES
) -> dict[str, Callable[[], object]]:
    """The two fastest accurate settings. List likely winners first: a peer far behind is abandoned."""
    found: dict[str, tuple[float, Callable[[], object]]] = {}
    for name, peer in peers.items():
        for tolerance in tolerances:
            results = []
            call = on_threads(None, partial(peer, tolerance))
            if tolerance == tolerances[0]:
                call()  # loads what it needs
            took = seconds(lambda call=call, results=results: results.append(call()))
            if accurate(results[0]):
                single = on_threads(1, partial(peer, tolerance))
                found[name] = took, call
                found[f"{name}, 1 thread"] = seconds(single), single
                break
            if took > GIVE_UP * min((each for each, _ in found.values()), default=8):
                break
    return {name: found[name][1] for name in sorted(found, key=lambda name: found[name][0])[:2]}
