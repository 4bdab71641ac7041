"""Print tables of speed ratios in Markdown. Each row runs in a new process, so its first call is really the first."""

import argparse
import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from .timing import Result, Unavailable

SUITES = {
    "training": "Gradient descent",
    "fitting": "Exact fits and prediction",
    "inference": "Statistics",
    "categories": "Frames of categories",
    "serving": "Serving",
    "ordinal": "Ordinal models",
    "grouped": "Conditional, absorbed and random-intercept models",
    "many_fits": "Many fits and L1",
    "processes": "Whole processes",
    "figures": "Figures",
    "memory": "Memory and scaling",
}
PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
MARK = "<!-- `python -m benchmarks --write` rewrites everything below this line. -->"


def record(name: str, line: str) -> None:
    """Put one row into the page, and keep the others. Whether it meets its target is for the terminal alone."""
    line = re.sub(r" \((meets|misses) [^)]*\)", "", line)
    method, tables = PAGE.read_text(encoding="utf-8").split(MARK)
    rows = {each.split(" | ")[0][2:]: each for each in tables.splitlines()} | {name: line}
    sections = []
    for suite, title in SUITES.items():
        module = import_module(f"benchmarks.{suite}")
        lines = [getattr(module, "HEADER", Result.HEADER), *(rows[row] for row in module.CASES if row in rows)]
        sections.append(f"\n## {title}\n\n" + "\n".join(lines) + "\n")
    PAGE.write_text(f"{method}{MARK}\n{''.join(sections)}", encoding="utf-8")


parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("suites", nargs="*", default=list(SUITES), help=f"any of {', '.join(SUITES)}; default: all")
parser.add_argument("--only", nargs="+", default=[""], help="only the rows whose names contain one of these")
parser.add_argument("--write", action="store_true", help="put the rows that were run into docs/benchmarks.md")
parser.add_argument("--row", help=argparse.SUPPRESS)
args = parser.parse_args()

if args.row:
    try:
        print(import_module(f"benchmarks.{args.suites[0]}").CASES[args.row](args.row))
    except Unavailable as reason:
        print(f"Skipped {args.row}: {reason}.")
    sys.exit()

# These hold OpenBLAS to older kernels, which would flatter us against the peers.
environment = {
    name: value for name, value in os.environ.items() if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
}
for suite in args.suites:
    module = import_module(f"benchmarks.{suite}")
    print(f"\n## {SUITES[suite]}\n\n{getattr(module, 'HEADER', Result.HEADER)}")
    for row in module.CASES:
        if any(part in row for part in args.only):
            command = [sys.executable, "-m", "benchmarks", suite, "--row", row]
            done = subprocess.run(command, env=environment, capture_output=True, text=True)
            line = done.stdout.splitlines()[-1] if done.returncode == 0 else f"| {row} | **failed** |"
            print(line, done.stderr[-1000:] * bool(done.returncode), flush=True)
            if args.write and line.startswith("|"):
                record(row, line)
