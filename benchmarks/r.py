"""Timing one call in R. Set JAXLOGREG_RSCRIPT if `Rscript` is not on the path."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from .timing import Unavailable

NO_PACKAGE = 3
SCRIPT = """
if (!suppressMessages(require({package}, quietly = TRUE))) quit(status = {no_package})
d <- as.data.frame(matrix(readBin("table", "double", {size}), {rows}, dimnames = list(NULL, readLines("names"))))
{setup}
time <- system.time(fit <- {call})[["elapsed"]]
cat(format(c(time, {result}), digits = 17))
"""


def timed(
    frame: Mapping[str, np.ndarray], package: str, setup: str, call: str, result: str
) -> tuple[float, list[float]]:
    """The seconds that `call` takes on the numeric frame `d`, after `setup`; and the numbers `result` of its `fit`."""
    if (rscript := shutil.which(os.environ.get("JAXLOGREG_RSCRIPT", "Rscript"))) is None:
        raise Unavailable("R is not installed")
    table = np.array(list(frame.values()), float)
    sizes = {"size": table.size, "rows": table.shape[1], "no_package": NO_PACKAGE}
    with tempfile.TemporaryDirectory() as folder:
        table.tofile(Path(folder, "table"))
        Path(folder, "names").write_text("\n".join(frame) + "\n")
        Path(folder, "run.R").write_text(SCRIPT.format(package=package, setup=setup, call=call, result=result, **sizes))
        done = subprocess.run([rscript, "run.R"], cwd=folder, stdout=subprocess.PIPE, text=True)
    if done.returncode == NO_PACKAGE:
        raise Unavailable(f"R lacks the package {package}")
    done.check_returncode()
    time, *values = map(float, done.stdout.split())
    return time, values
