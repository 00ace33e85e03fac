"""Go programs with the real toolchain. Without one these skip, or fail under FULL_TESTS=1."""

import os
import shutil
import socket

import pytest
from go_programs import BASE, WITH_EGGS, with_command
from harness import ANYTHING, FULL, Chat, git
from in_process import ALLOW_ALL, cli, copies_of, tell

from selfmod.paths import go_cache_folder, seeds_folder


@pytest.fixture
def go(tmp_path, tmp_path_factory, monkeypatch):
    """A chat with a Go program. All share one build cache, which is slow to fill."""
    if not shutil.which("go"):
        (pytest.fail if FULL else pytest.skip)("needs `go` on the PATH")
    base = tmp_path_factory.getbasetemp()
    shared = (base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base) / "go-cache"
    monkeypatch.setattr("selfmod.program.languages.go_toolchain.go_cache_folder", lambda: shared)
    return Chat(tmp_path / "memory" / "program.go", BASE)


def test_the_essays_conversation(go):
    note = "// HEY USER: I assumed one\n// dozen.\n// TOOL_CALL: count\n"
    outcome = go.say(f"Here:\n```go\n{WITH_EGGS}{note}```")
    assert (outcome.changes, outcome.output) == (('+ groceries: "eggs"',), "3\n")
    assert (outcome.notes, go.text) == (("Here:", "I assumed one dozen."), WITH_EGGS)
    outcome = go.say(
        with_command("paid", "fmt.Println(trades[0].Price)", text=WITH_EGGS) + "// TOOL_CALL: paid"
    )
    assert (outcome.status, outcome.changes, outcome.output) == (
        "saved",
        ("+ command paid",),
        "500\n",
    )
    assert go.say("// TOOL_CALL: count").output == cli("run", go.path, "count").out == "3\n"
    assert cli("run", go.path, "--at", "1", "count").out == "2\n"
    assert go.say("I cannot know that.").notes == ("I cannot know that.",)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (WITH_EGGS.replace('"eggs"', "eggs"), "program.go:16:44: undefined: eggs"),
        (WITH_EGGS[:-3], "is not closed"),
        ('var groceries = []string{"eggs"}', "package main"),
        (WITH_EGGS.replace('"apples", ', ""), '- groceries: "apples"'),
        (WITH_EGGS.replace("500.0", "50.0"), '["Price"]: 500.0 → 50.0'),
        (WITH_EGGS.replace(" // the first", ""), "- comment on trades: the first"),
        (WITH_EGGS.replace("// Never forget a birthday.\n", ""), "- instruction: Never forget"),
        (WITH_EGGS.replace("len(groceries)", "3"), "`// CHANGES: count`"),
        (WITH_EGGS + "// TOOL_CALL: nope", "The commands are: count"),
        (with_command("x", "panic(`no`)") + "// TOOL_CALL: x", "panic: no"),
        (with_command("x", "fmt.Println(uuid.New())", "example.invalid/uuid"), "standard library"),
        (
            with_command("x", "b := make([]byte, 10<<30); fmt.Println(b[len(os.Args)])")
            + "// TOOL_CALL: x",
            "memory limit",
        ),
    ],
    ids=range(12),
)
def test_a_fault_goes_back_to_the_model(go, reply, cause):
    assert go.say(reply, WITH_EGGS, policy=ANYTHING).status == "saved"
    assert cause in go.causes[0] and go.text == WITH_EGGS


def test_what_needs_approval(go):
    assert go.say(BASE.replace('"apples", ', "") + "// CHANGES: groceries").status == "saved"
    for addition in ("func init() { groceries = nil }\n", "var sneaky = os.Getenv(`HOME`)\n"):
        assert go.say(go.text + addition).status == "pending"


def test_the_binary_is_confined(go, tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", "x")
    (tmp_path / "private").write_text("x")
    with socket.create_server(("127.0.0.1", 0)) as server:
        probes = [
            f'_, err := os.ReadFile("{tmp_path}/private")',
            f'err := os.WriteFile("{tmp_path}/made", nil, 0o600)',
            'err := os.WriteFile("here", nil, 0o600)',
            f"s, err := syscall.Socket(2, 1, 0); if err == nil {{ err = syscall.Connect(s, &syscall.SockaddrInet4{{Port: {server.getsockname()[1]}, Addr: [4]byte{{127, 0, 0, 1}}}}) }}",
            '_, err := os.StartProcess("/bin/true", nil, &os.ProcAttr{})',
            'err := syscall.Exec("/bin/true", nil, nil)',
        ]
        body = "".join(f"{{ {probe}; fmt.Println(err != nil) }}; " for probe in probes)
        outcome = go.say(
            with_command("x", f'{body}fmt.Println(os.Getenv("SECRET") == "")', "syscall")
            + "// TOOL_CALL: x"
        )
    assert outcome.output == "true\n" * 7


def test_undo_sync_and_forget(go, tmp_path, home):
    tell(go, ("eggs", WITH_EGGS), ("tea", WITH_EGGS.replace('"eggs"', '"eggs", "tea"')))
    assert cli("undo", go.path, "2", "--yes").status == 0
    assert 'var groceries = []string{\n\t"apples",\n\t"milk",\n\t"tea",\n}\n' in go.text
    git(tmp_path, "init", "--bare", "remote.git")
    cli("sync", go.path, tmp_path / "remote.git")
    cli("sync", "other", tmp_path / "remote.git", *ALLOW_ALL)
    other = Chat(home / "runs" / "other" / "program.go")
    for chat, name, package, use in (
        (go, "KO", "math", "math.Pi"),
        (other, "VTI", "strconv", "strconv.IntSize"),
    ):
        text = chat.text.replace("first\n", f'first\n\t{{Symbol: "{name}", Price: 1}},\n')
        tell(chat, ("more", with_command(package, f"fmt.Println({use})", package, text=text)))
    assert [cli("sync", copy, *ALLOW_ALL).status for copy in (go.path, "other", go.path)] == [0] * 3
    assert go.text == other.text and all(
        part in go.text for part in ("KO", "VTI", "math.Pi", "IntSize")
    )
    go_cache_folder().mkdir(parents=True)
    assert cli("forget", go.path, "SPY", "--allow", "loss").status == 0
    assert copies_of('"SPY"', go.path.parent) == [] and not go_cache_folder().exists()


def test_the_seed(go, home):
    assert cli("new", home / "m" / "memory.go").status == 0
    assert (home / "m" / "memory.go").read_text() == (seeds_folder() / "go.go").read_text()
    assert (
        cli("run", home / "m" / "memory.go", "show").out == "groceries: []\ntodos: []\nnotes: []\n"
    )


def test_a_tool_call_that_the_file_already_ends_with_still_runs(go):
    go.path.write_text(f"{BASE}// TOOL_CALL: count\n")
    assert [go.say(reply).output for reply in (go.text, "// TOOL_CALL: count")] == ["2\n", "2\n"]


def test_a_change_of_type_beside_an_addition_is_refused(go):
    go.path.write_text(f"{BASE}\nvar rent int32 = 5\n")
    assert "would lose" in go.say(f"{WITH_EGGS}\nvar rent int64 = 5\n", policy=ANYTHING).error


def test_the_user_is_told_what_a_command_does_in_vain(go):
    go.path.write_text(with_command("x", "groceries = nil"))
    assert "to `groceries` is not kept" in cli("run", go.path, "x").err
    assert cli("run", go.path, "count").said == "2\n"
