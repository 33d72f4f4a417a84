import pytest

from book.markdown import Converter, ExportError

LABELS = {
    "thm": {"kind": "Lemma", "number": "2.3", "title": ""},
    "eq": {"kind": "Equation", "number": "2.1", "title": ""},
    "ex": {"kind": "Exercise", "number": "2.4", "title": ""},
    "ch": {"kind": "Chapter", "number": "5", "title": "Nets"},
}


@pytest.fixture
def convert():
    return Converter(LABELS, {"E": r"\mathbb{E}"}).cell


@pytest.mark.parametrize(
    ("myst", "plain"),
    [
        ("By {prf:ref}`thm` and {eq}`eq`.", "By Lemma 2.3 and (2.1)."),
        ("{numref}`ch`, {numref}`Part %s <ch>`, {ref}`ch`", "Chapter 5, Part 5, *Nets*"),
        ("{cite:t}`wang2020` {cite:p}`li2026`", "Wang and Isola (2020) (Li et al., 2026)"),
        (r"$\E_x \Eta \\E$", r"$\mathbb{E}_x \Eta \\E$"),
        ("(ch)=\n# Title\n\n$$\na\n+ b\n$$ (eq)", "# Title\n\n$$a + b \\tag{2.1}$$"),
        (r"`{eq}` and `\E` are code", r"`{eq}` and `\E` are code"),
        (
            ":::{prf:lemma} Name\n:label: thm\n\n$$\nx > 0\n$$\n:::",
            "> **Lemma 2.3 (Name)**\n>\n> $$x > 0$$",
        ),
        (
            ":::{admonition} Proof\n:class: dropdown\nClear.\n:::",
            "<details>\n<summary><b>Proof</b></summary>\n\nClear.\n\n</details>",
        ),
    ],
)
def test_conversion(convert, myst, plain):
    assert convert(myst) == plain


def test_a_chapter_numbers_its_sections_across_cells():
    convert = Converter(LABELS, {}, chapter="5").cell
    assert convert("# Nets\n\n## One\n\n### Aside") == "# 5. Nets\n\n## 5.1. One\n\n### Aside"
    assert convert("## Two") == "## 5.2. Two"


def test_a_solution_stays_folded_around_its_code(convert):
    before = convert(":::{solution-start} ex\n:::\n\nFirst.")
    after = convert("Second.\n\n:::{solution-end}\n:::\n\nOutside.")
    assert before.startswith("<details>\n<summary><b>Solution to Exercise 2.4</b>")
    assert before.endswith("First.\n\n</details>")
    assert after.startswith("<details>\n<summary><b>Solution to Exercise 2.4, continued")
    assert after.endswith("Second.\n\n</details>\n\nOutside.")


@pytest.mark.parametrize("myst", ["{glue}`x`", ":::{tab-set}\n:::", "{eq}`nowhere`"])
def test_what_a_notebook_cannot_show_is_refused(convert, myst):
    with pytest.raises(ExportError):
        convert(myst)
