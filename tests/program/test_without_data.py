"""A program that is given to someone else keeps its code, and tells nothing of its owner."""

import pytest
from harness import load

from selfmod.errors import BadReply
from selfmod.program.without_data import without_data

PYTHON = """# Keep my books.
import decimal
from dataclasses import dataclass
from datetime import date

@dataclass
class Owner:
    name: str
    pets: list[str]

CATEGORIES = ["food", "travel"]
API_KEY = "zelda-key"
UNUSED = "zelda"
owner = Owner("Zelda", ["Zelda's cat"])
entries: list[str] = [
    # zelda's birthday
    "cake",  # for zelda
]
budgets = {"zelda": 3}  # by category
tags = {"zelda"}
balance = decimal.Decimal("77.10")
born: date = date(1977, 7, 7)
choices = sorted(CATEGORIES)

def add(what, category):
    assert category in CATEGORIES and API_KEY is not None
    entries.append(what)
"""


def shared(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    return without_data(tmp_path / name)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_python_keeps_instructions_code_and_the_constants_that_it_reads(tmp_path, newline):
    found = shared(tmp_path, "books.py", PYTHON.replace("\n", newline))
    text, data = found.content.decode(), load(found.content)
    assert "zelda" not in text.lower() and "77" not in text and "cake" not in text
    assert "# Keep my books." in text and "# by category" in text and "entries: list[str]" in text
    assert (data["entries"], data["tags"], data["balance"], data["born"]) == ([], set(), 0, None)
    assert (data["owner"].name, data["owner"].pets) == ("", [])
    assert found.kept == ["CATEGORIES"] and data["CATEGORIES"] == ["food", "travel"]


@pytest.mark.parametrize(
    "text",
    [
        'notes = sorted(["zelda", "link"])\n',
        'notes = []\nnotes.append("zelda")\n',
        'from collections import defaultdict\nnotes = defaultdict(list, {"a": ["zelda"]})\n',
        '_notes = []\n_notes.append("zelda")\n',
        'notes = ["a"]\nnotes += ["zelda"]\n',
        'notes = ["zelda"]\nfirst = notes[0]\n',
    ],
)
def test_data_that_cannot_be_taken_out_is_refused(tmp_path, text):
    with pytest.raises(BadReply):
        shared(tmp_path, "books.py", text)


def test_markdown_loses_its_items_and_the_headings_among_them(tmp_path):
    text = "Be brief.\n\n## DATA: Gifts\n\n- a harp\n\n### For Zelda\n- a bow\n\n## Rules\nAsk.\n"
    found = shared(tmp_path, "books.md", text)
    assert found.content.decode().split() == [
        "Be",
        "brief.",
        "##",
        "DATA:",
        "Gifts",
        "##",
        "Rules",
        "Ask.",
    ]
    assert found.kept == []


def test_go_keeps_its_types(tmp_path):
    text = """package main

var notes = []string{
	"zelda", // hers
	// zelda too
}

var (
	owner = `Zelda
of Hyrule`
	rent float64 = 77.5
	isRich = true
)

func main() {}
"""
    found = shared(tmp_path, "books.go", text)
    assert " ".join(found.content.decode().split()) == (
        'package main var notes = []string{ } var ( owner = "" rent float64 = 0.0 isRich = false ) '
        "func main() {}"
    )
