"""A text table reads the same in blocks of any size, and by the quick reading or the general one."""

import gzip
import random
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import jaxlogreg as jl
from jaxlogreg.data.files import cells, gathering, records, scan

BLOCKS = [150, 1500, 2**22]
GAPS = ["", "NA", "nan", "NULL", "?", "#N/A"]
NUMBERS = {
    "whole": lambda rng: str(rng.randint(-999, 999)),
    "binary": lambda rng: rng.choice("01"),
    "fraction": lambda rng: repr(rng.uniform(-1e4, 1e4)),
    "exponent": lambda rng: f"{rng.lognormvariate(0, 30):.4e}",
    "like thousands": lambda rng: f"{rng.uniform(1, 999):.3f}",
    "seldom a fraction": lambda rng: "2.5" if rng.random() < 0.02 else "0",
    "seldom odd": lambda rng: (
        rng.choice(["+1.234", ".5", "5.", "007", "-inf", "1E3"]) if rng.random() < 0.03 else "1.5"
    ),
}


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "CHARACTERS_PER_COLUMN", 1)

    def read(text, block, packed=False, **options):
        monkeypatch.setattr(scan, "BLOCK_CHARACTERS", block)
        path = tmp_path / ("table.csv.gz" if packed else "table.csv")
        path.write_bytes(gzip.compress(text.encode()) if packed else text.encode())
        return jl.read_table(path, **options)

    return read


def watched(monkeypatch, owner, name):
    """For each call, whether it gave a result."""
    real, calls = getattr(owner, name), []

    def counting(*arguments, **keywords):
        calls.append((result := real(*arguments, **keywords)) is not None)
        return result

    monkeypatch.setattr(owner, name, counting)
    return calls


def as_text(columns, separator=","):
    return "".join(separator.join(row) + "\n" for row in [columns, *zip(*columns.values())])


@pytest.mark.parametrize("block", BLOCKS)
def test_numbers_are_pythons_by_either_reading(block, read, monkeypatch):
    quick, enlarged = (
        watched(monkeypatch, cells, "_plain_numbers"),
        watched(monkeypatch, gathering.Gathered, "_enlarged"),
    )
    for seed in range(12):
        rng = random.Random(seed)
        mark, padding, gaps = rng.choice(".,"), rng.choice(["", "", " ", "\u00a0"]), rng.choice([0, 0.01, 0.3])
        columns = {"proof": ["0.5"] * 80}
        for name, draw in NUMBERS.items():
            columns[name] = [rng.choice(GAPS) if rng.random() < gaps else draw(rng) for _ in range(80)]
        written = {name: [padding + cell.replace(".", mark) for cell in column] for name, column in columns.items()}
        table = read(as_text(written, ";"), block, packed=seed % 2)
        for name, column in columns.items():
            assert_array_equal(table[name], [np.nan if cell in GAPS else float(cell) for cell in column], name)
    assert Counter(quick)[True] > Counter(quick)[False] > 0
    assert len(enlarged) > 12 or block == 2**22  # a packed file has more rows than its size suggests


@pytest.mark.parametrize("block", BLOCKS)
@pytest.mark.parametrize(
    ("usual", "late", "message"),
    [
        ("1.5", "NAN", "line 302 has 'NAN'"),
        ("1.5", "-nan", "line 302 has '-nan'"),
        ("1.5", "0x10", "line 302 has '0x10'"),
        ("1.5", "2,5", "line 302 has '2,5': the decimal mark is '.' elsewhere"),
        ("1.5", "2%", "mixes units: line 2 has '1.5', and line 302 has '2%'"),
    ],
)
def test_a_late_surprise_among_plain_numbers_is_reported(usual, late, message, block, read):
    with pytest.raises(ValueError, match=message):
        read(as_text({"x": [usual] * 300 + [late] + [usual] * 50, "g": ["a"] * 351}, ";"), block)


@pytest.mark.parametrize("block", BLOCKS)
def test_zeros_and_gaps_have_no_unit(block, read):
    table = read(as_text({"x": ["0", ""] * 300 + ["5%"], "g": ["a"] * 601}), block)
    assert table.x.count() == 301 and table.x.iloc[-1] > 0


@pytest.mark.parametrize("block", BLOCKS)
def test_a_few_numeric_codes_among_more_words_are_categories(block, read):
    written = ["01", "2"] * 200 + ["low", "high"] * 250
    assert read(as_text({"x": written, "g": ["a"] * 900}), block).x.tolist() == written


@pytest.mark.parametrize("block", BLOCKS)
@pytest.mark.parametrize("label", ["Total", "SUM", "all", "Gesamt", "Subtotal", "Summe", "overall", "Mean", "AVERAGE"])
def test_each_word_for_a_total_is_seen_in_the_middle_of_a_table(label, block, read):
    rows = [f"{'ab'[n % 2]},{n * n % 17 + 2},{n % 7 + 2.5}" for n in range(60)]
    sums = np.array([row.split(",")[1:] for row in rows[:30]], float).sum(0)
    with pytest.raises(ValueError, match="line 32 holds the totals"):
        read("\n".join(["g,u,v", *rows[:30], f"{label},{sums[0]},{sums[1]}", *rows[30:]]), block)


@pytest.mark.parametrize("quoted", [False, True])
def test_whitespace_parts_cells_as_python_does(quoted, read, monkeypatch):
    quick, rng = watched(monkeypatch, records, "_single_spaced"), random.Random(0)

    def gap(fewest):
        return "".join(rng.choices(" \t", k=rng.randint(fewest, 3)))

    lines = [gap(0) + "".join(f"{word}{rng.randrange(3)}{gap(word != 'w')}" for word in "uéw") for _ in range(200)]
    lines[50:50] = [" ", "\t", "", " \t "]
    text = "\n".join(['"a" b c' if quoted else "a b c", *lines])
    assert read(text, 2**22, separator=" ").to_numpy().tolist() == [line.split() for line in lines if line.strip()]
    assert bool(quick) != quoted


@pytest.mark.parametrize("block", BLOCKS)
def test_levels_are_judged_alike_when_their_matches_are_remembered(block, read):
    rng = random.Random(0)
    columns = {
        "answer": rng.choices(["TRUE", "false"], k=400),
        "price": rng.choices(["$5", "$1,200.50", "($3)"], k=400),
    }
    cells._matches.cache_clear()
    table = read(as_text(columns, ";"), block)
    assert table.answer.tolist() == [cell == "TRUE" for cell in columns["answer"]]
    assert table.price.tolist() == [{"$5": 5, "$1,200.50": 1200.5, "($3)": -3}[cell] for cell in columns["price"]]
    assert cells._matches.cache_info().hits
