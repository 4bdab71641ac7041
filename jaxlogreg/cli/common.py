"""What both commands need."""

from argparse import Namespace
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path

from ..data.files.options import ReadOptions


def read_options(args: Namespace) -> ReadOptions:
    return ReadOptions(**{each.name: getattr(args, each.name) for each in fields(ReadOptions)})


def skipped_records(rows: int, skipped: Mapping[str, int]) -> list[str]:
    """A note that accounts for the records that are not rows."""
    causes = ", ".join(f"{cause}: {count:,}" for cause, count in skipped.items())
    total = sum(skipped.values())
    skips = f"{total:,} {'was' if total == 1 else 'were'} skipped"
    return [f"Of {rows + total:,} records, {rows:,} are rows and {skips} ({causes})."] if total else []


def check_destination(path: Path | None, *inputs: Path) -> None:
    """Before the work, not after it."""
    if path is None:
        return
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise ValueError(f"{path} is also an input, and would be overwritten. Choose another name.")
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"Cannot write {path}: name a file in a folder that exists.")
