"""Whole-number arithmetic that Python lacks."""


def ceil_div(a: int, b: int) -> int:
    """`a / b`, rounded up."""
    return (a + b - 1) // b
