"""A page, and the outputs of its build, as a notebook for Colab and nbval."""

from pathlib import Path

import jupytext
import nbformat
from jupyter_cache import get_cache
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from book import citations, labels
from book.colab import Repository
from book.markdown import Converter, ExportError
from book.project import CACHE_FOLDER, NOTEBOOKS, macros

KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
HIDING_TAGS = {"hide-input", "hide-cell", "remove-input", "remove-cell"}


def code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def read_page(page: Path) -> NotebookNode:
    return jupytext.read(page, fmt="md:myst")


def convert(page: Path, numbers: labels.Labels) -> NotebookNode:
    """The notebook of ``page``, without outputs."""
    converter = Converter(numbers, macros())
    cells = []
    for cell in read_page(page).cells:
        if cell.cell_type == "code":
            tags = cell.metadata.get("tags", [])
            hidden = bool(converter.open_solution or HIDING_TAGS.intersection(tags))
            cells.append(_code(cell.source, hidden, [t for t in tags if t.startswith("nbval-")]))
        elif text := converter.cell(cell.source):
            cells.append(new_markdown_cell(text))
    chapter = next(
        (e["number"] for e in numbers.values() if _is_chapter(e, f"chapters/{page.stem}")), ""
    )
    if chapter:
        cells[0].source = cells[0].source.replace("# ", f"# {chapter}. ", 1)
    cells.insert(0, _code(Repository.from_config().first_cell(), True, []))
    if converter.cited:
        keys = sorted(converter.cited, key=lambda key: (citations.authors_and_year(key), key))
        entries = "\n".join(f"- {citations.full_reference(key)}" for key in keys)
        cells.append(new_markdown_cell(f"## References\n\n{entries}"))
    for place, cell in enumerate(cells):
        cell.id = f"cell-{place}"
    return new_notebook(cells=cells, metadata={"kernelspec": KERNEL})


def export(page: Path, build: Path) -> Path:
    """Write the notebook of ``page``, with the text outputs that it had in ``build``."""
    try:
        notebook = convert(page, labels.load(build))
    except ExportError as error:
        raise SystemExit(f"{page.name}: {error}") from None
    # Not from jupyter_execute/, where MyST-NB's merging of streams leaves lines doubled.
    _, executed = get_cache(build / CACHE_FOLDER).merge_match_into_notebook(read_page(page))
    cells = code_cells(notebook)
    for cell, ran in zip(cells[1:], code_cells(executed), strict=True):
        alt = ran.metadata.get("mystnb", {}).get("image", {}).get("alt", "")
        cell.outputs = [_without_images(output, alt) for output in _merged(ran.outputs)]
    # nbval skips the comparison for a cell that has no count.
    for count, cell in enumerate(cells, start=1):
        cell.execution_count = count
        for output in cell.outputs:
            if output.output_type == "execute_result":
                output.execution_count = count
    path = NOTEBOOKS / f"{page.stem}.ipynb"
    NOTEBOOKS.mkdir(exist_ok=True)
    path.write_text(nbformat.writes(notebook) + "\n", encoding="utf-8", newline="\n")
    return path


def _is_chapter(entry: dict[str, str], page: str) -> bool:
    return entry["kind"] == "Chapter" and entry["page"] == page and entry["number"].isdigit()


def _code(source: str, hidden: bool, tags: list[str]) -> NotebookNode:
    # Colab and Jupyter each have their own way to fold a cell's source.
    metadata = {"cellView": "form", "jupyter": {"source_hidden": True}} if hidden else {}
    return new_code_cell(source, metadata=metadata | ({"tags": tags} if tags else {}))


def _merged(outputs: list[NotebookNode]) -> list[NotebookNode]:
    """Join printed text, which the kernel splits wherever it happened to flush."""
    merged: list[NotebookNode] = []
    for output in outputs:
        if merged and output.output_type == "stream" and merged[-1].get("name") == output.name:
            merged[-1].text += output.text
        else:
            merged.append(output)
    return merged


def _without_images(output: NotebookNode, alt: str) -> NotebookNode:
    if not any(kind.startswith("image/") for kind in output.get("data", {})):
        return output
    text = output.data.get("text/plain", "")
    if not text.startswith("<Explorable"):
        text = f"<Figure: {' '.join(alt.split())}>"
    return new_output(output.output_type, data={"text/plain": f"{text} Run the cell to see it."})
