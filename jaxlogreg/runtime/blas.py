"""The threads of BLAS and OpenMP: reading the user's limits on them, and holding BLAS back while we work."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING

from .forks import on_fork

if TYPE_CHECKING:
    from threadpoolctl import LibController

# The libraries that use every core unless told otherwise, and the variable that tells each one alone.
OWN_VARIABLES = {"openblas": "OPENBLAS_NUM_THREADS", "mkl": "MKL_NUM_THREADS"}
OPENBLAS_MOST_THREADS = 64  # as NumPy and SciPy build it; on a larger machine this count is no choice of the user's


def _libraries() -> list["LibController"]:
    return _find_libraries(len(sys.modules))


@lru_cache(1)
def _find_libraries(modules_imported: int) -> list["LibController"]:
    """Looked up again after any import, since SciPy and others bring their own copies."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().lib_controllers


def _is_set_per_thread(library: "LibController") -> bool:
    """threadpoolctl limits these for the calling thread, and the others for the whole process."""
    on_openmp = library.internal_api == "openblas" and library.threading_layer == "openmp"
    return on_openmp or library.internal_api == "mkl"


def _set_threads(library: "LibController", count: int) -> None:
    # OpenBLAS's `set_num_threads` obeys only the first thread to call it, for as long as that thread lives. The
    # last fit to finish could then not undo what the first did, and the user's own limits would be ignored.
    getattr(library, "_real_set_num_threads", library.set_num_threads)(count)


def _shows_a_limit(library: "LibController", threads: int) -> bool:
    """Whether this count was asked of every library, as `threadpool_limits` asks, rather than of this one alone."""
    if library.user_api == "openmp":
        # PyTorch starts OpenMP on the physical cores, half of all. Taking that for a limit would rule out XLA.
        return threads == 1 or 2 * threads != os.cpu_count()
    if library.internal_api == "openblas" and threads == OPENBLAS_MOST_THREADS:
        return False
    if library.internal_api not in OWN_VARIABLES or library.threading_layer in ("disabled", "sequential"):
        return False
    return os.environ.get(OWN_VARIABLES[library.internal_api]) != str(threads)


class BlasLimits:
    """Any number of threads may each hold a limit. BLAS gets the lowest, and its own count back after the last."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._limits: dict[int, list[int]] = {}  # by thread, innermost last
        self._usual: dict[tuple[str, int | None], int] = {}  # the counts that we have lowered, by `_key`
        self._lowered_to: dict[tuple[str, int | None], int] = {}
        # A fork waits for the lock, so that the child never sees a change half made.
        on_fork(before=self._lock.acquire, after_in_parent=self._lock.release, after_in_child=self._after_fork)

    @contextmanager
    def at_most(self, count: int) -> Iterator[None]:
        thread = threading.get_ident()
        with self._lock:
            self._limits.setdefault(thread, []).append(count)
        try:
            self.apply()
            yield
        finally:
            with self._lock:
                self._limits[thread].pop()
                if not self._limits[thread]:
                    del self._limits[thread]
            self.apply()

    def apply(self) -> None:
        """Bring every BLAS, including any loaded since the last call, in line with the limits now held."""
        with self._lock:
            for library in _libraries():
                if library.user_api == "blas":
                    self._apply_to(library)

    def hold_this_thread(self) -> None:
        """For a worker of ours, which a limit set per thread would not otherwise reach."""
        with self._lock:
            for library in filter(_is_set_per_thread, _libraries()):
                _set_threads(library, 1)

    def users_limits(self) -> list[int]:
        """The thread counts that the user allows, whatever we have lowered them to."""
        with self._lock:
            counts = [(library, self._usual_count(library)) for library in _libraries()]
        return [count for library, count in counts if _shows_a_limit(library, count)]

    def _key(self, library: "LibController") -> tuple[str, int | None]:
        return library.filepath, threading.get_ident() if _is_set_per_thread(library) else None

    def _usual_count(self, library: "LibController") -> int:
        key, now = self._key(library), library.num_threads or 1
        # A count other than the one we left is a newer choice of the user's.
        return self._usual[key] if self._lowered_to.get(key) == now else now

    def _apply_to(self, library: "LibController") -> None:
        key, usual = self._key(library), self._usual_count(library)
        only_thread = key[1]
        limits = [held[-1] for thread, held in self._limits.items() if only_thread in (None, thread)]
        count = min([usual, *limits])
        if count < usual:
            self._usual[key], self._lowered_to[key] = usual, count
        elif key in self._usual:
            del self._usual[key], self._lowered_to[key]
        if count != library.num_threads:
            _set_threads(library, count)

    def _after_fork(self) -> None:
        """The other threads are gone, and will never give up their limits."""
        self._limits = {thread: held for thread, held in self._limits.items() if thread == threading.get_ident()}
        self._lock.release()
        if self._usual:
            self.apply()


blas_limits = BlasLimits()
