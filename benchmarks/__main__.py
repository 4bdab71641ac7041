"""Print tables of speed ratios, in Markdown."""

import argparse
from importlib import import_module

from .timing import Result

SUITES = ["training"]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("suites", nargs="*", default=SUITES, help=f"any of {', '.join(SUITES)}; default: all")
print(Result.HEADER)
for suite in parser.parse_args().suites:
    for result in import_module(f"benchmarks.{suite}").run():
        print(result, flush=True)
