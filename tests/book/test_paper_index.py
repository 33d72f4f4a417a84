"""The index to the papers names real tests. The build checks its links into the book."""

import re

from book.project import CHAPTERS, ROOT

INDEX = (CHAPTERS / "paper-index.md").read_text(encoding="utf-8")

# The numbered statements of each paper, by section.
LI = {"3": 5, "4": 7, "A": 5, "B": 3, "D": 7, "E": 28}
HIEU = {"Definition": 3, "Theorem": 4, "Lemma": 1, "Corollary": 2, "Remark": 3}


def test_every_numbered_result_is_listed():
    li, hieu = (" ".join(re.findall(r"(?m)^\| ([^|]+)", part)) for part in INDEX.split("\n## Hieu"))
    wanted = {f"{section}.{i + 1}" for section, last in LI.items() for i in range(last)}
    assert wanted - set(re.findall(r"\w\.\d+", li)) == set()
    wanted = {f"{kind} {i + 1}" for kind, last in HIEU.items() for i in range(last)}
    assert wanted - set(re.findall(r"\w+ \d+", hieu)) == set()


def test_every_test_that_it_names_exists():
    named = re.findall(r"`(\w+)`<br> `([\w/]+\.py)`", INDEX)
    assert len(named) == INDEX.count("<br>") / 2 > 0
    for test, file in named:
        assert f"def {test}(" in (ROOT / "tests" / file).read_text(encoding="utf-8"), (file, test)
