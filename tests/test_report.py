"""`jaxlogreg fit --report`."""

import base64
import os
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.metrics import roc_auc_score

from jaxlogreg.cli import main
from tests.conftest import ROOT

FILE = ROOT / "data" / "generated_recovery.csv"
FRAME = pd.read_csv(FILE)


class Report(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.words, self.tags, self.addresses, self.figures = [], set(), [], {}
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.words)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag)
        self.addresses += [attributes[each] for each in ("src", "href") if each in attributes]
        if tag == "img":
            image = ElementTree.fromstring(base64.b64decode(attributes["src"].partition(",")[2]))
            self.figures[attributes["alt"]] = [each.text for each in image.findall(".//{*}text")]

    def handle_data(self, text):
        self.words += text.split()


@pytest.fixture
def report(tmp_path):
    def of(data, *options):
        if isinstance(data, pd.DataFrame):
            data.to_csv(tmp_path / "rows.csv", index=False)
            data = tmp_path / "rows.csv"
        assert main(["fit", str(data), "--report", str(tmp_path / "out.html"), *options]) == 0
        return Report(tmp_path / "out.html")

    return of


def test_the_page_holds_the_table_scores_figures_and_what_was_dropped(report):
    page = report(FILE, "--drop", "sex", "--drop", "ward", "--holdout", "0.3", "--skip", "2-3")
    rows = FRAME[2:].dropna()
    peer = smf.glm("readmitted ~ age + severity + called", rows, family=sm.families.Binomial()).fit()
    assert f"called {peer.params['called']:.4f}"[:-1] in page.text
    assert f"AUC {roc_auc_score(rows['readmitted'], peer.fittedvalues):.4f} 0.5000" in page.text
    assert "Held out" in page.text and "Left out 'patient'" in page.text
    assert "In the file 900 Skipped" in page.text
    assert f"Dropped for a missing value {898 - len(rows)} Used {len(rows)}" in page.text
    effects = [f"The effect of {name}" for name in ("severity", "age", "called")]
    assert list(page.figures) == ["Odds ratios", "ROC curve", "Calibration", "Influence", *effects]
    worst = np.argmax(peer.get_influence().cooks_distance[0])
    assert any(each.startswith(f"{rows.index[worst] - 2 + 1}: ") for each in page.figures["Influence"])
    assert all(each.startswith(("#", "data:")) for each in page.addresses)
    assert str(FILE.parent) not in page.text


def test_users_text_stays_text(report):
    names = ["<script>a</script>", r'"><b>$\c{$ &lt; {{ 1 }}', "</title>地域"]
    levels = FRAME["sex"].map({"female": "<i>$d$", "male": "$$"})
    page = report(pd.DataFrame(dict(zip(names, [FRAME["age"], levels, FRAME["readmitted"]]))))
    assert not page.tags & {"script", "b", "i"}
    assert all(name in page.text for name in names)
    assert {names[1], "<i>$d$", "$$", f"probability that {names[2]} = 1"} < set(
        page.figures[f"The effect of {names[1]}"]
    )


def test_counts_weights_and_offsets_reach_the_figures(report):
    rows = FRAME.groupby("age")["readmitted"].agg(events="sum", n="size").reset_index().assign(w=2, shift=0.5)
    page = report(rows, "--target", "events", "--trials", "n", "--weights", "w", "--offset", "shift", "--cov", "HC0")
    assert {"Influence", "The effect of age"} < page.figures.keys()
    assert "Trials n" in page.text and "Not drawn" not in page.text


@pytest.mark.parametrize(
    ("options", "absent", "reason"),
    [
        (["--alpha", "1"], "Influence", "Influence: A penalised or bounded fit has no leverage"),
        (["--stream"], "The effect of age", "need the rows in memory"),
        (["--formula", "readmitted ~ 1 | age"], "Influence", "no leverage for each row"),
        (["--link", "probit"], "Odds ratios", "Probit regression"),
    ],
)
def test_what_a_model_refuses_is_left_out(report, options, absent, reason):
    page = report(FRAME[["age", "readmitted"]], *options)
    assert absent not in page.figures and "Calibration" in page.figures
    assert reason in page.text


def test_warnings_and_columns_with_no_estimate_are_on_the_page(report):
    page = report(
        FRAME.assign(twice=2 * FRAME["age"], sure=FRAME["readmitted"])[["age", "twice", "sure", "readmitted"]]
    )
    assert "Warning:" in page.text
    assert "twice aliased" in page.text and "sure unbounded" in page.text


def test_it_never_overwrites_an_input_or_another_result(tmp_path, capsys):
    (data := tmp_path / "rows.csv").write_bytes(FILE.read_bytes())
    (link := tmp_path / "link.html").symlink_to(data)
    for options, message in [
        ([data], "also an input"),
        ([link], "also an input"),
        ([tmp_path / "a", "--save", tmp_path / "a"], "two results"),
        ([tmp_path / "nowhere" / "a.html"], "folder that exists"),
    ]:
        assert main(["fit", str(data), "--report", *map(str, options)]) == 1
        assert message in capsys.readouterr().err
    assert data.read_bytes() == FILE.read_bytes()


def test_a_failed_write_leaves_the_old_page(tmp_path, monkeypatch, capsys):
    def full(_):
        raise OSError("No space left on device")

    (old := tmp_path / "out.html").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    assert main(["fit", str(FILE), "--formula", "readmitted ~ 1", "--report", str(old)]) == 1
    assert "No space" in capsys.readouterr().err
    assert old.read_text() == "old" and list(tmp_path.iterdir()) == [old]
