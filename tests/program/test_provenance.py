"""Who added a fact and when, over histories that real git holds."""

import stat
from datetime import UTC, datetime

import pytest
from harness import ANYTHING, Chat, git
from in_process import ALLOW_ALL, cli

from selfmod.program import version_links
from selfmod.program.provenance import Added, Provenance
from selfmod.program.subject import StoredProgram
from selfmod.source.values import Value

TODO = """from dataclasses import dataclass
from datetime import date
from decimal import Decimal

@dataclass
class Todo:
    what: str
    due: date | None = None
    done: bool = False

"""
ALLERGIC = '"I am allergic"'


class Edited:
    """A file that people commit with plain git, version N on day N."""

    def __init__(self, path, text="notes = []\n", root=None):
        self.path, self.root, self.day = path, root or path.parent, 0
        path.parent.mkdir(parents=True, exist_ok=True)
        git(self.root, "init", "-q")
        self.by("Seed", text)

    def by(self, author, text=None, message="Edit"):
        if text is not None:
            self.path.write_text(text)
        self.day += 1
        git(self.root, "add", "-A")
        stamp = f"--author={author} <x@example.com>", f"--date=2025-01-{self.day:02}T12:00Z"
        git(self.root, "commit", "-qm", message, *stamp)
        return self


@pytest.fixture
def edited(tmp_path):
    return Edited(tmp_path / "shared" / "program.py")


def added(path, name="notes", *outer, provenance=None):
    """The answer for each item of the collection at these positions under the name."""
    program = StoredProgram(path)
    holder = program.current().data[name]
    for at in outer:
        holder = holder.items[at]
    facts = [(name, item, (*outer, at)) for at, item in enumerate(holder.items)]
    provenance = provenance or Provenance(program, seconds=60)
    return provenance.added(facts if holder.is_collection else [(name, holder)])


def told(*arguments, **options):
    return [one and f"{one.author} {one.version}" for one in added(*arguments, **options)]


def text(words):
    return Value("str", words)


def caches(path):
    return list(path.parent.glob(".git/selfmod-provenance*"))


def test_a_list_on_one_line_that_is_then_laid_out_and_requoted(edited):
    edited.by("Ann", f"notes = [{ALLERGIC}]\n").by("Bob", f'notes = [{ALLERGIC}, "a, b]"]\n')
    edited.by(
        "Cy", "notes: list[str] = [\n    'I am '\n    'allergic',  # [\n    'a, b]', 'c'\n]\n"
    )
    assert told(edited.path) == ["Ann 2", "Bob 3", "Cy 4"]
    assert added(edited.path)[0] == Added(datetime(2025, 1, 2, 12, tzinfo=UTC), "Ann", 2)


@pytest.mark.parametrize(
    ("before", "after", "name", "outer"),
    [
        (f"notes = [{ALLERGIC}]", f"health = [{ALLERGIC}]", "health", ()),
        (f"notes = [{ALLERGIC}]", f"notes = {{{ALLERGIC}}}", "notes", ()),
        (f"notes = [{ALLERGIC}]", f"notes = {{'health': [{ALLERGIC}]}}", "notes", (0,)),
        (f"notes = [{ALLERGIC}]", f"notes = {{'health': {ALLERGIC}}}", "notes", ()),
        (f"notes = [{ALLERGIC}]", f"notes = [Todo({ALLERGIC}, date(2025, 1, 1))]", "notes", ()),
        (f"notes = [{ALLERGIC}]", f"notes = [Todo({ALLERGIC})]", "notes", (0,)),
        (f"notes = [{ALLERGIC}]", f"health = {ALLERGIC}", "health", ()),
        (f"notes = {{'a': [{ALLERGIC}]}}", f"notes = [{ALLERGIC}]", "notes", ()),
        ("notes = ['Ann: I am allergic']", f"notes = [('Ann', {ALLERGIC})]", "notes", ()),
        ("notes = [Todo('tax')]", "notes = [Todo(what='tax', due=None, done=True)]", "notes", ()),
        ("notes = [Todo('tax')]", "notes = []\ndone = [Todo('tax', None, True)]", "done", ()),
        ("notes = [{'a': 'tax'}]", "notes = [{'a': 'tax', 'rank': 'high'}]", "notes", ()),
        (
            "notes = [{'text': 'tax', 'on': '2025-04-01'}]",
            "notes = [Todo('tax', date(2025, 4, 1))]",
            "notes",
            (),
        ),
        ("notes = [('a b', [1])]", 'notes = [(  # ok\n"a b", [\n1,\n],\n)]', "notes", (0,)),
        ("notes = [('tea', 12.5)]", "notes = [('tea', Decimal('12.50'))]", "notes", ()),
        (
            "notes = [{'a': 'tax'}, {'a': 'tea'}]",
            "notes = [{'a': 'tax', 'b': 'old notes'}, {'a': 'tea', 'b': 'old notes'}]",
            "notes",
            (),
        ),
    ],
)
def test_a_fact_that_is_reshaped_or_moved_stays_its_tellers(edited, before, after, name, outer):
    edited.by("Ann", f"{TODO}{before}\n").by("Bob", f"{TODO}{after}\n")
    assert told(edited.path, name, *outer)[0] == "Ann 2"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("'Paris'", "'Rome'", "Bob 3"),
        ("date(2025, 1, 1)", "date(2025, 1, 2)", "Bob 3"),
        ("{'my home city': 'Paris'}", "{'my home city': 'Rome'}", "Bob 3"),
        ("{'nuts': False}", "{'nuts': True}", "Bob 3"),
        ("{'a': 'x', 'b': 'y'}", "{'a': 'y', 'b': 'x'}", "Bob 3"),
        ("['a b']", "['ab']", "Bob 3"),
        ("['a # b']", "['a # c']", "Bob 3"),
        ("['buy milk']", "['buy eggs']", "Bob 3"),
        ("['I am alergic to nuts']", "['I am allergic to nuts']", "Ann and Bob 3"),
        ("['我对花生过敏']", "['我对花生很过敏']", "Ann and Bob 3"),
        ("['my blood is A+']", "['my blood is A-']", "Ann and Bob 3"),
        ("[('tea', 3)]", "[('tea', 4)]", "Ann and Bob 3"),
        ("[{'by': 'Al', 'to': 'Cy'}]", "[{'by': 'Cy', 'to': 'Al'}]", "Ann and Bob 3"),
        ("[{'a': 'Cy'}]", "[{'a': 'Cy', 'b': 'I owe her'}]", "Ann and Bob 3"),
        ("{'Cy': ['nuts']}", "{'Cy': ['nuts', 'soy']}", "Ann and Bob 3"),
    ],
)
def test_a_changed_value_has_the_time_of_the_change(edited, before, after, expected):
    edited.by("Ann", f"{TODO}notes = {before}\n").by("Bob", f"{TODO}notes = {after}\n")
    assert told(edited.path)[0] == expected


def test_each_part_of_a_changed_item_has_its_own_teller(edited):
    edited.by("Ann", "notes = {'Cy': {'city': 'Paris', 'likes': ['tea']}}\n")
    edited.by("Bob", "notes = {'Al': {}, 'Cy': {'likes': ['jam', \"tea\"], 'city': 'Rome'}}\n")
    assert told(edited.path, "notes", 1) == ["Ann and Bob 3", "Bob 3"]
    assert told(edited.path, "notes", 1, 0) == ["Bob 3", "Ann 2"]


def test_a_group_of_two_peoples_facts_is_neither_ones_alone(edited):
    edited.by("Ann", f"notes = [{ALLERGIC}]\n").by("Bob", f"notes = [{ALLERGIC}, 'I run']\n")
    edited.by("Cy", f"notes = {{'health': [{ALLERGIC}, 'I run']}}\n")
    assert told(edited.path) == [None]
    assert told(edited.path, "notes", 0) == ["Ann 2", "Bob 3"]


def test_a_payment_for_a_grocery_is_not_by_who_listed_that(edited):
    edited.by("Ann", "notes = ['milk']\npaid = []\n")
    edited.by("Bob", "notes = []\npaid = [('milk', 3)]\n")
    assert told(edited.path, "paid") == [None]


def test_a_change_to_a_fact_of_unknown_origin_is_not_the_changers_alone(tmp_path):
    edited = Edited(tmp_path / "program.py", "notes = ['I am alergic']\n")
    assert told(edited.by("Bob", f"notes = [{ALLERGIC}]\n").path) == ["someone and Bob 2"]


def test_a_field_left_to_its_default_was_not_told(edited):
    edited.by("Ann", f"{TODO}notes = [Todo('tax', done=True)]\n")
    assert told(edited.path, "notes", 0) == ["Ann 2", None, "Ann 2"]


def test_a_fact_told_again_is_the_later_tellers(edited):
    edited.by("Ann", "notes = ['a']\n").by("Ann", "notes = []\n").by("Bob", "notes = ['a']\n")
    assert told(edited.path) == ["Bob 4"]


def test_equal_facts_are_told_apart_by_position(edited):
    edited.by("Ann", "notes = ['a']\n").by("Bob", "notes = ['a', 'a']\n")
    assert told(edited.path) == ["Ann 2", "Bob 3"]
    assert Provenance(StoredProgram(edited.path)).added([("notes", text("a"))]) == [None]
    assert told(edited.by("Cy", "notes = ['a']\n").path) == ["Bob 3"]


def test_a_set_loads_in_another_order_than_it_is_written(edited):
    edited.by("Ann", "notes = {'z'}\n").by("Bob", "notes = {'z', 'b'}\n")
    assert told(edited.path) == ["Bob 3", "Ann 2"]


def test_a_list_that_the_program_sorts_as_it_loads(edited):
    edited.by("Ann", "notes = ['z']\n").by("Bob", "notes = ['z', 'b']\nnotes.sort()\n")
    assert Provenance(StoredProgram(edited.path)).added([("notes", text("z"))])[0].author == "Ann"


def test_what_is_not_saved_or_was_there_from_the_start_is_unknown(tmp_path):
    edited = Edited(tmp_path / "program.py", "notes = ['old']\n")
    edited.by("Ann", "notes = ['old', 'new']\n")
    facts = [("notes", text(words), 1) for words in ("old", "new", "unsaved")]
    found = Provenance(StoredProgram(edited.path)).added([*facts, ("other", text("new"))])
    assert [one and one.author for one in found] == [None, "Ann", None, None]


@pytest.mark.parametrize(
    "broken",
    ["notes = ['a', 'b'\n", "", "notes = [\n<<<<<<< x\n'a',\n=======\n'b',\n>>>>>>> y\n]\n"],
)
def test_mending_a_broken_version_takes_no_credit(edited, broken):
    edited.by("Ann", "notes = ['a']\n").by("Bob", broken)
    assert told(edited.by("Cy", "notes = ['a', 'b']\n").path) == ["Ann 2", None]


def test_no_old_version_is_run(edited, monkeypatch):
    edited.by("Ann", "notes = ['a']\nraise SystemExit\n").by("Bob", "notes = ['a']\n")
    program = StoredProgram(edited.path)
    program.current()
    monkeypatch.setattr(program.runner, "load_and_call", pytest.fail)
    assert Provenance(program, 60).added([("notes", text("a"))])[0].author == "Ann"


def test_a_revert_with_plain_git(edited):
    edited.by("Ann", "notes = ['a']\n").by("Bob", "notes = []\n")
    git(edited.root, "revert", "--no-edit", "HEAD")
    assert told(edited.path) == ["Ann 2"]


@pytest.mark.parametrize("is_committed", [True, False])
def test_a_renamed_file(edited, is_committed):
    edited.by("Ann", "notes = ['a']\n")
    edited.path = edited.path.rename(edited.path.with_name("home.py"))
    if is_committed:
        edited.by("Bob")
    assert added(edited.path) == [Added(datetime(2025, 1, 2, 12, tzinfo=UTC), "Ann", 1)]
    assert told(edited.by("Cy", "notes = ['a', 'b']\n").path)[1] == "Cy 2"


def test_a_program_inside_a_larger_repository(tmp_path):
    edited = Edited(tmp_path / "tools" / "my notes.py", root=tmp_path)
    for author, notes in (("Ann", "'a'"), ("Bob", "'a', 'b'")):
        (tmp_path / "README").write_text(author)
        edited.by("Other").by(author, f"notes = [{notes}]\n")
        assert told(edited.path)[0] == "Ann 2"
    assert told(edited.path) == ["Ann 2", "Bob 3"]


def test_a_shallow_clone_knows_only_what_came_after_its_start(edited, tmp_path):
    edited.by("Ann", "notes = ['a']\n").by("Bob", "notes = ['a', 'b']\n")
    edited.by("Cy", "notes = ['a', 'b', 'c']\n")
    git(tmp_path, "clone", "--depth=2", f"file://{edited.root}", "clone")
    assert told(tmp_path / "clone" / "program.py") == [None, None, "Cy 2"]
    git(tmp_path / "clone", "fetch", "--unshallow")
    assert told(tmp_path / "clone" / "program.py") == ["Ann 2", "Bob 3", "Cy 4"]


def test_markdown(tmp_path):
    edited = Edited(tmp_path / "program.md", "## DATA: Todos\n")
    edited.by("Ann", "## DATA: Todos\n- [ ] I pay\n")
    edited.by("Bob", "Be brief.\n\n## DATA: To do\n\n1. tea\n2. [x] I pay\n")
    assert told(edited.path, "To do") == ["Bob 3", "Ann 2"]


def test_go(tmp_path, monkeypatch):
    monkeypatch.setattr("selfmod.program.languages.go.build", lambda text: b"")  # needs no Go
    form = "package main\n\ntype T struct{{ What string; Done bool }}\n\nvar notes = []T{{{}}}\n"
    edited = Edited(tmp_path / "program.go", form.format(""))
    edited.by("Ann", form.format('{What: "I pay"}'))
    edited.by("Bob", form.format('\n\t{What: "tea"},\n\t{What: `I pay`, Done: true},\n'))
    assert told(edited.path) == ["Bob 3", "Ann 2"]


def test_a_long_list_with_changes_all_over(edited):
    notes = {f"fact{number}": "Ann 2" for number in range(300)}
    edited.by("Ann", f"notes = {list(notes)}\n")
    for version in range(3, 9):
        items = list(notes.items())
        del items[version * 37]
        items.insert(version * 91 % 300, (f"new{version}", f"Bob {version}"))
        notes = dict(items)
        edited.by("Bob", f"notes = {list(notes)}\n")
        if version % 2:  # so that the cache grows by change
            assert told(edited.path) == list(notes.values())
    assert told(edited.path) == list(notes.values())


@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
def test_git_is_not_asked_for_a_file_that_is_loaded(tmp_path, monkeypatch, hashes):
    git(tmp_path, "init", "-q", f"--object-format={hashes}", "shared")
    edited = Edited(tmp_path / "shared" / "program.py").by("Ann", "notes = ['a']\n")
    program = StoredProgram(edited.path)
    provenance, facts = Provenance(program, 60), [("notes", text("a")), ("notes", text("b"))]
    provenance.added(facts)
    edited.by("Bob", "notes = ['a', 'b']\n")
    program.current()
    read, contents = [], version_links.contents
    monkeypatch.setattr(
        version_links, "contents", lambda git, blobs: read.extend(blobs) or contents(git, blobs)
    )
    for asking in (provenance, Provenance(program)):
        assert [one.author for one in asking.added(facts)] == ["Ann", "Bob"]
    assert not read


def test_a_checkout_of_an_earlier_version_or_another_branch(edited):
    edited.by("Ann", "notes = ['a']\n").by("Bob", "notes = ['a', 'b']\n")
    assert told(edited.path) == ["Ann 2", "Bob 3"]
    git(edited.root, "checkout", "-qb", "other", "HEAD^")
    assert told(edited.path) == ["Ann 2"]
    assert told(edited.by("Cy", "notes = ['a', 'b']\n").path) == ["Ann 2", "Cy 3"]
    git(edited.root, "checkout", "-q", "-")
    assert told(edited.path) == ["Ann 2", "Bob 3"]


def test_with_no_time_each_call_reads_one_more_version(edited):
    edited.by("Ann", "notes = ['a']\n").by("Bob", "notes = ['a', 'b']\n")
    for expected in ([None, "Bob 3"], ["Ann 2", "Bob 3"]):
        hurried = Provenance(StoredProgram(edited.path), seconds=0)
        assert told(edited.path, provenance=hurried) == expected


def test_an_instance_that_lives_on_while_another_process_saves(edited):
    program = StoredProgram(edited.by("Ann", "notes = ['a']\n").path)
    provenance, facts = Provenance(program, 60), [("notes", text("a"), 0), ("notes", text("b"))]
    assert [one and one.author for one in provenance.added(facts)] == ["Ann", None]
    edited.by("Bob", "notes = ['b', 'a']\n")
    assert [one and one.author for one in provenance.added(facts)] == ["Ann", None]
    program.current()
    assert [one and one.author for one in provenance.added(facts)] == ["Ann", "Bob"]


def test_the_cache_is_private_has_no_text_and_may_be_damaged(edited):
    edited.by("Ann", "wifi = {'home': ['zq4921']}\n").by(
        "Bob", "wifi = {'home': ['zq4921', 'x']}\n"
    )
    assert told(edited.path, "wifi", 0) == ["Ann 2", "Bob 3"]
    [cache] = caches(edited.path)
    stored = cache.read_text()
    assert stat.S_IMODE(cache.stat().st_mode) == 0o600
    assert not any(word in stored for word in ("wifi", "home", "zq4921"))
    for damaged in (stored[:40], "[]", stored.replace('"format":1', '"format":2')):
        cache.write_text(damaged)
        assert told(edited.path, "wifi", 0) == ["Ann 2", "Bob 3"]
        assert cache.read_text() == stored


def test_a_history_that_cannot_be_read_is_no_error(edited, monkeypatch):
    program = StoredProgram(edited.by("Ann", "notes = ['a']\n").path)
    facts = [("notes", program.current().data["notes"].items[0])]
    with monkeypatch.context() as slow:
        slow.setattr(version_links, "_GIT_SECONDS", 0)
        assert Provenance(program).added(facts) == [None]
    commit = git(edited.root, "rev-parse", "HEAD^").strip()
    (edited.root / ".git" / "objects" / commit[:2] / commit[2:]).unlink()
    assert Provenance(program).added(facts) == [None]


@pytest.fixture
def pair(tmp_path):
    """Two people's chats with one program, which they sync."""
    git(tmp_path, "init", "--bare", "remote.git")
    ann, bob = Chat(tmp_path / "ann" / "program.py", "notes = []\n"), tmp_path / "bob/program.py"
    for path, name in ((ann.path, "Ann"), (bob, "Bob")):
        assert cli("sync", path, tmp_path / "remote.git", *ALLOW_ALL).status == 0
        git(path.parent, "config", "user.name", name)
        git(path.parent, "config", "user.email", "x@example.com")
    return ann, Chat(bob)


def do(chat, *statements):
    for statement in statements:
        assert chat.say(statement, policy=ANYTHING).status == "saved"


def sync(*chats):
    for chat in chats:
        ran = cli("sync", chat.path, *ALLOW_ALL)
        assert ran.status == 0, ran.said


def authors(chat):
    notes = chat.value("notes")
    return sorted(zip(notes, (one and one.author for one in added(chat.path)), strict=True))


def test_after_a_sync_each_fact_is_its_tellers_with_the_number_in_the_log(pair):
    ann, bob = pair
    do(ann, "notes.append('a')", "notes.append('same')")
    do(bob, "notes.append('b')", "notes.append('same')")
    sync(ann, bob, ann)
    for chat in pair:
        assert authors(chat) == [("a", "Ann"), ("b", "Bob"), ("same", "Ann"), ("same", "Bob")]
    for note, one in zip(ann.value("notes"), added(ann.path), strict=True):
        entry = ann.program.history().find(str(one.version))
        assert (entry.author, entry.time) == (one.author, one.time)
        assert entry.message.changes == (f'+ notes: "{note}"',)


def test_a_fact_told_again_on_the_other_side_of_a_sync(pair):
    ann, bob = pair
    do(ann, "notes.append('a')")
    sync(ann, bob)
    do(bob, "notes.remove('a')", "notes.append('a')")
    do(ann, "notes.insert(0, 'b')")
    sync(bob, ann)
    assert authors(ann) == [("a", "Bob"), ("b", "Ann")]


@pytest.mark.parametrize("options", [(), ("--to", "2")])
def test_an_undo_brings_a_fact_back_as_its_tellers(pair, options):
    ann, bob = pair
    do(ann, "notes.append('I live in Paris')")
    sync(ann, bob)
    for statement in ("notes.pop()", "notes[0] = 'I live in Rome'"):
        do(bob, statement)
        assert cli("undo", bob.path, *options, *ALLOW_ALL).status == 0
        assert told(bob.path) == ["Ann 2"]


def test_an_undo_brings_back_one_of_two_equal_facts(pair):
    ann, bob = pair
    do(ann, "notes.append('a')")
    sync(ann, bob)
    do(bob, "notes.append('a')", "notes.remove('a')")
    assert cli("undo", bob.path, *ALLOW_ALL).status == 0
    assert told(bob.path) == ["Ann 2", "Bob 3"]


def test_an_import_is_the_importers(pair, tmp_path):
    _, bob = pair
    (tmp_path / "runs.csv").write_text("day,km\n2025-01-01,5\n2025-01-02,7\n")
    assert cli("import", bob.path, tmp_path / "runs.csv", "--into=runs", "--yes").status == 0
    assert told(bob.path, "runs") == ["Bob 2", "Bob 2"]


def test_forget_deletes_the_cache_here_and_where_it_arrives_and_authors_stay(pair):
    ann, bob = pair
    do(ann, "notes.append('zq4921')", "notes.append('a')")
    sync(ann, bob)
    do(bob, "notes.append('b')")
    sync(bob, ann)
    do(bob, "notes.append('unsent')")
    living = Provenance(ann.program, 60)
    assert told(ann.path, provenance=living)[0] == told(bob.path)[0] == "Ann 2"
    assert caches(ann.path) and caches(bob.path)
    assert cli("forget", ann.path, "zq4921", *ALLOW_ALL).status == 0
    sync(ann, bob)
    assert not caches(ann.path) and not caches(bob.path)
    ann.program.current()
    assert told(ann.path, provenance=living) == ["Ann 2", "Bob 3"]
    assert ann.program.history().find("2").message.changes == ('+ notes: "a"',)
    assert authors(bob) == [("a", "Ann"), ("b", "Bob"), ("unsent", None)]
