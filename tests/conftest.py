import json
import subprocess
import sys
from pathlib import Path

import pytest

REFERENCE = Path(__file__).parent / "reference"


def pytest_generate_tests(metafunc):
    """`@pytest.mark.reference("constants")` runs a test once for each `case` in that reference file."""
    if marker := metafunc.definition.get_closest_marker("reference"):
        cases = json.loads((REFERENCE / f"{marker.args[0]}.json").read_text(encoding="utf-8"))["cases"]
        metafunc.parametrize("case", cases, ids=[case.get("id", str(i)) for i, case in enumerate(cases)])


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run the command line in this process, in an empty folder."""
    from ldbounds.cli.app import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ldbounds", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return subprocess.CompletedProcess(arguments, stop.value.code or 0, *capsys.readouterr())

    return run
