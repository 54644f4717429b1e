"""Reviews as people and programs read them: terminal text, HTML, LaTeX, figures and JSON."""

from ldbounds.reports.checking import Check, check
from ldbounds.reports.reporting import Report, report
from ldbounds.reports.tabulating import Tables, table
from ldbounds.reports.typesetting import Statements, latex

__all__ = ["Check", "Report", "Statements", "Tables", "check", "latex", "report", "table"]
