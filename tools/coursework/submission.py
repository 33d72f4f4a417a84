"""From whatever a student handed in to a notebook that can be marked.

Editors drop metadata and students edit, copy and delete cells. So the notebook that is marked is
built afresh from the source, and only the student's answers and added cells are carried into it.
"""

import copy
import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nbformat import NotebookNode, from_dict
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from coursework.handout import model_answer, student_copy
from coursework.source import INSTALLER, Assignment, cell_name

FIRST_LINE = re.compile(r"[\s#*]*(Answer|Check|Given) (\d+\.\d+)\b")
NAME = re.compile(r"(?:answer|check|given|text)-(\d+)-\d+")
SEED = re.compile(r"This copy was made with seed (\d+)\.")
INSTALL = re.compile(r"^([ \t]*)[!%][ \t]*(?:python3? -m )?(?:pip3?|conda|uv)\b.*$", re.MULTILINE)


class UnreadableError(ValueError):
    """A file that cannot be marked, and why."""


@dataclass(frozen=True)
class Cell:
    """A student's cell. ``name`` is the id that it claims, or empty."""

    name: str
    is_code: bool
    source: str
    attachments: dict[str, Any]


@dataclass(frozen=True)
class Script:
    """``notebook`` is ready to run. ``unanswered`` has the written questions left blank."""

    notebook: NotebookNode
    unanswered: set[str]
    notes: list[str]


def read(path: Path) -> list[Cell]:
    """The cells that have any text. The file's name and its outputs play no part."""
    try:
        cells = [_cell(raw) for raw in json.loads(path.read_bytes())["cells"]]
    except OSError as error:
        raise UnreadableError(f"cannot be read: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        if path.suffix.lower() == ".zip":
            raise UnreadableError("an archive: unpack it, and mark again") from None
        raise UnreadableError("not a notebook, or a damaged one: ask for the .ipynb") from None
    return [cell for cell in cells if cell.source.strip()]


def identify(cells: list[Cell], assignments: list[Assignment]) -> Assignment:
    """The assignment to which most of the cells belong."""
    votes = Counter(int(match[1]) for cell in cells if (match := NAME.fullmatch(cell.name)))
    best = max(assignments, key=lambda assignment: votes[assignment.number])
    if not votes[best.number]:
        raise UnreadableError("a notebook, but none of the assignments")
    return best


def rebuild(cells: list[Cell], assignment: Assignment) -> Script:
    blank = {cell.id: cell.source for cell in student_copy(assignment).cells}
    answers, after, before = _sort(cells, blank, assignment)
    written = {question.answer: question for question in assignment.questions if question.written}
    built: list[NotebookNode] = []
    unanswered, previous = set(), ""
    for original in assignment.solutions.cells:
        name = original.id
        if original.metadata.nbgrader.solution:
            built += map(_carried, answers[name] + after[name])
        elif name != INSTALLER:
            # An edited cell runs before the original, so that an import added to it still counts.
            built += [*map(_carried, before[name]), copy.deepcopy(original)]
            built += map(_carried, after[name])
        else:
            built += map(_carried, after[name])
        if name in written:
            # A proof is often typed beside its cell. Only a clear blank is given 0 unseen.
            near = before[previous] + after[previous] + answers[name] + after[name]
            if all(_same(cell.source, blank[name]) for cell in near):
                unanswered.add(written[name].number)
            model = model_answer(original).replace("**Answer", "**Model answer", 1)
            built.append(new_markdown_cell(f"---\n\n{model}\n\n---"))
        previous = name
    notebook = new_notebook(cells=built, metadata=copy.deepcopy(assignment.solutions.metadata))
    return Script(notebook, unanswered, _notes(cells, assignment, answers, before))


Slots = defaultdict[str, list[Cell]]


def _sort(
    cells: list[Cell], blank: dict[str, str], assignment: Assignment
) -> tuple[Slots, Slots, Slots]:
    """The answers, the cells added after each original, and the edited forms of each."""
    answers: Slots = defaultdict(list)
    after: Slots = defaultdict(list)
    edited: Slots = defaultdict(list)
    openings = {_opening(source): name for name, source in blank.items()}
    originals = {cell.id: cell for cell in assignment.solutions.cells}
    last = INSTALLER
    for cell in cells:
        name = cell.name if cell.name in blank else openings.get(_opening(cell.source))
        if name is None:
            after[last].append(cell)
            continue
        last = name
        if originals[name].metadata.nbgrader.solution:
            answers[name].append(cell)
        elif not (_same(cell.source, blank[name]) or _same(cell.source, originals[name].source)):
            edited[name].append(cell)
    for name, copies in answers.items():
        # A spare copy of the empty cell must not undo the answer.
        answers[name] = [c for c in copies if not _same(c.source, blank[name])] or copies
    return answers, after, edited


def _notes(cells: list[Cell], assignment: Assignment, answers: Slots, edited: Slots) -> list[str]:
    notes = []
    seeds = {match[1] for cell in cells if (match := SEED.search(cell.source))}
    other_seeds = seeds - {str(assignment.seed)}
    if other_seeds:
        notes.append(f"made with seed {min(other_seeds)}, but marked with seed {assignment.seed}")
    present = {cell.name for cell in cells}
    for question in assignment.questions:
        if not answers[question.answer]:
            notes.append(f"answer cell {question.number} not found")
        if not question.written and question.check not in present:
            notes.append(f"check {question.number} was deleted, and is restored")
        elif edited[question.check] and not other_seeds:
            notes.append(f"check {question.number} was edited, and is restored")
    return notes


def _cell(raw: dict[str, Any]) -> Cell:
    source = "".join(raw["source"]).encode("utf-8", "replace").decode("utf-8")
    source = source.replace("\r\n", "\n")
    name = ""
    if match := FIRST_LINE.match(source):
        name = cell_name(*match.groups())
    elif isinstance(metadata := raw.get("metadata"), dict):
        tag = metadata.get("nbgrader")
        name = str(tag.get("grade_id", "")) if isinstance(tag, dict) else ""
    attachments = raw.get("attachments")
    pictures = attachments if isinstance(attachments, dict) else {}
    return Cell(name, raw["cell_type"] == "code", source, pictures)


def _carried(cell: Cell) -> NotebookNode:
    if cell.is_code:
        # Colab users install things out of habit, and here it would change the marker's Python.
        return new_code_cell(INSTALL.sub(r"\1pass  # not installed when marking", cell.source))
    carried = new_markdown_cell(cell.source)
    if cell.attachments:
        carried.attachments = from_dict(cell.attachments)
    return carried


def _opening(source: str) -> str:
    return source.strip().partition("\n")[0].strip()


def _same(one: str, other: str) -> bool:
    return one.split() == other.split()
