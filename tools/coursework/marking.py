"""Marks a folder of submissions, and writes a table that a spreadsheet can open."""

import copy
import csv
import itertools
import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from nbformat import NotebookNode
from nbgrader.utils import determine_grade

from coursework import execution, submission
from coursework.source import FORMAT_VERSION, Assignment

SECONDS_FOR_A_CELL = 30
AWAITING = "awaiting"
RESULTS = re.compile(r"marked(-\d+)?")
TOTALS = ["code marks", "code out of", "awaiting a human mark", "out of"]


@dataclass
class Result:
    """``marks`` has a number for each question, or AWAITING. A refused file has none."""

    assignment: Assignment | None = None
    marks: dict[str, float | str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    notebook: NotebookNode | None = None

    def totals(self) -> list[float | str]:
        if self.assignment is None:
            return [""] * len(TOTALS)
        questions = self.assignment.questions
        return [
            sum(mark for mark in self.marks.values() if not isinstance(mark, str)),
            sum(q.marks for q in questions if not q.written),
            sum(q.marks for q in questions if self.marks[q.number] == AWAITING),
            sum(q.marks for q in questions),
        ]


def mark(path: Path, assignments: list[Assignment], seconds: int = SECONDS_FOR_A_CELL) -> Result:
    """Run one file, which executes the student's code, and mark it."""
    try:
        cells = submission.read(path)
        assignment = submission.identify(cells, assignments)
    except submission.UnreadableError as error:
        return Result(notes=[f"NOT MARKED: {error}"])
    script = submission.rebuild(cells, assignment)
    notes = script.notes + execution.run(script.notebook, seconds)
    by_name = {cell.id: cell for cell in script.notebook.cells}
    marks: dict[str, float | str] = {}
    for question in assignment.questions:
        if question.written:
            marks[question.number] = 0 if question.number in script.unanswered else AWAITING
        else:
            marks[question.number] = _earned(by_name[question.check])
    return Result(assignment, marks, notes, script.notebook)


def _earned(check: NotebookNode) -> int:
    # nbgrader gives nothing for a cell that warns, and a correct answer may make NumPy warn.
    errors_only = copy.copy(check)
    errors_only.outputs = [output for output in check.outputs if output.output_type == "error"]
    return round(determine_grade(errors_only)[0] or 0)


def submissions(folder: Path) -> list[Path]:
    """Every file at any depth, but for hidden ones and the results of earlier marking."""
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder.")
    found = []
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).parts
        hidden = any(part.startswith(".") or part == "__MACOSX" for part in parts)
        if path.is_file() and not hidden and not RESULTS.fullmatch(parts[0]):
            found.append(path)
    if not found:
        raise ValueError(f"{folder} holds no files to mark.")
    return found


def as_text(text: str) -> str:
    """Keep a spreadsheet from taking a file's name for a formula."""
    printable = "".join(c if c.isprintable() else "?" for c in text)
    return f"'{printable}" if printable.lstrip().startswith(("=", "+", "-", "@")) else printable


def mark_folder(
    folder: Path, assignments: list[Assignment], seconds: int = SECONDS_FOR_A_CELL
) -> Path:
    """Mark every file, and return the table's path. Earlier results are never overwritten."""
    paths = submissions(folder)
    names = itertools.chain(["marked"], (f"marked-{k}" for k in itertools.count(2)))
    results = next(folder / name for name in names if not (folder / name).exists())
    results.mkdir()
    print("Marking runs the students' code, with your permissions. Ctrl-C stops it.", flush=True)
    width = max(len(assignment.questions) for assignment in assignments)
    columns = ["file", "assignment", "seed", *(f"Q{k + 1}" for k in range(width)), *TOTALS]
    table = results / "marks.csv"
    # The byte-order mark tells Excel that this is UTF-8.
    with table.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow([*columns, "notes", "marked copy", "format version"])
        for place, path in enumerate(paths, start=1):
            result, name = mark(path, assignments, seconds), path.relative_to(folder).as_posix()
            about: list[int | str] = ["", ""]
            copy_name, summary = "", result.notes
            totals = result.totals()
            if result.assignment:
                about = [result.assignment.number, result.assignment.seed]
                copy_name = f"{place:03}-{re.sub(r'[^A-Za-z0-9]+', '-', name)[:60]}.ipynb"
                # Not nbformat.write, which would stop at a student's malformed attachment.
                text = json.dumps(result.notebook, indent=1)
                (results / copy_name).write_text(text, encoding="utf-8")
                summary = ["{} of {} for code, {} awaiting a human mark".format(*totals), *summary]
            marks = [*result.marks.values(), *[""] * (width - len(result.marks))]
            notes = "; ".join(result.notes)
            row = [as_text(name), *about, *marks, *totals, notes, copy_name, FORMAT_VERSION]
            writer.writerow(row)
            file.flush()
            print(f"[{place}/{len(paths)}] {as_text(name)}: {'; '.join(summary)}", flush=True)
    return table
