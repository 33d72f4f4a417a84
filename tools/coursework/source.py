"""An assignment's one source, read into the notebook that has all the answers.

course/instructor/README.md describes the format.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jupytext
import numpy as np
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from book.colab import Repository
from book.markdown import Converter
from book.notebooks import KERNEL
from book.project import ROOT, macros

SOURCES = ROOT / "course" / "instructor"
HANDOUTS = ROOT / "course" / "assignments"
FORMAT_VERSION = 1
INSTALLER = "install"

HEADING = re.compile(r"^### Question (\d+\.\d+): (.+) \((\d+) marks\)$", re.MULTILINE)
CRITERION = re.compile(r"^\*For full marks:\* (.+)$", re.MULTILINE)
PLACEHOLDER = re.compile(r"<<(\w+)>>")
INSTRUCTIONS = """\
**How to work.** Run the cells in order. Replace each `YOUR CODE HERE` and `YOUR ANSWER HERE`, \
and keep the first line of the cell, by which the marker finds it. You may add cells. A check \
that passes is a good sign and no more, because the marker runs further cases. Write proofs in \
Markdown, with formulas between dollar signs. You may quote any result of the book.

**Before handing in,** restart and run everything; no cell may take more than a few seconds. Hand \
in the `.ipynb` file (on Colab: File, Download). This copy was made with seed {seed}."""


@dataclass(frozen=True)
class Question:
    number: str
    title: str
    marks: int
    criterion: str
    written: bool

    @property
    def answer(self) -> str:
        return cell_name("answer", self.number)

    @property
    def check(self) -> str:
        return cell_name("check", self.number)


@dataclass(frozen=True)
class Assignment:
    number: int
    seed: int
    questions: list[Question]
    solutions: NotebookNode

    @property
    def name(self) -> str:
        return f"assignment-{self.number}"


def cell_name(role: str, number: str) -> str:
    return f"{role.lower()}-{number.replace('.', '-')}"


def sources(folder: Path = SOURCES) -> list[Path]:
    return sorted(folder.glob("assignment-*.md"))


def current_seed(folder: Path = HANDOUTS) -> int:
    """The seed of the notebooks that the site offers, or 0 if there are none."""
    paths = sorted(folder.glob("assignment-*.ipynb"))
    try:
        seeds = {json.loads(path.read_bytes())["metadata"]["coursework"]["seed"] for path in paths}
    except (ValueError, KeyError):
        raise ValueError(f"A notebook in {folder} does not record its seed: name one.") from None
    if len(seeds) > 1:
        raise ValueError(f"The notebooks in {folder} have different seeds: name one.")
    return seeds.pop() if seeds else 0


def load(path: Path, seed: int) -> Assignment:
    """Draw the numbers for ``seed``, and fill them in."""
    try:
        return _load(path, seed)
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from None


def _load(path: Path, seed: int) -> Assignment:
    number = int(path.stem.removeprefix("assignment-"))
    values: dict[str, Any] = {"np": np, "rng": np.random.default_rng([seed, number])}
    converter = Converter({}, macros())
    installer = new_code_cell(Repository.from_config().first_cell(), metadata={"cellView": "form"})
    cells = [_named(installer, INSTALLER)]
    questions: list[Question] = []
    asked: tuple[str, str, int, str] | None = None
    given = 0
    for cell in jupytext.read(path, fmt="md:myst").cells:
        tags, is_code = cell.metadata.get("tags", []), cell.cell_type == "code"
        if "parameters" in tags:
            exec(cell.source, values)
            continue
        text = _filled(cell.source, values)
        if "answer" in tags:
            if asked is None:
                raise ValueError(f"This answer has no question heading of its own:\n{text}")
            questions.append(Question(*asked, written=not is_code))
            asked = None
            cells.append(_answer(questions[-1], text if is_code else converter.cell(text)))
        elif "check" in tags:
            if not questions or questions[-1].written:
                raise ValueError(f"This check follows no answer in code:\n{text}")
            cells.append(_check(questions[-1], text))
        elif is_code:
            given += 1
            label = f"{number}.{given}"
            cells.append(_named(new_code_cell(f"# Given {label}\n{text}"), f"given-{label}"))
        else:
            if asked and HEADING.search(text):
                raise ValueError(f"Question {asked[0]} has no cell with the tag 'answer'.")
            asked = asked or _heading(text, f"{number}.{len(questions) + 1}")
            text = converter.cell(text)
            if len(cells) == 1:
                text += "\n\n" + INSTRUCTIONS.format(seed=seed)
            cells.append(_named(new_markdown_cell(text), f"text-{number}-{len(cells)}"))
    if asked:
        raise ValueError(f"Question {asked[0]} has no cell with the tag 'answer'.")
    names = [cell.id for cell in cells]
    for question in questions:
        if not question.written and names.count(question.check) != 1:
            raise ValueError(f"Question {question.number} needs one cell with the tag 'check'.")
    record = {"format_version": FORMAT_VERSION, "assignment": number, "seed": seed}
    notebook = new_notebook(cells=cells, metadata={"kernelspec": KERNEL, "coursework": record})
    return Assignment(number, seed, questions, notebook)


def _filled(text: str, values: dict[str, Any]) -> str:
    if unknown := sorted(set(PLACEHOLDER.findall(text)) - set(values)):
        raise ValueError(f"No parameters cell above defines <<{unknown[0]}>>.")
    return PLACEHOLDER.sub(lambda match: str(values[match[1]]), text)


def _heading(text: str, expected: str) -> tuple[str, str, int, str] | None:
    headings, criteria = HEADING.findall(text), CRITERION.findall(text)
    if not headings:
        return None
    if len(headings) > 1 or headings[0][0] != expected or len(criteria) != 1:
        raise ValueError(
            f"The cell with Question {headings[0][0]} must hold one question, numbered "
            f"{expected}, and one line that starts with '*For full marks:*'."
        )
    return expected, headings[0][1], int(headings[0][2]), criteria[0]


def _answer(question: Question, text: str) -> NotebookNode:
    if question.written:
        source = f"**Answer {question.number}.**\n\nBEGIN SOLUTION\n\n{text}\n\nEND SOLUTION"
        return _named(new_markdown_cell(source), question.answer, True, question.marks)
    if "### BEGIN SOLUTION" not in text:
        raise ValueError(f"Answer {question.number} has no '### BEGIN SOLUTION' line.")
    return _named(new_code_cell(f"# Answer {question.number}\n{text}"), question.answer, True)


def _check(question: Question, text: str) -> NotebookNode:
    source = f'# Check {question.number}\n{text}\nprint("Check {question.number} passes.")'
    return _named(new_code_cell(source), question.check, marks=question.marks)


def _named(cell: NotebookNode, name: str, solution: bool = False, marks: int = 0) -> NotebookNode:
    """Give a cell its id, and the metadata by which nbgrader knows its part."""
    cell.id = name.replace(".", "-")
    cell.metadata.nbgrader = {
        "schema_version": 3,
        "grade_id": cell.id,
        "grade": marks > 0,
        "solution": solution,
        "locked": not solution,
        "task": False,
    } | ({"points": marks} if marks else {})
    return cell
