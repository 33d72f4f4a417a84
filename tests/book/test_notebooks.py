"""The committed notebooks are what `make notebooks` would write, and nbval can fail on them."""

import ast
import os
import re
import shutil
import subprocess
import sys

import nbformat
import pytest

from book import builds, labels, notebooks
from book.project import NOTEBOOKS, ROOT, executable_pages, macros

every_page = pytest.mark.parametrize("page", executable_pages(), ids=lambda page: page.stem)


@pytest.fixture(scope="module")
def numbers(tmp_path_factory):
    """Today's numbering, from a build that executes and writes nothing."""
    build, _ = builds.build_partly("no page", tmp_path_factory.mktemp("numbers"), "dummy")
    return labels.load(build)


def stored(page):
    return nbformat.read(NOTEBOOKS / f"{page.stem}.ipynb", 4)


def outline(notebook):
    return [(cell.cell_type, cell.source, cell.metadata) for cell in notebook.cells]


def test_there_is_one_notebook_for_each_page_with_code():
    assert {p.stem for p in NOTEBOOKS.glob("*.ipynb")} == {p.stem for p in executable_pages()}


@every_page
def test_notebook_is_in_step_with_its_page(page, numbers):
    fresh = notebooks.convert(page, numbers)
    assert outline(stored(page)) == outline(fresh), "Out of step: run `make notebooks`."


@every_page
def test_notebook_has_no_raw_myst(page):
    text = "\n".join(cell.source for cell in stored(page).cells if cell.cell_type == "markdown")
    assert not re.findall(r"\{[\w:-]+\}`|^[> ]*(?::::|```\{|:\w+:|\([\w-]+\)=)", text, re.M)
    assert not set(re.findall(r"\\([A-Za-z]+)", text)) & set(macros())
    assert text.count("<details>") == text.count("</details>")


@every_page
def test_notebook_stores_text_and_no_images(page):
    cells = notebooks.code_cells(stored(page))
    outputs = [output for cell in cells for output in cell.outputs]
    assert outputs
    assert not [kind for output in outputs for kind in output.get("data", {}) if "image" in kind]


@every_page
def test_a_cell_that_nbval_ignores_asserts_or_calls_a_function_that_does(page):
    checks = ["assert "]
    for cell in notebooks.code_cells(stored(page)):
        if "nbval-ignore-output" in cell.metadata.get("tags", []):
            assert any(check in cell.source for check in checks), cell.source
        functions = [n for n in ast.parse(cell.source).body if isinstance(n, ast.FunctionDef)]
        checks += [f"{n.name}(" for n in functions if "assert " in ast.unparse(n)]


def test_a_wrong_constant_in_the_source_makes_nbval_fail(tmp_path):
    shutil.copytree(ROOT / "src", tmp_path / "src")
    module = tmp_path / "src/contrastive_theory/theory/calibration.py"
    module.write_bytes(module.read_bytes().replace(b'"sharp": 2 / 3', b'"sharp": 3 / 4'))
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "--color=no", "notebooks/differences-1.ipynb"],
        cwd=ROOT,
        env={**os.environ, "PYTHONPATH": str(tmp_path / "src")},
        capture_output=True,
        text=True,
    )
    assert re.search(r"\b1 failed, \d+ passed", result.stdout), result.stdout
    assert "the sharp bound" in result.stdout
