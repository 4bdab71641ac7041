import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import jaxlogreg as jl
from tests.conftest import ROOT

FRAME = pd.read_csv(ROOT / "data" / "generated_recovery.csv").dropna()
FORMULAS = ["readmitted ~ called", "readmitted ~ severity + called + sex"]
DOSE, CURED = np.repeat([0.0, 1], 4), [0, 0, 0, 1, 0, 1, 1, 1]
AWKWARD = r"""[a] *b* _c_ `d` $e^2$ <i>f</i> &amp; g|h \k{ ~#% -- "l" 'm' www.n.org"""


class Cells(HTMLParser):
    """A table as a reader sees it."""

    def __init__(self, html):
        super().__init__()
        self.rows, self.tags, self.in_cell = [], set(), False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")
            self.in_cell = True

    def handle_endtag(self, tag):
        self.in_cell = self.in_cell and tag not in ("td", "th")

    def handle_data(self, text):
        if self.in_cell:
            self.rows[-1][-1] += text


def from_markdown(comparison):
    return Cells(MarkdownIt().enable(["table", "strikethrough"]).render(comparison.to_markdown()))


def fits(*formulas, **options):
    return [jl.fit_formula(each, FRAME, **options) for each in formulas]


def lines_of(comparison, name):
    """A named row's cells, and those below them."""
    rows = Cells(comparison.to_html()).rows
    place = [row[0] for row in rows].index(name)
    return [row[1:] for row in rows[place : place + 2]]


def test_terms_line_up_by_name_with_statsmodels_numbers():
    peers = [smf.logit(each, FRAME).fit(disp=0) for each in FORMULAS]
    table = jl.compare(fits(*FORMULAS))
    assert 0.001 < peers[1].pvalues["called"] < 0.01 < 0.05 < peers[0].pvalues["called"]
    assert lines_of(table, "called") == [
        [f"{peers[0].params['called']:.3f}", f"{peers[1].params['called']:.3f}**"],
        [f"({each.bse['called']:.3f})" for each in peers],
    ]
    assert lines_of(table, "severity")[0] == ["", f"{peers[1].params['severity']:.3f}***"]
    assert lines_of(table, "AIC") == [[f"{each.aic:.2f}" for each in peers], [f"{each.bic:.2f}" for each in peers]]
    assert table.table.loc[("(2)", "called"), "estimate"] == pytest.approx(peers[1].params["called"])
    assert "Model (2): Reference levels: sex = 'female'." in str(table)
    assert "cannot be compared" not in str(table)


def test_odds_ratios_have_their_own_intervals_and_a_spline_is_one_row():
    table = jl.compare(fits(FORMULAS[0], "readmitted ~ called + bs(age, df=4)"), True, decimals=2, stars=False)
    peer = smf.logit(FORMULAS[0], FRAME).fit(disp=0)
    ratio, low, high = np.exp([peer.params["called"], *peer.conf_int().loc["called"]])
    assert [line[0] for line in lines_of(table, "called")] == [f"{ratio:.2f}", f"({low:.2f}, {high:.2f})"]
    assert lines_of(table, "bs(age, df=4)")[0] == ["", "included"]
    assert not re.search(r"Intercept|\[1\]|\*", str(table))


def test_every_format_holds_the_same_cells():
    table = jl.compare(fits(*FORMULAS))
    rows = Cells(table.to_html()).rows
    assert from_markdown(table).rows == rows
    assert [line.split() for line in str(table).splitlines() if line.strip("-")][: len(rows)] == [
        " ".join(row).split() for row in rows
    ]
    plain = re.sub(r"\\rlap\{\$\^\{(\*+)\}\$\}", r"\1", table.to_latex()).replace("$-$", "-")
    latex_rows = [line.removesuffix(r"\\").split("&")[1:] for line in plain.splitlines() if line.endswith(r"\\")]
    assert [[cell.strip() for cell in row] for row in latex_rows] == [row[1:] for row in rows]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.just(AWKWARD) | st.text(sorted(set(AWKWARD + "!()@:/=")), min_size=1).filter(lambda text: text == text.strip())
)
def test_names_stay_text(name):
    table = jl.compare({name: jl.fit({name: DOSE}, CURED), "another": jl.fit({name: DOSE}, CURED, alpha=1)})
    for read in (Cells(table.to_html()), from_markdown(table)):
        assert read.rows[0] == ["", name, "another"]
        assert read.rows[3][0] == name
        assert read.tags <= {"div", "p", "span", "table", "thead", "tbody", "tr", "th", "td"}


def test_latex_spells_out_its_special_characters():
    latex = jl.compare([jl.fit({"[a_1] & 5% $x^2$ \\b{}#~<--\n": DOSE}, CURED)]).to_latex()
    assert (
        r"{[}a\_1{]} \& 5\% \$x\textasciicircum{}2\$ \textbackslash{}b\{\}\#\textasciitilde{}\textless{}-{}-"
        r"\textbackslash{}n & 2.197 \\"
    ) in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
def test_latex_compiles(tmp_path):
    latex = jl.compare({AWKWARD: jl.fit({AWKWARD: DOSE}, CURED), "b": fits("ward ~ severity")[0]}).to_latex()
    (tmp_path / "a.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{latex}\end{{document}}"
    )
    done = subprocess.run(["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_a_measure_that_a_model_lacks_is_blank_and_differences_are_noted():
    plain, ridge = fits(FORMULAS[0])[0], jl.fit_formula("readmitted ~ 0 + called", FRAME[:500], alpha=1)
    table = jl.compare({"plain": plain, "ridge": ridge})
    assert lines_of(table, "AIC")[0][1] == lines_of(table, "Intercept")[0][1] == lines_of(table, "called")[1][1] == ""
    assert "Model ridge: Penalty: L2 (ridge), alpha=1." in str(table)
    assert "cannot be compared" in table.to_markdown()
    assert "AIC" not in str(jl.compare([ridge]))


def test_classes_share_rows_only_under_one_reference():
    models = [*fits("ward ~ age"), *fits("ward ~ age", reference="medical")]
    rows = Cells(jl.compare(models).to_html()).rows
    place = rows.index(["'surgical' against 'medical'"])
    assert rows[place + 1][:2] == ["Intercept", ""] and ["'surgical' against 'cardiac'"] in rows


@pytest.mark.parametrize(("unit", "shown"), [(1e4, ["0.00022", "(0.00016)"]), (1e9, ["2.20e-09", "(1.63e-09)"])])
def test_a_small_effect_does_not_read_as_none(unit, shown):
    assert lines_of(jl.compare([jl.fit({"dose": DOSE * unit}, CURED)]), "dose") == [[each] for each in shown]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_terms_with_no_estimate_say_why():
    table = jl.compare([jl.fit({"dose": DOSE, "twice": 2 * DOSE}, CURED), jl.fit({"dose": DOSE}, DOSE)])
    assert lines_of(table, "dose")[0] == ["2.197", "+unbounded"]
    assert lines_of(table, "twice")[0] == ["aliased", ""]


def test_a_column_named_intercept_keeps_its_own_row():
    rows = Cells(jl.compare([jl.fit({"Intercept": DOSE}, CURED)]).to_html()).rows
    assert [row[1] for row in rows if row[0] == "Intercept"] == ["-1.099", "2.197"]


def test_groups_are_named_and_random_intercepts_have_a_row():
    mixed, absorbed = fits("readmitted ~ called + (1 | age)", "readmitted ~ called | ward")
    table = jl.compare([mixed, absorbed], odds_ratios=True)
    assert lines_of(table, "Std dev of age")[0] == [f"{mixed.group_sd['age']:.3f}", ""]
    assert "Absorbed: ward (3 levels)." in table.to_html()
    assert "cannot be compared" not in table.to_html()
    assert "cannot be compared" in jl.compare([absorbed, *fits("readmitted ~ called + strata(ward)")]).to_html()


def test_many_models_print_within_the_line():
    text = str(jl.compare(fits(*FORMULAS) * 5, odds_ratios=True))
    assert max(map(len, text.splitlines())) <= 80
    assert "(10)" in text


def test_mistakes_are_named():
    (model,) = fits(FORMULAS[0])
    for arguments, message in [
        ((model,), "list or a dict"),
        (([],), "no models"),
        (([model, model.summary()],), r"Model \(2\) is a Summary"),
        ((fits(FORMULAS[0], link="probit"), True), "probit link"),
        (([model], model), "one list"),
    ]:
        with pytest.raises(ValueError, match=message):
            jl.compare(*arguments)


def test_an_offset_and_weights_are_told_from_a_plain_fit():
    options = [{}, {"offset": "severity"}, {"weights": np.full(len(FRAME), 2)}]
    notes = str(jl.compare([jl.fit_formula(FORMULAS[0], FRAME, **each) for each in options]))
    assert "Model (2): Offset: severity." in notes and "Model (3): Frequency weights: given." in notes
