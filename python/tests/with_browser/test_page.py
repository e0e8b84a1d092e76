"""The page of `--html`, as Chromium shows it."""

import shutil
import subprocess
import sys

import pytest

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("google-chrome") or shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="it needs Chromium")

MARKUP = """</pre><img src=x onerror="document.title='run'"><script>document.title='run'</script>"""
TARGET = f"""
import sys
import numpy as np
from jagcheck.adapter import Adapter

adapter = Adapter({MARKUP!r}, valid_only=True, dtypes=["int32"], without=["rest"])

@adapter.op
def split_v(value, sizes, axis):
    print({MARKUP!r}, file=sys.stderr)
    raise ValueError({MARKUP!r})

@adapter.op
def row_cumsum(values, offsets, **options):
    return np.cumsum(values, 0, values.dtype)

adapter.serve()
"""
# The browser has no reason to look anything up, and this makes sure that it cannot.
OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking"]


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    (folder / "target.py").write_text(TARGET)
    flags = ["--seed=0", "--cases=40", "--small", "--html=page.html"]
    command = [sys.executable, "-m", "jagcheck", "check", f"--command={sys.executable} target.py"]
    assert subprocess.run([*command, *flags], cwd=folder, check=False).returncode == 1
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE).new_page()
        page.goto((folder / "page.html").as_uri())
        yield page


def test_a_targets_text_stays_text_and_nothing_is_loaded(page):
    assert page.title() == "jagcheck: failed" and page.locator("script, img").count() == 0
    assert page.locator("table th").nth(2).inner_text() == MARKUP
    assert page.evaluate("performance.getEntriesByType('resource').length") == 0


def test_the_table_leads_to_a_failure_whose_wrong_cell_stands_out(page):
    page.locator("tr", has_text="row_cumsum").get_by_role("link").click()
    failure = page.locator("section:target")
    rows = failure.locator("dt:text-is('values') + dd .row")
    assert rows.count() == 2 and rows.nth(0).bounding_box()["y"] < rows.nth(1).bounding_box()["y"]
    actual = failure.locator("dt:text-is('actual') + dd")
    assert actual.locator("code").count() == 2 and actual.locator("code mark").count() == 1
    colour = "it => getComputedStyle(it.firstElementChild ?? it).backgroundColor"
    assert len({cell.evaluate(colour) for cell in actual.locator("code").all()}) == 2


def test_the_classes_open(page):
    classes = page.locator("details", has_text="row_cumsum: ")
    empty_rows = classes.locator("th:text-is('empty-row')")
    assert not empty_rows.is_visible()
    classes.locator("summary").click()
    assert empty_rows.is_visible()


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
