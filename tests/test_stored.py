"""Files that users stored with a release open, whole, in this one. Never regenerate `stored/`."""

import json
from pathlib import Path

import ldbounds

STORED = Path(__file__).parent / "stored"


def test_a_format_1_paper_gives_its_verdicts():
    findings = ldbounds.check(STORED / "paper-1.toml", budget=0).findings
    assert {one.claim: one.verdict for one in findings} == {
        "rate": "proved",
        "dominance": "assumed",
        "fitted": "consistent",
        "steps:ours:gd": "proved",
    }


def test_a_format_1_report_renders_again_with_nothing_lost(tmp_path):
    ldbounds.report(source=STORED / "report-1.json", output=tmp_path)
    stored, again = (
        json.loads(path.read_bytes()) for path in (STORED / "report-1.json", tmp_path / "report.json")
    )
    assert again == stored
    assert "Stored paper" in (tmp_path / "report.html").read_text(encoding="utf-8")
