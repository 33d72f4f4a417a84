"""Each lecture's plan fills its 80 minutes, and the index lists them all."""

import re

import pytest

from book.project import ROOT

COURSE = ROOT / "course"


def notes(number):
    text = "".join(path.read_text(encoding="utf-8") for path in COURSE.glob("lectures-*.md"))
    return text.split(f"(lecture-{number})=")[1].split("(lecture-")[0]


@pytest.mark.parametrize("number", range(1, 13))
def test_the_timings_fill_the_lecture(number):
    rows = re.findall(r"(?m)^\| (\d+)\D(\d+) \|", notes(number))
    starts, ends = ([int(minute) for minute in column] for column in zip(*rows, strict=True))
    assert [0, *ends] == [*starts, 80]
    assert sorted(set(ends)) == ends
    assert f"<lecture-{number}>" in (COURSE / "lectures.md").read_text(encoding="utf-8")
