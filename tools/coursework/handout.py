"""What the students get: a notebook without the answers, and a rubric."""

import copy
import re
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbgrader.preprocessors import (
    CheckCellMetadata,
    ClearHiddenTests,
    ClearSolutions,
    ComputeChecksums,
    LockCells,
)

from coursework.source import Assignment

STEPS = (LockCells, ClearSolutions, ClearHiddenTests, ComputeChecksums, CheckCellMetadata)


def student_copy(assignment: Assignment) -> NotebookNode:
    notebook = copy.deepcopy(assignment.solutions)
    for step in STEPS:
        try:
            notebook, _ = step().preprocess(notebook, {})
        except RuntimeError as error:
            raise ValueError(f"{assignment.name}.md: {error}") from None
    return notebook


def model_answer(cell: NotebookNode) -> str:
    """A written answer, without the lines that tell nbgrader where it is."""
    return re.sub(r"\n\n(BEGIN|END) SOLUTION", "", cell.source)


def instructor_copy(assignment: Assignment) -> NotebookNode:
    notebook = copy.deepcopy(assignment.solutions)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = model_answer(cell)
    return notebook


def rubric(assignment: Assignment) -> str:
    rows = ["| Question | Marks | For full marks |", "|---|---|---|"]
    for q in assignment.questions:
        kind, criterion = "written" if q.written else "code", q.criterion
        rows.append(
            f"| {q.number} {q.title} ({kind}) | {q.marks} | {criterion[0].upper()}{criterion[1:]} |"
        )
    rows.append(f"| **Total** | **{sum(q.marks for q in assignment.questions)}** | |")
    return "\n".join(rows) + "\n"


def as_text(notebook: NotebookNode) -> str:
    return nbformat.writes(notebook) + "\n"


def files(assignments: list[Assignment]) -> dict[str, str]:
    """The name and text of each file in course/assignments/."""
    texts = {}
    for assignment in assignments:
        texts[f"{assignment.name}.ipynb"] = as_text(student_copy(assignment))
        texts[f"rubric-{assignment.number}.md"] = rubric(assignment)
    return texts


def write(texts: dict[str, str], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8", newline="\n")
