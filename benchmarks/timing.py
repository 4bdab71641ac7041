"""The method that every benchmark shares: alternate the contenders and keep each one's best time."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import jaxlogreg

ROUNDS = 3
PATIENCE_SECONDS = 0.3  # quick calls repeat for this long each round, to get past timer noise


class Unavailable(Exception):
    """A row's peer cannot run in this environment."""


@dataclass
class Result:
    workload: str
    first: float
    ours: float
    peer: str
    theirs: float
    target: float | None = None
    note: str = ""

    first_target: float | None = None

    HEADER = (
        "| Workload | Fastest peer | Its time | First call | Ratio | Warm | Ratio | Notes |\n"
        "|---|---|---|---|---|---|---|---|"
    )

    def __str__(self) -> str:
        first = show(self.first), ratio(self.theirs / self.first, self.first_target)
        warm = show(self.ours), ratio(self.theirs / self.ours, self.target)
        return "| " + " | ".join([self.workload, self.peer, show(self.theirs), *first, *warm, self.note]) + " |"


def ratio(value: float, target: float | None) -> str:
    text = f"**{value:.2f}x**" if value < 10 else f"**{value:.0f}x**"
    return text if target is None else f"{text} ({'meets' if value >= target else 'misses'} {target:g}x)"


def show(seconds: float) -> str:
    for limit, unit in ((1, "s"), (1e-3, "ms")):
        if seconds >= limit:
            return f"{seconds / limit:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def calling(name: str, *args, **options) -> Callable[[], object]:
    """One of our functions, looked up as it is called, so that its first call pays for loading it."""
    return lambda: getattr(jaxlogreg, name)(*args, **options)


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def best_seconds(call: Callable[[], object]) -> float:
    time.sleep(0.1)  # lets the previous contender's worker threads stop spinning
    times = [seconds(call)]
    while sum(times) < PATIENCE_SECONDS:
        times.append(seconds(call))
    return min(times)


def race(
    workload: str,
    ours: Callable[[], object],
    peers: dict[str, Callable[[], object]],
    target: float | None = None,
    first: float | None = None,
    note: str = "",
    first_target: float | None = None,
) -> Result:
    first = seconds(ours) if first is None else first
    rounds = [{name: best_seconds(call) for name, call in {"": ours, **peers}.items()} for _ in range(ROUNDS)]
    best = {name: min(each[name] for each in rounds) for name in rounds[0]}
    peer = min(peers, key=best.__getitem__)
    return Result(workload, first, best[""], peer, best[peer], target, note, first_target)
