"""Sizes past which input is refused at once, before anything large is allocated."""

MOST_CLASSES = 10_000
MOST_COEFFICIENTS = 100_000_000  # classes x columns
MOST_ENCODED_COLUMNS = 1_000_000  # that a frame's categories or a formula may expand to
MOST_FORMULA_TERMS = 500_000  # products that a formula's operators may form
MOST_CROSSED_CATEGORIES = 10  # in one term; each doubles the work of coding it
MOST_BASIS_COLUMNS = 1_000  # of one spline
MOST_DEGREE = 50  # of a polynomial or spline
MOST_GROUPED_VALUES = 1_000_000_000  # rows x columns of a grouped model, which holds a dense copy of them
LARGEST_SD = 30.0  # of random intercepts: groups so far apart all but decide their rows
MOST_COVARIANCE_SIDE = 8_192  # parameters; also the limit of the checks for aliasing and separation


def check_limit(count: float, limit: int, what: str, remedy: str) -> None:
    if count > limit:
        raise ValueError(f"{int(count):,} {what} is past the limit of {limit:,}. {remedy}")


def check_class_count(count: int) -> None:
    check_limit(count, MOST_CLASSES, "classes in y", "Check that y is the label and not an identifier.")
