"""The reminders seed's `due`, on what a model may have written."""

from harness import load

from selfmod.paths import seeds_folder

ADDED = """
reminders.append({"what": "call XYZ", "when": datetime(2001, 1, 2, 9, 0)})
reminders.append({"what": "as text", "when": "2001-01-02 09:00+01:00"})
reminders.append({"what": "later", "when": datetime(2099, 1, 2, 9, 0)})
reminders.append({"what": "unclear", "when": "soon"})
reminders.append("shapeless")
"""


def test_due_reminds_once_and_drops_nothing(capsys):
    program = load((seeds_folder() / "reminders.py").read_text() + ADDED)
    program["due"]()
    program["due"]()
    first, second, unclear, shapeless = capsys.readouterr().out.splitlines()
    assert (first, second) == ("call XYZ", "as text")
    assert "unclear" in unclear and "shapeless" in shapeless
    assert [kept["what"] for kept in program["reminders"]] == ["later"]
