"""Proposals that the first release left pending are still listed and approved."""

import pytest
from harness import git
from in_process import assert_sound, cli, head
from scenes import Scene, assert_shows, ok, waiting

LISTS = "lists/program.py"
GROCERIES = ["apples", "milk", "tea"]
PARTS = [f"part {number}" for number in range(1, 41)]
BOOKS = [{"title": "Emma", "year": 1815}, {"title": "Ulysses", "year": 1922}]
# The request, the facts shown, the commit's kind, and a name with its value afterwards.
OF_A_PROGRAM = [
    ("add crème fraîche", ["groceries", '"crème fraîche"'], "turn", "groceries", [*GROCERIES, "crème fraîche"]),
    ("Bob has a new number", ["milk", "555-1234", "555-0000"], "turn", "phones", {"Bob": "555-0000", "Ann": "555-9876"}),
    ("rewrite it with rice", ['"rice"'], "turn", "groceries", [*GROCERIES, "rice"]),
    ('run buy "olive oil"', ["groceries", "olive oil"], "run", "groceries", [*GROCERIES, "olive oil"]),
    ("Import 2 rows", ["Emma", "1815", "Ulysses", "1922"], "import", "books", BOOKS),
    ("Undo version 2", ["groceries", '"tea"'], "undo", "groceries", ["apples", "milk"]),
    ("clear the steps", ["steps", "8"], "turn", "steps", []),
    ("add forty parts", ['"part 1"', '"part 30"', "10 more"], "turn", "groceries", GROCERIES + PARTS),
    ("remember figs", ['"figs"'], "mcp", "groceries", [*GROCERIES, "figs"]),
]  # fmt: skip
CASES = pytest.mark.parametrize(
    ("asked", "facts", "kind", "name", "value"), OF_A_PROGRAM, ids=[x[0] for x in OF_A_PROGRAM]
)


@pytest.fixture
def lists(tmp_path):
    return Scene("pending-program", tmp_path)


@pytest.fixture
def desk(tmp_path):
    return Scene("pending-workspace", tmp_path)


def approved(scene, request, subject):
    """The version that approving it makes."""
    before = len(scene.versions(subject))
    ran = scene.approve(request)
    assert ran.status == 0, ran.said
    assert scene.proposal(request) not in waiting()
    [version] = scene.versions(subject)[before:]
    assert version["request"].startswith(request)
    return version


@CASES
def test_it_is_listed_and_saved(lists, asked, facts, kind, name, value):
    assert_shows(lists.listed(asked), asked, str(lists / LISTS), *facts)
    version = approved(lists, asked, LISTS)
    assert version["kind"] == kind
    assert_shows("\n".join(version["changes"]), *facts)
    assert lists.value(LISTS, name) == value
    assert len(waiting()) == 11
    assert_sound(lists / LISTS)


@CASES
def test_it_is_made_again_on_a_later_version(lists, asked, facts, kind, name, value):
    (lists / LISTS).write_text(lists.text(LISTS).replace("steps =", 'city = "Oslo"\nsteps ='))
    others = set(waiting())
    ran = lists.approve(asked)
    if ran.status == 3:  # it is asked again, under a new ID
        [again] = set(waiting()) - others
        ran = cli("pending", "approve", again)
    assert ran.status == 0, ran.said
    assert (lists.value(LISTS, name), lists.value(LISTS, "city")) == (value, "Oslo")
    assert [each["kind"] for each in lists.versions(LISTS)[3:]] == ["hand-edit", kind]


def test_its_note_model_and_tokens_reach_the_history(lists):
    version = approved(lists, "add crème", LISTS)
    assert (version["notes"], version["model"]) == (["It is on the list."], "cmd:printf")
    assert "2306 in, 27 out" in git(lists / "lists", "log", "-1")


def test_its_client_reaches_the_history(lists):
    assert approved(lists, "remember figs", LISTS)["model"] == "mcp:editor"


def test_what_an_abridged_summary_left_out_is_found_once_it_is_saved(lists):
    approved(lists, "add forty parts", LISTS)
    assert "add forty parts" in ok("log", lists / LISTS, "--fact", "part 37")


def test_a_loss_and_an_instruction_still_say_what_they_need(lists):
    assert "loss" in lists.listed("clear the steps")
    assert_shows(lists.listed("be kind"), "Be kind.", "approval for: instructions")
    approved(lists, "be kind", LISTS)
    assert "# Be kind.\n" in lists.text(LISTS)


def test_new_code_is_shown_in_full(lists):
    assert_shows(lists.listed("count my"), "def count():", 'print(len(groceries), "things")')
    assert approved(lists, "count my", LISTS)["tool_call"] == "count"
    assert cli("run", lists / LISTS, "count").out == "3 things\n"


def test_a_reply_that_was_not_run_is_run_and_then_waits_again(lists):
    assert_shows(lists.listed("add jam"), "not been run", 'groceries.append("jam")')
    others = set(waiting())
    assert lists.approve("add jam").status == 3
    assert lists.value(LISTS, "groceries") == GROCERIES
    [again] = set(waiting()) - others
    ok("pending", "approve", again)
    assert lists.value(LISTS, "groceries") == [*GROCERIES, "jam"]
    assert lists.versions(LISTS)[-1]["request"] == "add jam, unconfined"


def test_one_can_be_rejected(lists):
    before = head(lists / LISTS)
    ok("pending", "reject", lists.proposal("be kind"))
    assert lists.proposal("be kind") not in waiting() and len(waiting()) == 11
    assert head(lists / LISTS) == before


def test_forget_finds_a_fact_in_them(lists):
    ok("forget", lists / LISTS, "part 37", "--yes", "--allow", "loss")
    assert lists.proposal("add forty parts") not in waiting() and len(waiting()) == 11


def test_of_a_markdown_program(tmp_path):
    scene = Scene("pending-markdown", tmp_path)
    assert_shows(scene.listed("swap milk"), "Groceries", "Milk", "Tea")
    assert approved(scene, "swap milk", "lists/program.md")["notes"] == ["Swapped."]
    assert scene.text("lists/program.md").endswith("## DATA: Groceries\n- Apples\n- Tea\n")


def test_an_effect_runs_once_and_its_changes_then_wait(tmp_path):
    scene = Scene("pending-effect", tmp_path)
    assert_shows(scene.listed("send a greeting"), "grants", "good day", "effects")
    others = set(waiting())
    assert scene.approve("send a greeting").status == 3
    [changes] = set(waiting()) - others
    ok("pending", "approve", changes)
    assert scene.text("out/sent.txt") == "hellogood%20day"
    assert scene.value(LISTS, "sent") == ["good day"]


def test_what_an_effect_changed_is_saved_without_running_it_again(tmp_path):
    scene = Scene("pending-effect", tmp_path)
    assert_shows(scene.listed("send a hello"), "sent", '"hello"')
    approved(scene, "send a hello", LISTS)
    assert (scene.value(LISTS, "sent"), scene.text("out/sent.txt")) == (["hello"], "hello")


@pytest.mark.parametrize(
    ("folder", "asked", "own"),
    [("here", "Sync with ../", ["jam"]), ("unnamed", "Sync with /", [])],
)
def test_a_sync_is_finished(tmp_path, folder, asked, own):
    scene, program = Scene("pending-sync", tmp_path), f"{folder}/program.py"
    assert_shows(scene.listed(asked), '"rice"', "def count():", "approval for: code")
    ran = scene.approve(asked)
    assert ran.status == 0, ran.said
    assert sorted(scene.value(program, "groceries")) == sorted([*GROCERIES, "rice", *own])
    assert "def count():" in scene.text(program)
    assert git(scene / "remote.git", "rev-parse", "main").strip() == head(scene / program)
    assert scene.proposal(asked) not in waiting() and len(waiting()) == 1


TODO = "- call Kim\n- see the dentist\n"
TIDIED = {
    "docs/packing.md": "Passport, café card.\n",
    "docs/todo.md": "- call Kim Lee\n- see the dentist\n- pack\n",
    "docs/trip.md": None,
    "docs/trips/lisbon.md": "Lisbon in May.\n",
    "docs/old.md": None,
}
AGENTS = "# Desk\n\nAt the start, read:\n\n1. `SOUL.md`\n\nTasks are in `docs/tasks.md`, and the rest is in `docs/`.\n"
INDEX = (
    "# Operations\n\nWhen a file in this folder is added, moved or changed, update this README.\n"
)
# The request, the facts shown besides the paths, the commit's kind, and the files that change.
OF_A_WORKSPACE = [
    ("be warm", ["Be warm."], "turn", {"SOUL.md": "Be brief.\nBe warm.\n"}),
    ("tidy up", ["Passport, café card.", "Kim Lee", "- pack", "An old note."], "turn", TIDIED),
    ("the trip is off", ["Lisbon in May.", "No trip."], "turn", {"docs/trip.md": "No trip.\n"}),
    ("write a script", ["echo hello"], "turn", {"hello.sh": "echo hello\n"}),
    ("Undo version 2", ["see the dentist"], "undo", {"docs/todo.md": "- call Kim\n"}),
    ("Move docs/todo.md", [], "repair", {"docs/todo.md": None, "docs/tasks.md": TODO, "AGENTS.md": AGENTS}),
    ("Fix what check found", ["update this README"], "repair", {"memory/2026-03-01.md": None, "memory/2026-03-01/notes.md": "Met Kim.\n", "operations/README.md": INDEX}),
]  # fmt: skip


def files(root):
    paths = {str(each.relative_to(root)): each for each in root.rglob("*") if each.is_file()}
    return {name: path.read_text() for name, path in paths.items() if name[0] != "."}


@pytest.mark.parametrize(
    ("asked", "facts", "kind", "changed"), OF_A_WORKSPACE, ids=[x[0] for x in OF_A_WORKSPACE]
)
def test_a_workspaces_is_listed_and_saved(desk, asked, facts, kind, changed):
    expected = {name: text for name, text in (files(desk / "desk") | changed).items() if text}
    assert_shows(desk.listed(asked), *changed, *facts)
    version = approved(desk, asked, "desk")
    assert version["kind"] == kind
    assert_shows("\n".join(version["changes"]), *changed, *facts)
    assert files(desk / "desk") == expected
    assert_sound(desk / "desk/AGENTS.md")


def test_an_append_is_done_again_on_a_later_version(desk):
    (desk / "desk/SOUL.md").write_text("Be exact.\n")
    ran = desk.approve("be warm")
    assert ran.status == 0, ran.said
    assert desk.text("desk/SOUL.md") == "Be exact.\nBe warm.\n"


def test_a_write_is_only_for_the_file_that_it_saw(desk):
    (desk / "desk/docs/trip.md").write_text("Porto in June.\n")
    assert desk.approve("the trip is off").status == 1
    assert desk.text("desk/docs/trip.md") == "Porto in June.\n"


def test_an_agents_request_is_saved(tmp_path):
    scene, books = Scene("agent", tmp_path), "desk/books/program.py"
    assert_shows(scene.listed("enter 7.40"), '"7.40"', "def total():")
    assert approved(scene, "enter 7.40", books)["notes"] == ["Asked by inbox"]
    assert scene.value(books, "entries") == ["7.40"]


def test_an_agents_undo_takes_a_file_from_the_trash(tmp_path):
    scene = Scene("agent", tmp_path)
    assert "spam.txt" in scene.listed("Undo version 4")
    assert approved(scene, "Undo version 4", "desk/inbox")["kind"] == "undo"
    assert scene.text("desk/inbox/spam.txt") == "Buy now.\n"
