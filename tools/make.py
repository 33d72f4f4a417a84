"""Set up .venv if it is missing or out of date, and run one of the book's tasks in it.

setup        only set up
book         execute the chapters and build _build/html, with warnings as errors
preview 03   execute, build and export one page, named by the start of its file name
notebooks    build the book, and regenerate notebooks/ from it
test         run the tests, the doctests and nbval
lint         run ruff and mypy
clean        delete _build
"""

# An old Python must get as far as the version check, so this file keeps to old syntax.
import hashlib
import os
import subprocess
import sys

ROOT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
VENV = os.path.join(ROOT, ".venv")
PYTHON = os.path.join(VENV, "Scripts/python.exe" if os.name == "nt" else "bin/python")
STAMP = os.path.join(VENV, "installed-from")


def read(path: str) -> bytes:
    with open(os.path.join(ROOT, path), "rb") as file:
        return file.read()


def set_up() -> None:
    # The path is part of the stamp because an editable install does not survive a move.
    recipe = read("requirements.txt") + read("pyproject.toml") + os.fsencode(ROOT)
    wanted = hashlib.sha256(recipe).hexdigest().encode()
    if os.path.exists(STAMP) and read(STAMP) == wanted:
        return
    print("Installing the book's requirements into .venv. The first time takes a few minutes.")
    sys.stdout.flush()
    has_pip = os.path.exists(PYTHON) and not subprocess.call([PYTHON, "-c", "import pip"])
    if not has_pip and subprocess.call([sys.executable, "-m", "venv", VENV]):
        sys.exit("Could not create .venv. On Debian or Ubuntu, install python3-venv.")
    if subprocess.call([PYTHON, "-m", "pip", "install", "-r", "requirements.txt"], cwd=ROOT):
        sys.exit("pip could not install requirements.txt: its message is above.")
    with open(STAMP, "wb") as file:
        file.write(wanted)


def main() -> int:
    version = tuple(sys.version_info[:2])
    if version < (3, 11):
        sys.exit(
            "The book needs Python 3.11 or later, and this is Python "
            + ".".join(map(str, version))
            + ". Name a newer one, as in: make book PYTHON=python3.12"
        )
    tasks = [line.split()[0] for line in __doc__.splitlines() if line.startswith("  ")]
    task = sys.argv[1] if sys.argv[1:] else "--help"
    if task not in tasks:
        print(__doc__)
        return 0 if task in ("-h", "--help") else 2
    if task == "clean":
        import shutil

        shutil.rmtree(os.path.join(ROOT, "_build"), ignore_errors=True)
        return 0
    set_up()
    if task == "setup":
        return 0
    return subprocess.call([PYTHON, "-m", "book", *sys.argv[1:]], cwd=os.path.join(ROOT, "tools"))


if __name__ == "__main__":
    sys.exit(main())
