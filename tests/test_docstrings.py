"""Every public name says what its arguments mean, and has an example that runs."""

import doctest
import inspect
import re
import shutil
from functools import cached_property

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest

import jaxlogreg as jl
from tests.conftest import ROOT


def public_members(owner):
    """Its methods and properties. What it inherits is the package's own business."""
    return {
        f"{owner.__name__}.{name}": member
        for name, member in vars(owner).items()
        if not name.startswith("_") and (inspect.isfunction(member) or isinstance(member, property | cached_property))
    }


PUBLIC = {
    **{name: getattr(jl, name) for name in dir(jl)},
    **{f"plots.{name}": getattr(jl.plots, name) for name in jl.plots.__all__},
    **public_members(jl.Model),
    **public_members(jl.Summary),
}


def arguments(public):
    """For a class, those of the constructor that it defines, but not the fields that it inherits."""
    if inspect.isclass(public):
        if issubclass(public, Warning):
            return []
        inherited = {name for base in public.__mro__[1:] for name in inspect.get_annotations(base)}
        return [name for name in inspect.signature(public).parameters if name not in inherited]
    return [name for name in inspect.signature(public).parameters if name != "self"] if callable(public) else []


@pytest.mark.parametrize("name", PUBLIC)
def test_each_argument_is_named(name):
    description = (PUBLIC[name].__doc__ or "").partition("Example:")[0]
    assert description.strip()
    if "**options" in description:  # they are fit's
        description += jl.fit.__doc__.partition("Example:")[0]
    assert [each for each in arguments(PUBLIC[name]) if not re.search(rf"\b{each}\b", description)] == []


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name, tmp_path, monkeypatch):
    matplotlib.use("agg")
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    _, heading, text = inspect.cleandoc(PUBLIC[name].__doc__ or "").partition("Example:")
    example = doctest.DocTestParser().get_doctest(text, {"jl": jl, "np": np}, name, None, 0)
    assert heading and example.examples
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    failures = runner.run(example, out=report.append).failed
    plt.close("all")
    assert not failures, "".join(report)


def test_editors_are_told_of_each_name_that_loads():
    assert set(jl.__all__) == {*jl._HOME, "plots"}
