"""Runs the code of every page and notebook, each in an empty folder. Too slow for `tests/`."""

import re
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NOTEBOOKS = sorted(ROOT.glob("examples/*.ipynb"))
BLOCK = re.compile(r"^( *)```(.*)\n((?:.*\n)*?)\1```$", re.MULTILINE)
WIDGET = "application/vnd.jupyter.widget-view+json"
WIDGET_STATE = "application/vnd.jupyter.widget-state+json"


def python_of(page):
    """The page's Python blocks, each on its own lines, so that a traceback points into the page."""
    text, source = page.read_text("utf-8"), ""
    for block in BLOCK.finditer(text):
        if block[2] == "python":
            source += "\n" * (text.count("\n", 0, block.start(3)) - source.count("\n")) + block[3]
    return source


def test_no_code_block_escapes():
    languages = {(p.name, m[2]) for p in PAGES for m in BLOCK.finditer(p.read_text("utf-8"))}
    assert not {found for found in languages if found[1] not in ("python", "sh", "text")}
    assert NOTEBOOKS


@pytest.mark.parametrize("page", [*filter(python_of, PAGES)], ids=lambda page: page.name)
def test_page(page, tmp_path):
    # A sweep reports a failed run or measurement by a warning, so those count as errors.
    python = [sys.executable, "-W", "error::UserWarning", "-c"]
    program = f"exec(compile({python_of(page)!r}, {str(page)!r}, 'exec'))"
    subprocess.run([*python, program], cwd=tmp_path, check=True, timeout=900)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.name)
def test_notebook(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells), "notebooks are stored without outputs"
    nbclient.execute(notebook, cwd=tmp_path, timeout=900)
    nbformat.write(notebook, tmp_path / path.name)

    for cell in cells:
        shown = {kind for output in cell.outputs for kind in output.get("data", ())}
        text = "".join(
            o.get("text") or o.get("data", {}).get("text/plain", "") for o in cell.outputs
        )
        assert not [o.text for o in cell.outputs if o.get("name") == "stderr"], cell.source
        assert ("image/png" in shown) == ("op.plot." in cell.source or "plt." in cell.source)
        assert (WIDGET in shown) == bool(re.search(r"_sweep\(|op\.train\(", cell.source))
        assert not re.search(r"<Axes|<matplotlib| at 0x", text), cell.source

    outputs = [output for cell in cells for output in cell.outputs]
    assert any("text/html" in output.get("data", ()) for output in outputs)
    widgets = notebook.metadata.widgets[WIDGET_STATE]["state"].values()
    bars = [widget["state"] for widget in widgets if widget["model_name"] == "FloatProgressModel"]
    assert bars
    assert all(bar["bar_style"] == "success" for bar in bars)


def test_paper_1_redraws_from_its_summary(tmp_path):
    command = [sys.executable, ROOT / "examples/paper1.py", "cpu", "--redraw"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=900)
    folder = tmp_path / "runs/paper1/cpu"
    assert len([*folder.glob("figure-*.png")]) == 6
    # The page's places and their intervals are those that the analysis gives today.
    places = re.findall(r"\d,\d{3} \[[\d, ]+\]", (ROOT / "docs/paper-1.md").read_text("utf-8"))
    verdicts = (folder / "verdicts.txt").read_text("utf-8")
    assert places
    assert [place for place in places if place not in verdicts] == []
