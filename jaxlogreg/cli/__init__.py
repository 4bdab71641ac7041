"""The command line. Results go to standard output; notes, progress and errors to standard error."""

import io
import os
import sys
import warnings
from importlib import import_module

from .arguments import parser
from .notes import note

# A shell reports 128 plus the number of the signal that ended a program.
INTERRUPTED, PIPE_CLOSED = 130, 141


def _discard_output() -> None:
    """Or else Python would try again, as it exits, to write what is left."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main(arguments: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal's encoding lacks is spelled out
        sys.stdout.reconfigure(errors="backslashreplace")
    args = parser().parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
            import_module(f".{args.command}", __name__).run(args)
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        _discard_output()
        return PIPE_CLOSED
    except (ValueError, OSError, MemoryError) as error:
        hint = "Out of memory. Try --stream, or fewer columns." if isinstance(error, MemoryError) else error
        note(f"jaxlogreg: error: {hint}")
        try:
            sys.stdout.flush()
        except OSError:  # the disk is full
            _discard_output()
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0
