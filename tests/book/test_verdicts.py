"""The rule behind a verdict, and that every table and figure of both papers has one."""

import re
from pathlib import Path

import nbformat
import numpy as np
import pytest
from scipy.stats import ttest_ind

from mtclib.book.experiments.results import results
from mtclib.book.verdicts import flow, mtcvae
from mtclib.book.verdicts.rule import WORDS, gap, lead, verdict_table

BOOK = Path(__file__).parents[2] / "book"


def numbered(kind, prefix, last):
    return {f"{kind} {prefix}{number}" for number in range(1, last + 1)}


PAPERS = {
    "12-mtcvae-experiments": {f"Table {n}" for n in ("I", "II", "III", "IV")}
    | {f"Table {letter}.1" for letter in "BCDE"}
    | numbered("Table", "F.", 6)
    | numbered("Figure", "", 8)
    | numbered("Figure", "D.", 8)
    | numbered("Figure", "E.", 12)
    | numbered("Figure", "G.", 20),
    "13-flow-experiments": numbered("Table", "", 3) | numbered("Figure", "", 11),
}


def named(where):
    """What "Table I; Figures G.1 to G.3, G.9" stands for."""
    for kind, items in re.findall(r"(Table|Figure)s? ([^;]+)", where):
        for item in items.split(", "):
            if span := re.fullmatch(r"(\D*)(\d+) to \1(\d+)", item):
                prefix, first, last = span.groups()
                yield from (f"{kind} {prefix}{n}" for n in range(int(first), int(last) + 1))
            else:
                yield f"{kind} {item}"


def verdicts(chapter):
    """The rows that the chapter shows. nbval checks that its code still gives them."""
    cells = nbformat.read(BOOK / f"{chapter}.ipynb", 4).cells
    outputs = [o.get("data", {}) for cell in cells for o in cell.get("outputs", ())]
    text = "\n".join(data.get("text/markdown", "") for data in outputs)
    return re.findall(r"^\| \*([^*]+)\.\* [^|]+ \| ([^|]+) \| ([^|]+) \|$", text, re.M)


@pytest.mark.parametrize("chapter", PAPERS)
def test_every_table_and_figure_has_a_verdict(chapter):
    assert {item for where, *_ in verdicts(chapter) for item in named(where)} == PAPERS[chapter]


@pytest.mark.parametrize("chapter", PAPERS)
def test_a_verdict_names_its_networks_and_is_no_stronger_than_its_runs(chapter):
    for where, networks, verdict in verdicts(chapter):
        words = set(re.findall(r"\*\*(.+?)\*\*", verdict))
        assert words and words <= set(WORDS), where
        if words - {"not run", "no claim"}:
            assert re.match("compact|published", networks), where
        else:
            assert len(verdict) > 30, f"{where} gives no reason"
        backed = re.findall(r"\*\*reproduced\*\* \(gap [^)]+ runs [3-9] and [3-9]\)", verdict)
        assert len(backed) == verdict.count("reproduced"), where


@pytest.mark.parametrize("paper", [mtcvae, flow])
def test_no_result_is_credited_to_the_published_networks_without_their_records(paper, tmp_path):
    rows = [row for row in paper.verdicts(tmp_path, "paper") if row[2] == "published"]
    assert len(rows) > 5
    for where, _, _, verdict in rows:
        assert set(re.findall(r"\*\*(.+?)\*\*", verdict)) == {"not run"}, where


def test_a_readers_holdouts_get_a_verdict_and_the_rest_stay_not_run(monkeypatch):
    def with_one_holdout(table, data, *records, **request):
        rows = results(table, data, *records, **request)
        if table == "mtcvae-f6":
            rows = {name: {} for name in rows}
        if (table, data) == ("mtcvae-f6", "lpc"):
            for name in (name for name in rows if name.endswith("motion")):
                rows[name] = {mtcvae.SCORE: [0.9 if name.startswith("MTC-VAE") else 0.6]}
        return rows

    monkeypatch.setattr(mtcvae, "results", with_one_holdout)
    (row,) = (row for row in mtcvae.verdicts() if row[0].startswith("Table F.6"))
    assert row[2] == "compact"
    assert row[3].startswith(
        "LPC, motion: **suggested** (gap +0.30, one run each). The rest: **not"
    )


@pytest.mark.parametrize("runs", [(3, 3), (3, 1), (2, 5)])
def test_the_margin_is_students(runs):
    rng = np.random.RandomState(0)
    ahead, behind = (rng.randn(count).tolist() for count in runs)
    found, interval = gap(ahead, behind), ttest_ind(ahead, behind).confidence_interval()
    assert (found.size - found.margin, found.size + found.margin) == pytest.approx(interval)


def test_only_repeated_seeds_on_both_sides_reproduce_a_claim():
    high, low = [0.90, 0.91, 0.92], [0.50, 0.51, 0.52]
    assert gap(high, low).word == "reproduced"
    assert (
        gap(high, low[:1]).word == gap(high[:2], low).word == gap([0.9], [0.5]).word == "suggested"
    )
    assert gap(low, high).word == gap([0.9], [0.85]).word == "not seen"
    assert gap([0.2, 0.9, 1.0], low).word == gap(high, low, least=0.5).word == "not seen"
    assert str(gap(high, [])) == "**not run**"


def test_a_lead_is_over_the_best_rival_and_needs_them_all():
    rows = {"A": {"s": [0.9]}, "A, short": {"s": [1.0]}, "B": {"s": [0.2]}, "C": {"s": [0.6]}}
    assert lead(rows, "A", "s").size == pytest.approx(0.3)
    assert lead(rows | {"D": {}}, "A", "s").word == "not run"


def test_a_verdict_needs_one_of_the_words():
    with pytest.raises(ValueError, match="Table I has none of the words"):
        verdict_table([("Table I", "It wins.", "compact", "yes")])
