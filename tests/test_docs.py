"""Every example in the README, the docs and the docstrings runs."""

import doctest
import importlib
import re
import runpy
from pathlib import Path

import jax
import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SLOW_PAGES = ("ecosystem.md", "interface.md")  # they compile many programs


def containing(text, paths):
    found = [path for path in paths if text in path.read_text(encoding="utf-8")]
    marks = dict.fromkeys(SLOW_PAGES, pytest.mark.slow)
    cases = [pytest.param(path, id=path.name, marks=marks.get(path.name, ())) for path in found]
    return pytest.mark.parametrize("path", cases)


def as_script(page):
    """Join a page's Python blocks, each on the lines that it has in the page."""
    script = ""
    for block in PYTHON_BLOCK.finditer(page):
        script += "\n" * (page.count("\n", 0, block.start(1)) - script.count("\n")) + block[1]
    return script


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """An empty working folder. Whatever an example switches on or opens is undone after it."""
    monkeypatch.chdir(tmp_path)
    x64 = jax.config.jax_enable_x64
    yield tmp_path
    jax.config.update("jax_enable_x64", x64)
    plt.close("all")


@containing("```python", PAGES)
def test_the_python_blocks_of_a_page_run_as_one_script(path, scratch):
    script = scratch / f"{path.stem}_page.py"
    script.write_text(as_script(path.read_text(encoding="utf-8")), encoding="utf-8")
    assert script.stat().st_size
    # The pages are for JAX's default rules, which optax needs too.
    with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
        runpy.run_path(str(script), run_name="__main__")


@containing(">>> ", sorted(ROOT.glob("jaxsmooth/**/*.py")))
def test_docstring_examples_give_what_they_show(path, scratch):
    name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    result = doctest.testmod(importlib.import_module(name))
    assert result.attempted
    assert not result.failed


def test_links_between_pages_lead_somewhere():
    broken = [
        f"{page.name}: {target}"
        for page in PAGES
        for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text(encoding="utf-8"))
        if not (page.parent / target).exists()
    ]
    assert not broken
