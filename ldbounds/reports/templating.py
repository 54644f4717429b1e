"""Filling the templates. Their tags are `<% %>` and `<< >>`, since LaTeX is full of braces."""

from collections.abc import Callable, Mapping
from typing import Any

import jinja2

from ldbounds.checks.findings import Verdict
from ldbounds.reports import outline, tables


def render(template: str, filters: Mapping[str, Any], **context: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ldbounds.reports"),
        autoescape=template.endswith(".html"),
        undefined=jinja2.StrictUndefined,
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        comment_end_string="#>",
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    helpers: tuple[Callable[..., object], ...]
    helpers = (
        outline.tally,
        outline.headline,
        outline.heading,
        outline.count,
        outline.citation,
        outline.own_text,
        outline.own_command,
        outline.untitled,
    )
    helpers += (outline.step_latex, tables.beside, tables.numbers_table, tables.grid)
    environment.filters.update(filters)
    context |= {helper.__name__: helper for helper in helpers}
    environment.globals.update(context)
    environment.globals.update(Verdict=Verdict, meanings=outline.MEANINGS, methods=outline.METHODS)
    return environment.get_template(template).render()
