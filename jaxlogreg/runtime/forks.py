"""Surviving a fork. The child inherits its parent's memory, held locks included, but only the thread that forked."""

# These two lock themselves before a fork, and hooks run latest first. Ours waits for threads that may need them.
import concurrent.futures.thread  # noqa: F401
import logging  # noqa: F401
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FrameType

PACKAGE = __name__.partition(".")[0]
JAX_STARTER = "jax._src.xla_bridge"
LOADERS = ("_frozen_importlib", "importlib._bootstrap", JAX_STARTER)  # the first two are one module, renamed in use
FORKED_WITHOUT_EXEC = 0x40  # Linux's PF_FORKNOEXEC, among the flags in /proc/self/stat
XLA_THREAD_PREFIX = "tf_"
LONGEST_IMPORT_SECONDS = 20  # far more than JAX's takes; an import that is still going is waiting for the fork itself
POLL_SECONDS = 0.005


def on_fork(**hooks: Callable[[], object]) -> None:
    """`os.register_at_fork`, on the systems that can fork."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(**hooks)


def is_forked() -> bool:
    return _forked


def jax_was_inherited() -> bool:
    """Whether JAX was started before a fork, so that it would wait for ever for threads that are not here."""
    return _jax_inherited


def check_jax_not_inherited() -> None:
    if _jax_inherited:
        raise RuntimeError(
            "This job needs JAX, which cannot run in a process that was forked after JAX had started. "
            'Start the workers with multiprocessing.get_context("spawn") or with joblib, or use threads.'
        )


def jax_has_started() -> bool:
    # JAX has no public way to ask without starting it. It sets this flag as it starts, to warn of later forks.
    bridge = sys.modules.get(JAX_STARTER)
    return bridge is not None and getattr(bridge, "_at_fork_handler_installed", True)


def _forked_before_import() -> bool:
    """No hook of ours saw such a fork, so ask the system, or failing that `multiprocessing`."""
    try:
        after_name = Path("/proc/self/stat").read_bytes().rpartition(b")")[2]
    except OSError:
        processes = sys.modules.get("multiprocessing")
        return bool(processes and processes.parent_process() and processes.get_start_method() != "spawn")
    return bool(int(after_name.split()[6]) & FORKED_WITHOUT_EXEC)


def _xla_has_threads() -> bool:
    """True only if they are known to be in this process."""
    for thread in Path("/proc/self/task").glob("*"):
        with suppress(OSError):  # it may just have ended
            if (thread / "comm").read_text(errors="replace").startswith(XLA_THREAD_PREFIX):
                return True
    return False


def _is_loading_for_us(frame: FrameType | None) -> bool:
    """Whether a thread, given its innermost frame, is importing a module or starting JAX on our behalf."""
    loading = False
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        loading = loading or module in LOADERS
        if loading and module.partition(".")[0] == PACKAGE:
            return True
        frame = frame.f_back
    return False


def _wait_for_loading() -> None:
    """We load libraries on first use, and one that another thread has half loaded stays locked in the child."""
    deadline = time.monotonic() + LONGEST_IMPORT_SECONDS
    while time.monotonic() < deadline:
        others = [frame for thread, frame in sys._current_frames().items() if thread != threading.get_ident()]
        if not any(map(_is_loading_for_us, others)):
            return
        time.sleep(POLL_SECONDS)


def _after_fork_in_child() -> None:
    global _forked, _jax_inherited
    _forked, _jax_inherited = True, jax_has_started()


_forked = _forked_before_import()
_jax_inherited = _forked and jax_has_started() and not _xla_has_threads()
on_fork(before=_wait_for_loading, after_in_child=_after_fork_in_child)
