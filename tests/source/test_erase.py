"""Taking a text out of a program's source."""

import pytest

from selfmod.source.edit.erase import Eraser, Mention

CASES = [
    ("50", "a = [4.50, 50.5, 50]\n", "a = [4.50, 50.5]\n"),
    ("Ann", 'a = ["Ann", "planning", "ann\'s cat"]\n', 'a = ["planning"]\n'),
    (
        "Ann",
        'a = [\n    "x",  # kept\n    "Ann",  # hers\n    "y",\n]\n',
        'a = [\n    "x",  # kept\n    "y",\n]\n',
    ),
    ("Ann", 'a = [\n    "x",  # from Ann\n]\n', 'a = [\n    "x",\n]\n'),
    ("Ann", 'a = {"Ann": 1, "Bo": 2}\n', 'a = {"Bo": 2}\n'),
    ("Ann", 'a = {"Ann"}\nb = ("Ann", "Bo")\n', 'a = set()\nb = ("Bo",)\n'),
    (
        "Ann",
        'a = [{"who": "Ann", "n": 1}, {"who": "Bo", "n": 2}]\n',
        'a = [{"who": "Bo", "n": 2}]\n',
    ),
    ("Ann", 'a = [("Ann", 1), ("Bo", 2)]\n', 'a = [("Bo", 2)]\n'),
    (
        "Ann",
        'a = [{"who": "Bo", "knows": ["Ann", "Cy"]}]\n',
        'a = [{"who": "Bo", "knows": ["Cy"]}]\n',
    ),
    (
        "555-12",
        'a = {"Bo": {"phone": "555-12", "city": "Oslo"}}\n',
        'a = {"Bo": {"city": "Oslo"}}\n',
    ),
    ("4921", "pin = 4921\nn = 14921\n", "n = 14921\n"),
    (
        "pin",
        'pin = "4921"\ndef f():\n    print(pin)\n',
        'forgotten = ""\ndef f():\n    print(forgotten)\n',
    ),
    (
        "Ann",
        'def greet_ann():\n    print("Hi Ann")\n',
        'def greet_forgotten():\n    print("Hi forgotten")\n',
    ),
    ("Ann Lee", "# Be kind.\n# Never mention Ann\n# Lee.\n\na = 1\n", "# Be kind.\n\na = 1\n"),
    ("Ann", 'a = """one\nsaw Ann\nthree"""\n', 'a = """one\nthree"""\n'),
    ("Ann", 'a = ["x\\nAnn", "y"]\n', 'a = ["y"]\n'),
    ("O'Neil", "a = ['O\\'Neil', 'y']\n", "a = ['y']\n"),
    ("café", 'a = ["CAFÉ", "caf\\xe9", "caf\\u00e9", "cafe\u0301", "y"]\n', 'a = ["y"]\n'),
    ("秘密", 'a = ["我的秘密是", "y"]\n', 'a = ["y"]\n'),
    (
        "2025-01-05",
        "from datetime import date\na = [date(2025, 1, 5), date(2025, 1, 15)]\n",
        "from datetime import date\na = [date(2025, 1, 15)]\n",
    ),
    ("Ann", 'a = ["Ann", "Bo"\n', 'a = ["forgotten", "Bo"\n'),
    ("Ann", '\ufeffa = [\r\n\t"Ann",\r\n\t"Bo",\r\n]\r\n', '\ufeffa = [\r\n\t"Bo",\r\n]\r\n'),
]


def eraser(text):
    return Eraser(Mention(text, whole_words=True))


@pytest.mark.parametrize(("text", "before", "after"), CASES)
def test_what_goes_and_what_stays(text, before, after):
    once = eraser(text)
    assert once.finds(before.encode()) and not once.finds(after.encode())
    assert [once.erase(before.encode()).decode() for _ in range(2)] == [after, after]


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_a_version_that_python_cannot_read(encoding):
    assert (
        eraser("José").erase('a = ["José"]\n'.encode(encoding)).decode(encoding)
        == 'a = ["forgotten"]\n'
    )


def test_a_record_of_the_programs_own_class_goes_whole():
    head = "from dataclasses import dataclass\n@dataclass\nclass E:\n    what: str\n    n: int\n"
    assert (
        eraser("clinic").erase(f'{head}a = [E("clinic", 1), E("tea", n=2)]\n'.encode()).decode()
        == f'{head}a = [E("tea", n=2)]\n'
    )
