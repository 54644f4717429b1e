"""`ldbounds latex`."""

from typing import Annotated

import typer

from ldbounds.cli import options, reviewing


def command(
    paper: options.Paper,
    claim: Annotated[str | None, typer.Argument(metavar="CLAIM", help="By default, every claim.")] = None,
    as_printed: reviewing.AsPrinted = False,
    wide: Annotated[bool, typer.Option("--wide", help="Break formulas for a page of one column.")] = False,
    as_json: options.Json = False,
) -> None:
    """Print a claim and its proof as LaTeX.

    It needs the packages amsmath, amssymb and graphicx, and fits one column of two.

    Example: ldbounds latex xu2018 lemma3
    """
    from ldbounds.reports import latex

    options.show(latex(paper, claim, as_printed=as_printed, wide=wide), as_json)
