import math
import os
import shutil

import pytest

from ldbounds.checks import findings as f
from ldbounds.reports import Report, report

HOSTILE = (
    r"<b>50% & _x_ \input{y} ~^#{ Erdős ≤ η² 中文 🙂 $5 or $6 $\input{y}$ $x^^5c$ $\text{<script>}$"
    " \x1b[31m"
)
LEMMA = (
    r"\left|\mathbb{E}F(Z_K) - \mathbb{E}F(X_K)\right| \le C_1 \Gamma K^{3/4} \eta"
    r" \sqrt[4]{\frac{L M^2 (n - B) \left(3 L \eta \beta (M^2 \Gamma + G^2) + d/2\right)}{B (n - 1)}}"
)
LONG_SUM = "x \\le " + " + ".join(rf"\frac{{a_{{{i}}} \eta^{{{i}}}}}{{\beta}}" for i in range(60))


def curve(label, function, role="measured", spread=0.0):
    x = [2.0**power for power in range(12)]
    y = [function(value) for value in x]
    band = {"low": [v * (1 - spread) for v in y], "high": [v * (1 + spread) for v in y]} if spread else {}
    return f.Series(label=label, x=x, y=y, role=role, **band)


def plot(factor, title=""):
    series = [
        curve("measured", lambda k: 1 / k**0.5, spread=0.3),
        curve("bound, $C = 1$", lambda k: factor / k**0.25, "bound"),
    ]
    return f.Plot(title=title, x_label="steps $K$", y_label=r"$\mathbb{E}F(x_K) - F^\star$", series=series)


def illustrations():
    grid = [i / 10 - 2 for i in range(41)]
    spiral = f.Series(
        label="descent",
        x=[1 + 0.9**k * math.cos(k) * 0.8 for k in range(40)],
        y=[0.9**k * math.sin(k) for k in range(40)],
    )
    paths = f.Paths(
        x=grid, y=grid, height=[[(x * x - 1) ** 2 + y * y for x in grid] for y in grid], paths=[spiral]
    )
    regions = [
        f.Region(label="full", corners=[(0, 0), (1, 0), (1, 3)]),
        f.Region(label="reduced", corners=[(0, 0), (1, 3), (1, 5)]),
        f.Region(label="stochastic", corners=[(0, 0), (1, 5), (0, 5)]),
    ]
    regimes = f.RegimeMap(x_label=r"$\log(1/\epsilon)$", y_label=r"$\log n$", regions=regions)
    routes = {
        "earlier": [("k", "t", "discretisation"), ("t", "pi", "ergodicity"), ("pi", "min", "model error")]
    }
    routes["this paper"] = [("k", "mu", "$I_1$"), ("mu", "pi", "$I_2$"), ("pi", "min", "$I_3$")]
    diagram = f.Diagram(
        nodes={"k": "$X_k$", "t": "$X(t)$", "mu": r"$X^\mu$", "pi": r"$X^\pi$", "min": "$x^*$"},
        arrows=[
            f.Arrow(start=a, end=b, label=text, route=r)
            for r, arrows in routes.items()
            for a, b, text in arrows
        ],
    )
    return [
        f.Figure(name="maps", caption="Paths and regimes.", panels=[paths, regimes]),
        f.Figure(name="routes", caption="Two decompositions.", panels=[diagram]),
    ]


def order_table(order=r"\tilde{O}\left(\frac{\sqrt{n}}{\epsilon^{5/2}}\right)"):
    cells = [
        f.Cell(
            row="ours",
            column="full",
            order="n/epsilon",
            latex=r"\frac{n}{\epsilon}",
            stated="n/epsilon",
            stated_latex=r"\frac{n}{\epsilon}",
            verdict="proved",
        ),
        f.Cell(
            row="ours",
            column="reduced",
            order="sqrt(n)/epsilon^(5/2)",
            latex=order,
            stated="sqrt(n)/epsilon",
            stated_latex=r"\frac{\sqrt{n}}{\epsilon}",
            verdict="unsupported",
            note=r"Where $\epsilon^{-3} \lesssim n$.",
        ),
        f.Cell(
            row="theirs",
            column="full",
            order="n/epsilon^4",
            latex=r"\frac{n}{\epsilon^4}",
            measured="slope $-0.51$",
        ),
    ]
    rows, columns = {"theirs": "Earlier work", "ours": "This paper"}, {"full": "Full", "reduced": "Reduced"}
    return f.OrderTable(
        name="cost",
        caption="Gradient complexity.",
        rows=rows,
        columns=columns,
        cells=cells,
        notes=["Logarithms aside."],
    )


def lemma(form, verdict, factor):
    rows = [
        [f"${2**i}$", rf"${1 + i / 100} \times 10^{{-{i}}}$", r"$-2.5$", "exact"]
        for i in range(50 if form == "stated" else 3)
    ]
    evidence = f.Evidence(
        method="measurement",
        verdict=verdict,
        summary=r"The bound is at least $3.2$ times the truth, at $\eta = 0.1$.",
        instance=r"$F(x) = x^2/2 + 2e^{-x^2}$, $\beta = 2$",
        notes=["The start is 0."],
        numbers=[
            f.Number(
                name="lemma1-M",
                label="$M$",
                low=2.99999999,
                high=3.00000001,
                method="intervals",
                certified=True,
            ),
            f.Number(name="lemma1-m", label="$m$", low=1.83e-8, high=1.87e-8, method="quadrature"),
        ],
        tables=[
            f.Table(
                name="lemma1",
                caption="Predicted against measured.",
                header=["$K$", "measured", "bound", "method"],
                rows=rows,
            )
        ],
        figures=[
            f.Figure(
                name="lemma1",
                caption="The error beside its bound.",
                panels=[plot(k * factor, "Double well") for k in (1, 1e6, 1e299)],
            )
        ],
    )
    return f.Finding(
        claim="lemma1",
        title="Lemma 1 (The distance between two chains)",
        form=form,
        verdict=verdict,
        summary="A witness has $I_3 = 2.691$ against $2.089$."
        if verdict == "refuted"
        else "Held at 120 points.",
        remedy=r"Write $b\beta/d$." * (verdict == "refuted"),
        statement="The outputs satisfy",
        formulas=[LEMMA, r"\Gamma = 2(1 + 1/m)(b + 2G^2 + d/\beta)"],
        assumptions=["Smoothness", r"$\eta \le 1/M$"],
        command="ldbounds check sample --claim lemma1 --at 'eta=1e-3'",
        evidence=[evidence],
    )


def sample_review():
    lines = [
        f.Line(
            left=r"\mathbb{E}\|x_{t+1} - x^\star\|^2",
            relation="=",
            right=r"\|x_t - x^\star\|^2 - 2\eta \langle \nabla F(x_t), x_t - x^\star \rangle"
            r" + \eta^2 \mathbb{E}\|g_t\|^2",
            reason="the update",
            holds=True,
        ),
        f.Line(
            relation=r"\le",
            right=r"(1 - 2\eta\mu) \|x_t - x^\star\|^2 + \eta^2 \sigma^2",
            reason=r"strong convexity gives only $1 - \eta\mu$",
            holds=False,
        ),
    ]
    proof = f.Evidence(
        method="proof",
        verdict="unsupported",
        summary="Line 2 fails.",
        derivations=[f.Derivation(name="theorem", caption="Proof.", lines=lines)],
    )
    theorem = f.Finding(
        claim="theorem",
        title="Theorem",
        verdict="unsupported",
        summary="Line 2 fails.",
        formulas=[LONG_SUM],
        premises=["lemma1", "other:lemma"],
        evidence=[proof],
    )
    return f.Review(
        paper="sample2020",
        title="Convergence of a Sample Algorithm",
        source={
            "author": "Paul Erdős and A. N. Other",
            "title": "A Sample",
            "booktitle": "Samples",
            "year": "2020",
        },
        cites={"other": {"author": "B. Other", "title": "Earlier", "journal": "Letters", "year": "2017"}},
        statements=[
            f.Statement(
                name="smooth",
                kind="assumption",
                title="Smoothness",
                text="For all $x$ and $y$,",
                formulas=[r"\|\nabla F(x) - \nabla F(y)\| \le M \|x - y\|"],
            )
        ],
        findings=[lemma("stated", "consistent", 3), lemma("printed", "refuted", 0.5), theorem],
        order_tables=[order_table()],
        figures=illustrations(),
    )


def hostile_review():
    """Every string that a user can write is HOSTILE."""
    text = HOSTILE
    series = [
        f.Series(
            label=text, x=[0, 1, 2, 3], y=[None, -1, 2, None], low=[0, -2, -1, None], high=[1, 1, 3, None]
        )
    ]
    table = f.Table(
        name="../" + text,
        caption=text,
        header=[text, "=1+1", "[x]"],
        rows=[["[1]", "@SUM(A1)", "w" * 150], ["*", text * 3]],
        notes=[text],
    )
    evidence = f.Evidence(
        method="runs",
        verdict="undecided",
        summary=text + "!",
        remedy=text + "?",
        instance=text,
        command=text,
        notes=[text],
        numbers=[f.Number(name=text, label=text, low=-1e308, high=1e308, method=text)],
        tables=[table],
        figures=[
            f.Figure(
                name=text,
                caption=text,
                panels=[f.Plot(title=text, x_label=text, y_label=text, series=series)],
            )
        ],
        derivations=[f.Derivation(name=text, caption=text, lines=[f.Line(right=text, reason=text)])],
    )
    formulas = [
        text,
        r"\frac{1}",
        r"\left( x",
        r"\sqrt{" + "abc" * 40 + "}",
        r"\frac{1}{" + "a + " * 60 + "b}",
    ]
    finding = f.Finding(
        claim=text,
        title=text,
        verdict="refuted",
        summary=text,
        remedy=text,
        statement=text,
        formulas=formulas,
        assumptions=[text],
        premises=[text],
        command=text + "x",
        evidence=[evidence],
    )
    return f.Review(
        paper=text,
        title=text,
        about=text,
        source={"author": text, "title": text, "url": text, text: text},
        findings=[finding],
    )


@pytest.fixture(scope="session")
def saved():
    return Report(versions={"ldbounds": "0.1.0"}, seed=7, reviews=[sample_review(), hostile_review()])


@pytest.fixture(scope="session")
def written(saved, tmp_path_factory):
    """The folder of a report on both reviews. Tests leave its files as they are."""
    folder = tmp_path_factory.mktemp("report")
    report(output=folder, source=saved)
    return folder


@pytest.fixture(scope="session")
def program():
    """The path of a program. Without it a test is skipped, except in CI."""

    def find(name):
        if path := shutil.which(name):
            return path
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on PATH")

    return find
