"""Typesetting the book with XeLaTeX."""

import re
import shutil
import subprocess
import sys

from book.project import PDF

# What TeX must be able to find, and the Debian package that has it.
PROGRAMS = {"xelatex": "texlive-xetex", "latexmk": "latexmk"}
FILES = {
    "tcolorbox.sty": "texlive-latex-extra",
    "pzdr.tfm": "texlive-fonts-recommended",
    "texgyrepagella-regular.otf": "fonts-texgyre",
}
FONTS = {"FreeSerif": "fonts-freefont-otf", "DejaVu Sans Mono": "fonts-dejavu-core"}


def missing_packages() -> list[str]:
    def output(*command: str) -> bytes:
        found = shutil.which(command[0])
        return subprocess.run(command, capture_output=True).stdout if found else b""

    return [
        *(package for name, package in PROGRAMS.items() if not shutil.which(name)),
        *(package for name, package in FILES.items() if not output("kpsewhich", name)),
        *(package for name, package in FONTS.items() if not output("fc-list", name)),
    ]


def require_tex() -> None:
    if missing := missing_packages():
        sys.exit(
            "The PDF needs TeX. On Debian or Ubuntu, run:\n\n"
            f"    sudo apt-get install {' '.join(missing)}\n\n"
            "Elsewhere, install a full TeX Live, and the GNU FreeFont and DejaVu fonts."
        )


def typeset() -> None:
    command = ["latexmk", "-pdfxe", "-norc", "-interaction=nonstopmode", "-halt-on-error"]
    result = subprocess.run([*command, f"{PDF.stem}.tex"], cwd=PDF.parent, capture_output=True)
    log = PDF.with_suffix(".log")
    text = log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""
    # A character that the font lacks, or a reference that prints as ??, is only noted in the log.
    faults = sorted(
        set(
            re.findall(r"(?m)^(?:!.*\n.*\n.*|Missing character.*|LaTeX Warning: Reference.*)", text)
        )
    )
    if result.returncode or faults:
        sys.exit("\n".join([*faults, f"XeLaTeX failed. Its log is {log}"]))
