"""`ldbounds table`."""

from pathlib import Path
from typing import Annotated

import typer

from ldbounds.cli import options, reviewing


def command(
    paper: options.Paper,
    format: Annotated[
        str | None,
        typer.Option(
            metavar="text|markdown|latex|csv", help="By default text, or what the suffix of -o says."
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file.")
    ] = None,
    as_printed: reviewing.AsPrinted = False,
    as_json: options.Json = False,
) -> None:
    """Derive a paper's table of complexities, and set it beside the stated one.

    Example: ldbounds table xu2018 --format latex
    """
    from ldbounds.reports import table

    result = table(paper, as_printed=as_printed, output=output, format=format)
    if as_json:
        options.print_json(result.to_json())
    elif output is None:
        print(result.text(format or "text"), end="")
