"""Two sides' changes to one file."""

from pathlib import Path

import pytest

from selfmod.program.candidate import merge
from selfmod.program.runner import Runner
from selfmod.source.merge.facts import MergeRules

RECORD = "from dataclasses import dataclass\n\n\n@dataclass\nclass E:\n    what: str\n{}\n\nrows = [{}]\n"
AGREEING = {
    "two additions": ("a = [1]\n", "a = [1, 2]\n", "a = [1, 3]\n", "a = [1, 3, 2]\n"),
    "one word twice": (
        'a = ["x"]\n',
        'a = ["x", "y"]\n',
        'a = ["x", "y", "z"]\n',
        'a = ["x", "y", "z", "y"]\n',
    ),
    "one record twice": (
        "a = []\n",
        'a = [{"n": 1}]\nb = 1\n',
        'a = [{"n": 1}]\n',
        'a = [{"n": 1}, {"n": 1}]\nb = 1\n',
    ),
    "two fields": (
        'a = [{"k": "x", "m": 1, "n": 1}]\n',
        'a = [{"k": "x", "m": 2, "n": 1}]\n',
        'a = [{"k": "x", "m": 1, "n": 3}]\n',
        'a = [{"k": "x", "m": 2, "n": 3}]\n',
    ),
    "one removal twice": (
        'a = ["x", "y"]\n',
        'a = ["y"]\n',
        'a = ["y", "z"]\n',
        'a = ["y", "z"]\n',
    ),
    "sets": ("a = {1}\n", "a = {1, 2}\n", "a = {2, 3}\n", "a = {2, 3}\n"),
    "one new name twice": (
        "b = 1\n",
        'b = 1\na = {"x": 1}\n',
        'b = 1\na = {"y": 2}\n',
        'b = 1\na = {"y": 2, "x": 1}\n',
    ),
    "sorted and added to": ("a = [2, 1]\n", "a = [1, 2]\n", "a = [2, 1, 9]\n", "a = [1, 2, 9]\n"),
    "comments on new items": (
        "a = [\n    1,\n]\n",
        "a = [\n    1,\n    2,  # mine\n]\n",
        "a = [\n    1,\n    3,  # theirs\n]\n",
        "a = [\n    1,\n    3,  # theirs\n    2,  # mine\n]\n",
    ),
    "a comment on an old item": (
        "a = [\n    1,\n]\n",
        "a = [\n    1,  # mine\n]\n",
        "a = [\n    1,\n    3,\n]\n",
        "a = [\n    1,  # mine\n    3,\n]\n",
    ),
    "two comments on one line": (
        "b = 0\na = 1\n",
        "b = 0\na = 1  # mine\n",
        "b = 0\na = 1  # theirs\n",
        "b = 0\n# mine\na = 1  # theirs\n",
    ),
    "comments from both sides": (
        "a = [\n    1,\n    2,  # green\n]\n",
        "a = [\n    1,  # 2l\n    2,  # black\n]\n",
        "a = [\n    1,  # oat\n    2,  # green\n]\n",
        "a = [\n    1,  # oat  # 2l\n    2,  # black\n]\n",
    ),
    "a record in place of another": (
        'a = [{"t": "rent", "done": False}]\n',
        'a = [{"t": "tea", "done": False}]\n',
        'a = [{"t": "jam", "done": False}]\n',
        'a = [{"t": "jam", "done": False}, {"t": "tea", "done": False}]\n',
    ),
    "instructions": (
        "# One.\n\na = 1\n",
        "# One.\n# Two.\n\na = 1\n",
        "# One.\n# Three.\n\na = 1\n",
        "# One.\n# Three.\n# Two.\n\na = 1\n",
    ),
    "functions": (
        "a = 1\n",
        "a = 1\n\n\ndef f():\n    pass\n",
        "a = 1\n\n\ndef g():\n    pass\n",
        "a = 1\n\n\ndef g():\n    pass\n\n\ndef f():\n    pass\n",
    ),
    "a field and a record": (
        RECORD.format("", ""),
        RECORD.format("    n: int = 0\n", 'E("x", 2)'),
        RECORD.format("", 'E("y")'),
        RECORD.format("    n: int = 0\n", 'E("y"), E(what="x", n=2)'),
    ),
}
CLASHING = {
    "a": ("a = 1\n", "a = 2\n", "a = 3\n"),
    'a["x"]': ('a = {"x": 1, "y": 0}\n', 'a = {"y": 0}\n', 'a = {"x": 2, "y": 0}\n'),
    'a["at"]': ("a = {}\n", 'a = {"at": (1, 2)}\n', 'a = {"at": (3, 4)}\n'),
    "f": ("def f():\n    return 1\n", "def f():\n    return 2\n", "def f():\n    return 3\n"),
    "instructions": (
        "# Be brief.\n\na = 1\n",
        "# Use dollars.\n\na = 1\n",
        "# Prefer pounds.\n\na = 1\n",
    ),
    "top-level code": ("a = 1\nassert 1\n", "a = 1\nassert 2\n", "a = 1\nassert 3\n"),
}


def merged(texts, choose):
    runner = Runner(Path("program.py"))
    return merge(
        runner, *(runner.load(text.encode()) for text in texts), MergeRules(choose)
    ).outline.text


@pytest.mark.parametrize("name", AGREEING)
def test_changes_that_agree(name):
    *sides, expected = AGREEING[name]
    assert merged(sides, pytest.fail) == expected


@pytest.mark.parametrize("label", CLASHING)
def test_a_clash_is_settled_as_chosen(label):
    sides, asked = CLASHING[label], []
    for side, expected in (("mine", sides[1]), ("theirs", sides[2])):
        assert merged(sides, lambda clash, side=side: asked.append(clash.label) or side) == expected
    assert asked == [label, label]
