"""Compile every device path for an H100, and print the compiler's plan for each. None of it is a measurement.

It fails if a path does not compile, or passes its limit on bytes or launches. docs/gpu.md says what to install.
"""

import argparse
import os
import sys
import traceback

os.environ["JAX_PLATFORMS"] = "cpu"  # the plug-in then registers its compiler and never opens a driver

import jax

from jaxlogreg.runtime.settings import jax_settings

from . import h100
from .path import Path
from .paths import PATHS
from .traffic import kernels

HEADER = "| Path | Bytes moved, MB | Times its data | Launches | Temporaries, MB |\n|---|---|---|---|---|"


def report(path: Path, each_kernel: bool) -> bool:
    """Print the path's row, and say whether it is within its limits."""
    with jax_settings():
        programs = [(h100.compiled(program.lowered), program.calls) for program in path.lower()]
    found = [(kernel, calls) for program, calls in programs for kernel in kernels(program.as_text())]
    moved = sum(kernel.moved * calls for kernel, calls in found)
    launches = sum(kernel.launches * calls for kernel, calls in found)
    temporaries = max(program.memory_analysis().temp_size_in_bytes for program, _ in programs)
    passes = moved / path.data_bytes
    print(f"| {path.name} | {moved / 1e6:,.0f} | {passes:,.2f} | {launches:,} | {temporaries / 1e6:,.0f} |", flush=True)
    if each_kernel:
        for kernel, calls in found:
            share = kernel.moved * calls / path.data_bytes
            print(f"    {share:6.2f} {kernel.launches * calls:7,} {kernel.name} {kernel.result}")
    is_within_limits = passes <= path.most_passes and launches <= path.most_launches
    if not is_within_limits:
        limit = (
            f"{path.most_passes:g} times its data" if passes > path.most_passes else f"{path.most_launches:,} launches"
        )
        print(f"{path.name} is past its limit of {limit}. --kernels shows where.", file=sys.stderr)
    return is_within_limits


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compiler", description=__doc__)
    parser.add_argument("words", nargs="*", help="only the paths whose names have one of these")
    parser.add_argument("--quick", action="store_true", help="one path of each kind")
    parser.add_argument("--kernels", action="store_true", help="list each kernel's share, launches and result")
    options = parser.parse_args()
    paths = [path for path in PATHS if path.is_quick or not options.quick]
    paths = [path for path in paths if not options.words or any(word in path.name for word in options.words)]
    if not paths:
        parser.error(f"no path has any of {options.words} in its name")
    print(f"XLA's plan for an H100, from JAX {jax.__version__}. Nothing was run.\n\n{HEADER}")
    failed = False
    for path in paths:
        try:
            failed |= not report(path, options.kernels)
        except Exception:  # one path's failure should not hide the others
            print(f"{path.name} does not compile:\n{traceback.format_exc()}", file=sys.stderr)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
