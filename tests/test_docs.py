"""The code in the README, the manual, the docstrings and examples/ runs."""

import doctest
import re
import runpy
from pathlib import Path

import pytest

import fastnn

ROOT = Path(__file__).parents[1]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if PYTHON_BLOCK.search(page.read_text())], ids=lambda p: p.name
)
def test_page(page, tmp_path, monkeypatch):
    """A page's blocks run in order, as one program; their `assert`s hold the page's claims."""
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(PYTHON_BLOCK.findall(page.read_text())), page.name, "exec"), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("name", fastnn.__all__)
def test_docstring(name):
    public = getattr(fastnn, name)
    assert public.__doc__
    for example in doctest.DocTestFinder().find(public, name, globs={}):
        assert not doctest.DocTestRunner().run(example).failed


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example(script, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    assert re.search(r"\d", capsys.readouterr().out)
