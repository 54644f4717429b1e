"""Tables of orders come from the bounds."""

from importlib.resources import files

import pytest

from ldbounds.checks.findings import Verdict
from ldbounds.checks.order_tables import claims_table, order_table
from ldbounds.formulas import read
from ldbounds.papers import load_paper


def orders_of(table):
    return {(cell.row, cell.column): cell.order and read(cell.order) for cell in table.cells}


def test_the_gradient_complexities():
    table, evidence, _ = order_table(load_paper("xu2018"), "complexities")
    assert orders_of(table) == {
        ("raginsky2017", "gld"): read("n/epsilon^4"),
        ("raginsky2017", "sgld"): read("1/epsilon^8"),
        ("xu2018", "gld"): read("n/epsilon"),
        ("xu2018", "sgld"): read("1/epsilon^5"),
        ("xu2018", "svrg-ld"): read("sqrt(n)/epsilon^(5/2)"),
    }
    assert [found.verdict for found in evidence.values()] == [Verdict.PROVED] * 5
    assert evidence["raginsky2017", "gld"].data["premises"] == ["raginsky2017:wasserstein-gld"]
    assert r"\frac{1}{\epsilon^{3}} \lesssim n \lesssim \frac{1}{\epsilon^{5}}" in table.cells[-1].note


def test_as_printed_only_one_entry_follows():
    _, evidence, _ = order_table(load_paper("xu2018", as_printed=True), "complexities")
    assert [place for place, found in evidence.items() if not found.verdict.fails] == [("xu2018", "gld")]


def test_changing_a_root_changes_the_entry(tmp_path):
    text = (files("ldbounds.derivations") / "xu2018.toml").read_text(encoding="utf-8")
    (tmp_path / "copy.toml").write_text(text.replace(r"K\eta\sqrt[4]{", r"K\eta\sqrt{"), encoding="utf-8")
    table, _, _ = order_table(load_paper(tmp_path / "copy.toml"), "complexities")
    assert orders_of(table)["xu2018", "sgld"] == read("1/epsilon^3")


def test_the_map_has_the_range_of_variance_reduction():
    _, _, figure = order_table(load_paper("xu2018"), "complexities")
    slopes = {
        region.label.partition(":")[0]: sorted(y for x, y in region.corners if x == 1)
        for region in figure.panels[-1].regions
    }
    assert (slopes["GLD"], slopes["SVRG-LD"], slopes["SGLD"][0]) == ([0, 3], [3, 5], 5)


def test_the_lectures_rates():
    rates = orders_of(order_table(load_paper("lee2022"), "rates")[0])
    assert rates["convex", "stochastic"] == rates["smooth-convex", "stochastic"] == read("1/sqrt(T)")
    assert (
        rates["smooth-convex", "deterministic"]
        == rates["smooth-strongly-convex", "stochastic"]
        == read("1/T")
    )
    assert rates["smooth-strongly-convex", "deterministic"] == read("(1 - mu/L)^T")


@pytest.mark.parametrize(
    ("stated", "verdict"), [("q/epsilon^2", "proved"), ("sqrt(q)/epsilon^2", "unsupported")]
)
def test_a_cited_claim_is_put_in_the_tables_symbols(tmp_path, stated, verdict):
    (tmp_path / "survey.toml").write_text(rf"""
format = 1
title = "A survey"
cites.lmc = "dalalyan2017"
symbols.q = {{ role = "large", means = "dimension" }}
symbols.epsilon = {{ role = "small" }}
symbols.m = {{ role = "large" }}
[tables.all]
symbols = ["q", "epsilon", "m"]
rows.one = "Dalalyan"
columns.lmc = "LMC"
cells = [{{ row = "one", column = "lmc", claim = "lmc:complexity", stated = '\tilde{{O}}({stated})' }}]
""")
    (cell,) = order_table(load_paper(tmp_path / "survey.toml"), "all")[0].cells
    assert (read(cell.order), cell.verdict) == (read("q/epsilon^2"), verdict)


def test_a_paper_without_a_table_gets_one_row_for_each_complexity():
    assert orders_of(claims_table(load_paper("dalalyan2017"))) == {
        ("complexity", "order"): read("p/epsilon^2")
    }


def test_a_paper_without_a_table_gets_one_of_its_complexities(cli):
    assert '"order": "p/epsilon^2"' in cli("table", "dalalyan2017", "--json").stdout
