"""`ldbounds eval`."""

from pathlib import Path
from typing import Annotated

import typer

from ldbounds.cli.options import Json, assignments, show


def command(
    formula: Annotated[str, typer.Argument(metavar="FORMULA", help="Plain text or LaTeX.")],
    at: Annotated[
        list[str] | None,
        typer.Option("--at", metavar="NAME=VALUE", help="A symbol's value. Repeat for each."),
    ] = None,
    digits: Annotated[int, typer.Option("--digits", help="Significant digits.")] = 20,
    macros: Annotated[
        Path | None,
        typer.Option("--macros", metavar="FILE", help="A LaTeX file whose macros the formula uses."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Evaluate a formula, without overflow or cancellation, and show how it was read.

    Example: ldbounds eval '1/(1 - exp(-2^(-d)))' --at d=100
    """
    from ldbounds.files import read_text
    from ldbounds.formulas import evaluate, read_macros
    from ldbounds.formulas.macros import MAX_FILE_BYTES

    preamble = read_macros(read_text(macros, MAX_FILE_BYTES)) if macros else None
    show(evaluate(formula, assignments(at, "--at"), digits, macros=preamble), as_json)
