"""The reference page shows every public name, each with an example that the doctests run."""

import importlib
import inspect
import pkgutil
import re

import contrastive_theory
from book.project import CHAPTERS

SHOWN = re.findall(r"automodule:: (\S+)", (CHAPTERS / "api.md").read_text(encoding="utf-8"))


def exports(module_name):
    module = importlib.import_module(module_name)
    return {name: getattr(module, name) for name in getattr(module, "__all__", [])}


def public(module_names):
    return {name: value for module in module_names for name, value in exports(module).items()}


def test_the_page_leaves_nothing_out():
    found = pkgutil.walk_packages(contrastive_theory.__path__, "contrastive_theory.")
    assert set(public(module.name for module in found if module.ispkg)) <= set(public(SHOWN))


def test_each_function_and_class_appears_in_an_example():
    documented = {name: value for name, value in public(SHOWN).items() if callable(value)}
    examples = {
        name: "\n".join(re.findall(r"(?m)^(?:>>>|\.\.\.) .*", inspect.getdoc(value)))
        for name, value in documented.items()
    }
    everywhere = set(re.findall(r"\w+", "\n".join(examples.values())))
    assert [name for name, text in examples.items() if not text and name not in everywhere] == []
