import html
import json
import os
import re
import subprocess

import pytest

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync --allow-file-access-from-files --enable-logging=stderr"
)
# The report has no script of its own, so a page beside it shows it in frames of two widths and measures it.
PROBE = """<!DOCTYPE html><body><iframe width="360" height="700" src="REPORT"></iframe>
<iframe width="1366" height="768" src="REPORT"></iframe><pre id="result"></pre><script>
onload = () => result.textContent = JSON.stringify([frames[0], frames[1]].map(frame => {
  const page = frame.document, all = selector => [...page.querySelectorAll(selector)];
  const box = element => element.getBoundingClientRect();
  const firstRemedy = box(page.querySelector(".attention .remedy")).bottom;
  all("details").forEach(details => details.open = true);
  const targets = all("[href^='#']").map(link => link.getAttribute("href").slice(1));
  return {
    firstRemedy,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    stacked: all("mfrac").map(f => box(f.children[0]).bottom <= box(f.children[1]).top + 1),
    panels: all("svg[role=img]").map(svg => box(svg).width / svg.viewBox.baseVal.width),
    requests: frame.performance.getEntriesByType("resource").map(entry => entry.name),
    dangling: targets.filter(id => !page.getElementById(id)),
    ids: all("[id]").map(element => element.id),
    injected: all("b, script, img, link[href^=http]").length,
    headings: all("h2").map(heading => heading.textContent),
  };
}));
</script>"""


@pytest.fixture(scope="module")
def browsed(program, written, tmp_path_factory):
    """What the report measures when narrow and when wide, and the browser's log."""
    folder = tmp_path_factory.mktemp("browser")
    (folder / "probe.html").write_text(PROBE.replace("REPORT", (written / "report.html").as_uri()))
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        program("chromium"),
        *FLAGS.split(),
        *as_root,
        f"--user-data-dir={folder / 'profile'}",
        "--dump-dom",
    ]
    result = subprocess.run(
        [*command, (folder / "probe.html").as_uri()], capture_output=True, encoding="utf-8", timeout=300
    )
    narrow, wide = json.loads(
        html.unescape(re.search('id="result">(.*?)</pre>', result.stdout, re.DOTALL)[1])
    )
    return {"narrow": narrow, "wide": wide, "log": result.stderr}


def test_formulas_are_typeset(browsed):
    assert len(browsed["wide"]["stacked"]) > 60 and all(browsed["wide"]["stacked"])


def test_nothing_is_fetched_and_nothing_is_logged(browsed, written):
    assert browsed["wide"]["requests"] == []
    assert "CONSOLE" not in browsed["log"]
    assert not re.search(r'(src|href)="(?!#|data:)', (written / "report.html").read_text(encoding="utf-8"))


def test_the_page_is_readable_when_narrow(browsed):
    assert browsed["narrow"]["overflow"] == browsed["wide"]["overflow"] == 0
    assert sorted(browsed["narrow"]["panels"])[1] > 1.1, "all panels but the diagram keep their type size"


def test_the_first_screen_says_what_to_do(browsed):
    assert 0 < browsed["wide"]["firstRemedy"] < 768


def test_links_and_panels_find_their_targets(browsed):
    assert browsed["wide"]["dangling"] == []
    assert len(set(browsed["wide"]["ids"])) == len(browsed["wide"]["ids"])


def test_a_title_stays_text(browsed):
    assert browsed["wide"]["injected"] == 0
    assert any(heading.startswith(r"<b>50% & _x_ \input{y}") for heading in browsed["wide"]["headings"])


def test_a_report_displays_in_a_notebook(saved):
    shown = saved._repr_html_()
    assert "<mroot>" in shown and "as transcribed" in shown and "<b>" not in shown
