"""Make the students' notebooks, or mark a folder of them."""

import argparse
import importlib.util
import io
import sys
from pathlib import Path

from book.project import BUILD
from coursework import source

SOLUTIONS = BUILD / "solutions"


def seed(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise argparse.ArgumentTypeError(f"must be a whole number from 0 up; got {text!r}")
    return int(text)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="python -m coursework", description=__doc__)
    commands = top.add_subparsers(dest="command", required=True)
    make = commands.add_parser("assignments", help="write the notebooks in course/assignments/")
    about = "mark every notebook in a folder; this runs the students' code"
    mark = commands.add_parser("mark", help=about, description=about)
    mark.add_argument("folder", type=Path, help="the submissions, at any depth and by any names")
    for command in (make, mark):
        command.add_argument(
            "--seed", type=seed, help="sets the numbers (default: that of course/assignments/)"
        )
    return top


def run(arguments: argparse.Namespace) -> None:
    if importlib.util.find_spec("nbgrader") is None:
        raise OSError("nbgrader is missing. Run: pip install -r requirements-extras.txt")
    from coursework import handout, marking

    chosen = source.current_seed(source.HANDOUTS) if arguments.seed is None else arguments.seed
    assignments = [source.load(path, chosen) for path in source.sources(source.SOURCES)]
    if not assignments:
        raise ValueError(f"{source.SOURCES} has no assignment-N.md.")
    if arguments.command == "mark":
        table = marking.mark_folder(arguments.folder, assignments)
        print(f"The marks are in {table}, beside a marked copy of each notebook.")
        return
    handout.write(handout.files(assignments), source.HANDOUTS)
    solved = {f"{a.name}.ipynb": handout.as_text(handout.instructor_copy(a)) for a in assignments}
    handout.write(solved, SOLUTIONS)
    print(f"Wrote {len(assignments)} assignments with seed {chosen} to {source.HANDOUTS}")
    print(f"Their solutions are in {SOLUTIONS}, which is outside the site.")


def main(argv: list[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # students' names, on a narrow console
    try:
        run(arguments)
    except (ValueError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. Any marks so far are saved.", file=sys.stderr)
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
