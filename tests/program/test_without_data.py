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
        'notes, more = ["zelda"], []\n',
        'notes = more = ["zelda"]\n',
        'notes = "zelda link".split()\n',
        'NOTES = []\nNOTES.append("zelda")\n',
        'notes = []\ndef add(note):\n    notes.append(note)\nadd("zelda")\n',
        'import os\nAPI_KEY = os.environ.get("KEY", "zelda")\n',
        "import types\nowner = types.SimpleNamespace(born=1977)\n",
    ],
)
def test_data_that_cannot_be_taken_out_is_refused(tmp_path, text):
    with pytest.raises(BadReply):
        shared(tmp_path, "books.py", text)


def test_code_that_only_sets_things_up_goes_as_it_is(tmp_path):
    code = """import re
from collections import namedtuple
Row = namedtuple("Row", "day amount")
word = re.compile("[a-z]+")
prices.sort(reverse=True)
double = sum(prices) * 2
commands = {"show": lambda: print("all", prices)}
UNITS = "kg g".split()
"""
    found = shared(tmp_path, "books.py", f"prices = [77]\n{code}")
    assert (found.content.decode(), found.kept) == (f"prices = []\n{code}", ["UNITS"])


def test_capitals_do_not_keep_a_secret_or_what_code_changes(tmp_path):
    text = """PEOPLE = ["zelda"]
SMTP_PASS = "zelda"
MAX_TOKENS = 500
CONFIG = {"mail": {"apiKey": "zelda"}, "turkey": 4, "bus pass": 30}
def add(name):
    PEOPLE.append(name)
    print(SMTP_PASS, MAX_TOKENS, CONFIG)
"""
    found = shared(tmp_path, "books.py", text)
    assert b"zelda" not in found.content and found.kept == ["MAX_TOKENS", "CONFIG"]
    assert load(found.content)["CONFIG"] == {"mail": {"apiKey": ""}, "turkey": 4, "bus pass": 30}


def test_a_dict_keeps_the_keys_that_code_needs_and_a_value_loses_its_comments(tmp_path):
    text = """# Keep my lists.

lists = {
    "todo": ["call zelda"],  # zelda's
    "zelda": [],
}
# since zelda left
share = 2  # it was 3 with zelda

def add(what):
    lists["todo"].append(what / share)
"""
    found = shared(tmp_path, "books.py", text)
    assert b"zelda" not in found.content and b"# Keep my lists." in found.content
    assert (load(found.content)["lists"], found.to_set) == ({"todo": []}, ["share"])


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


def test_go_keeps_only_the_constants_that_it_reads(tmp_path):
    text = """package main
const (
	limit = 10
	apiKey = "zelda"
)
// zelda's
const owner = "zelda"
var none = []string{
	// zelda
}
func main() { println(limit, apiKey) }
"""
    found = shared(tmp_path, "books.go", text)
    assert b"zelda" not in found.content and found.kept == ["limit"]
    assert b'const owner = ""' in found.content


@pytest.mark.parametrize(
    "line",
    [
        'var a, b = "zelda", 2',
        'var a = strings.Fields("zelda link")',
        "var a = time.Date(1977, 7, 7, 0, 0, 0, 0, time.UTC)",
    ],
)
def test_go_data_that_cannot_be_taken_out_is_refused(tmp_path, line):
    with pytest.raises(BadReply, match="`a` may hold data"):
        shared(tmp_path, "books.go", f"package main\n{line}\nfunc main() {{}}\n")
