"""What a crash of the first release left half done is finished, or taken back."""

import pytest
from harness import git, says
from in_process import assert_sound, copies_of
from scenes import Scene, ok

TODO = "- call Kim\n- see the dentist\n"
OLD = {"todo.md": TODO, "trip.md": "Lisbon in May.\n", "old.md": "An old note.\n"}
NEW = {
    "todo.md": f"{TODO}- pack\n",
    "trips/lisbon.md": "Lisbon in May.\n",
    "packing.md": "Passport.\n",
}


@pytest.fixture
def crashes(tmp_path):
    return Scene("crashes", tmp_path)


def goes_on(scene, program):
    """The requests in its history after one more."""
    ok("run", scene / program, "buy", "salt")
    assert_sound(scene / program)
    assert not (scene / program).with_name(".git").joinpath("selfmod-journal").exists()
    return [each["request"] for each in scene.versions(program)]


def test_a_turn_gets_its_commit(crashes):
    program = "turn/program.py"
    assert goes_on(crashes, program)[1:] == ["run buy tea", "add eggs", "run buy salt"]
    turn = crashes.versions(program)[2]
    assert (turn["kind"], turn["notes"], turn["model"]) == ("turn", ["Added."], "cmd:printf")


def test_a_sync_moves_its_branch(crashes):
    requests = goes_on(crashes, "sync/program.py")
    assert "run buy rice" in requests and requests[-2] == "Sync with ../remote.git"


def test_a_forget_finishes_erasing(crashes):
    assert copies_of("555-6666", crashes / "forget")
    goes_on(crashes, "forget/program.py")
    assert copies_of("555-6666", crashes / "forget") == []


@pytest.mark.parametrize(
    ("folder", "expected", "earlier"),
    [("uncommitted", OLD, "note the dentist"), ("committed", NEW, "tidy up")],
)
def test_a_folder_has_every_file_old_or_every_file_new(crashes, folder, expected, earlier):
    desk, reply = crashes / folder, 'append("docs/next.md", "Next.")'
    ok("ask", desk, "go on", "--model", says(reply))
    docs = {
        str(each.relative_to(desk / "docs")): each.read_text() for each in desk.glob("docs/**/*.md")
    }
    assert docs == {**expected, "next.md": "Next.\n"}
    assert git(desk, "log", "-2", "--format=%s").splitlines() == ["go on", earlier]
    assert list(desk.glob(".selfmod/trash/**/*.md")) == []
    assert_sound(desk / "AGENTS.md")
