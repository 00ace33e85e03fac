"""`log`, `show`, `replay` and `run --at`."""

import json
from html.parser import HTMLParser

import pytest
from harness import ADD_EGGS, BASE, WITH_EGGS, git, says
from in_process import cli, commit_by_hand, head, tell


@pytest.fixture
def story(chat, monkeypatch):
    turns = [
        ("2025-03-01T09:00", "add eggs", f"{ADD_EGGS}\n# HEY USER: Free range?"),
        ("2025-03-02T09:00", "Bob's number", 'phones = {"Bob": "555-1234"}'),
        ("2025-03-02T18:30", "he has a new one", 'phones["Bob"] = "555-0000"'),
        ("2025-03-09T09:00", "got them", 'groceries.remove("eggs")'),
    ]
    monkeypatch.setenv("GIT_AUTHOR_DATE", "2025-02-01T09:00")
    chat.program.current()
    for moment, request, reply in turns:
        monkeypatch.setenv("GIT_AUTHOR_DATE", moment)
        tell(chat, (request, reply))
    monkeypatch.delenv("GIT_AUTHOR_DATE")
    return chat.path


def facts(path, text):
    versions = json.loads(cli("log", path, "--json", "--fact", text).out)["versions"]
    return [(each["request"], *each["changes"]) for each in versions]


def test_log_has_requests_summaries_and_notes(story):
    assert '> add eggs\n+ groceries: "eggs"\nNote: Free range?\n' in cli("log", story).out
    versions = json.loads(cli("log", story, "--json").out)["versions"]
    assert [each["number"] for each in versions] == [5, 4, 3, 2, 1]
    assert versions[0]["commit"] == head(story)
    assert versions[3]["time"].startswith("2025-03-01T09:00")
    assert (versions[3]["kind"], versions[3]["notes"]) == ("turn", ["Free range?"])


def test_a_fact_comes_changes_and_goes(story):
    assert facts(story, "EGGS") == [
        ("got them", '- groceries: "eggs"'),
        ("add eggs", '+ groceries: "eggs"'),
    ]
    assert facts(story, "bob") == [
        ("he has a new one", '~ phones["Bob"]: "555-1234" → "555-0000"'),
        ("Bob's number", '+ phones["Bob"]: "555-1234"'),
    ]
    assert facts(story, "apples") == [("Start keeping program.py", '+ groceries: "apples"')]
    assert "No change mentions" in cli("log", story, "--fact", "caviar").out


def test_a_fact_that_no_summary_names_is_found(chat):
    tell(
        chat,
        ("many", 'rows = [{"n": f"row {n}", "day": date(2025, 1, n % 28 + 1)} for n in range(60)]'),
    )
    commit_by_hand(
        chat.path, chat.text.replace('"row 55"', '"gone"').replace('"milk"', '"oat milk"')
    )
    row = 'rows: {"n": "row 55", "day": date(2025, 1, 28)}'
    assert facts(chat.path, "row 55") == [("By hand", f"- {row}"), ("many", f"+ {row}")]
    assert facts(chat.path, "oat") == [("By hand", '+ groceries: "oat milk"')]
    assert [each[0] for each in facts(chat.path, "apples")] == ["Start keeping program.py"]
    assert len(facts(chat.path, "2025-01-28")[-1]) == 3


@pytest.mark.parametrize(
    ("version", "asked"),
    [
        ("2", "add eggs"),
        ("2025-03-02", "he has a new one"),
        ("2025-03-02 09:00", "Bob's number"),
        ("2025-03-08T23:00", "he has a new one"),
        ("today", "got them"),
    ],
)
def test_a_version_is_a_number_or_a_date(story, version, asked):
    assert f"> {asked}\n" in cli("show", story, version).out


def test_show_has_the_diff_or_the_exact_file(story):
    commit = git(story.parent, "rev-parse", "HEAD~3").strip()
    shown = cli("show", story, commit[:8].upper()).out
    assert '-groceries = ["apples", "milk"]\n+groceries = ["apples", "milk", "eggs"]\n' in shown
    assert cli("show", story, "--file", "2").out == WITH_EGGS
    assert "> got them" in cli("show", story).out


@pytest.mark.parametrize(
    ("version", "cause"),
    [
        ("9", "There are 5 versions"),
        ("0", "no version 0"),
        ("deadbeef", "no version deadbeef"),
        ("2020-01-01", "from 2025-02-01"),
        ("03/04/2025", "2025-03-31"),
        ("2025-13-01", "not a version"),
        ("", "not a version"),
    ],
)
def test_an_unknown_version(story, version, cause):
    for command in (
        ["show", story, version],
        ["undo", story, "--to", version],
        ["run", story, "--at", version, "count"],
    ):
        ran = cli(*command)
        assert (ran.status, cause in ran.err) == (2, True), ran.err


def test_run_at_runs_as_it_was_and_saves_nothing(story, chat):
    tell(chat, "def add(item):\n    groceries.append(item)")
    before = head(story)
    assert cli("run", story, "--at", "2", "count").out == "3\n"
    assert cli("run", story, "count", "--at=2025-02-20").out == "2\n"
    assert "no command `add`" in cli("run", story, "--at", "2", "add", "x").err
    assert "Not saved" in cli("run", story, "add", "tea", "--at", "6").err
    assert head(story) == before and "tea" not in chat.text


def test_piped_replay_tells_the_story_in_order(story):
    told = cli("replay", story).out
    assert [line for line in told.splitlines() if line[:1] == ">"][1:3] == [
        "> add eggs",
        "> Bob's number",
    ]
    assert f"{len(WITH_EGGS)} bytes" in told
    assert cli("replay", story, "5").out.count("\n> ") == 1


def test_replay_with_a_model_reports_where_the_data_differs(story, tmp_path):
    before, prompts = head(story), tmp_path / "prompts"
    model = f'cmd:sh -c \'cat >> {prompts}; echo "groceries.append(\\"eggs\\")"\''
    ran = cli("replay", story, "--model", model)
    assert ran.status == 1
    assert "same       2  add eggs\n" in ran.out
    assert (
        'different  4  he has a new one\n+ groceries: "eggs"\n~ phones["Bob"]: "555-0000" → "555-1234"\n'
        in ran.out
    )
    assert "4 requests: 1 same, 3 different." in ran.out
    assert "Now: Sunday 2025-03-02 18:30" in prompts.read_text()
    assert "- Bob's number => Saved" in prompts.read_text()
    assert head(story) == before and "Nothing is pending" in cli("pending").out
    assert (
        "failed     5" in cli("replay", story, "5", "--model", says("x = ("), "--retries", "0").out
    )


def test_replay_keeps_a_local_only_program_at_home(story, chat):
    commit_by_hand(story, f"# selfmod: local-only\n{chat.text}")
    ran = cli("replay", story, "--model", "claude-sonnet-5-6")
    assert ran.status == 2 and "local-only" in ran.err


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def test_the_page_keeps_text_as_text(chat, tmp_path, monkeypatch):
    hostile = '</title></svg><script>alert(1)</script><img src=x onerror="x"> &amp; $name'
    monkeypatch.setenv("GIT_AUTHOR_NAME", '" onload="x')
    tell(chat, (hostile, f"groceries.append({hostile!r})\n# HEY USER: {hostile}"))
    assert cli("log", chat.path, "--html", tmp_path / "t.html").status == 0
    page = Page((tmp_path / "t.html").read_text())
    assert {"svg", "path", "article"} <= page.tags
    assert (
        not {"script", "img", "link"} & page.tags
        and not {"src", "onerror", "onload"} & page.attributes
    )
    assert page.text.count(hostile) == 4
    assert cli("log", chat.path, "--html", chat.path).status == 2 and "def count" in chat.text


def test_an_old_version_that_does_not_parse(chat):
    chat.program.current()
    commit_by_hand(chat.path, BASE.replace('"milk"]', '"milk", "tea"').encode() + b"\xff")
    commit_by_hand(chat.path, WITH_EGGS, "Mended")
    assert '+groceries = ["apples", "milk", "tea"\n' in cli("show", chat.path, "2").out
    for command in (["undo"], ["undo", "2"], ["undo", "--to", "2"], ["run", "--at", "2", "count"]):
        ran = cli(command[0], chat.path, *command[1:])
        assert ran.status == 1 and "cannot be used. It does not compile" in ran.err
    assert chat.text == WITH_EGGS
    assert cli("undo", chat.path, "--to", "1", "--yes").status == 0 and chat.text == BASE
