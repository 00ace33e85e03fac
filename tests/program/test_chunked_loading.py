"""Loading a large program in chunks gives what compiling all of it gives, for less work."""

import os
import py_compile
import re
import stat
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import ANYTHING, FULL, Chat, git, load, selfmod
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from strategies import PRELUDE, keys, loaded, values, written

from selfmod.errors import BadReply
from selfmod.program import chunk_cache, literals, runner
from selfmod.program.interpreter import ProgramInterpreter
from selfmod.source.syntax import chunks, outline
from selfmod.turn.approval import Policy

COMMANDS = """
def total():
    print(sum(row.cost for row in rows))

def chores():
    print(len(todos))

if __name__ == "__main__":
    globals()[sys.argv[1]]()
"""


def ledger(members="", above="", below="", size=1_500):
    rows = "".join(f'    Row("item {n} :)", {n}),\n' for n in range(size))
    return (
        "# Mine.\nimport sys\nfrom dataclasses import dataclass, field\n\n"
        f"@dataclass\nclass Row:\n    what: str\n    cost: int\n{members}\n{above}\n"
        f'rows = [\n{rows}]\ntodos = ["call Ann"]\n{below}\n{COMMANDS}'
    )


@contextmanager
def tiny_chunks():
    """Everything counts as large, so that small examples have many chunks."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(literals, "LARGE_PROGRAM", 0)
        patch.setattr(chunks, "CHUNK_CHARACTERS", 30)
        patch.setattr(chunks, "_START", 8)
        for module in (chunks, outline):
            patch.setattr(module, "LARGE_LITERAL", 10)
        yield


def steps(path, text, replies):
    """For each reply: why it is refused, or the file, output, changes and data that it gives."""
    program = runner.Runner(path)
    version = program.load(text.encode())
    for reply in replies:
        interpreter = ProgramInterpreter(program, version, "do it")
        try:
            proposal = interpreter.submit(reply)
        except BadReply as error:
            yield str(error)
            continue
        version = interpreter.draft.version
        assert version.data.items() >= loaded(version.text).items()
        yield version.text, proposal.output, proposal.changes.summary(), version.data


EDITS = (
    "first.append({value})",
    "first.insert({at}, {value})",
    "first[{at} % len(first)] = {value}",
    "del first[{at} : {at} + 2]",
    "first.reverse()",
    "first.sort(key=repr)",
    "first = first[{at} :] + first[: {at}]",
    "first += first[: {at}]\n# CHANGES: first",
    "first.clear()",
    "third.append(first.pop({at} % len(first)))",
    "second[{key}] = {value}",
    "second[list(second)[{at} % len(second)]] = {value}",
    "second[{key}] = second.pop(list(second)[{at} % len(second)])",
    "second = dict(reversed(second.items()))",
    "next(row for row in first[{at} :] if type(row) is Row).b = {value}",
    "next(row for row in first[{at} :] if type(row) is list).append({value})",
    "next(row for row in second.values() if type(row) is dict)[{key}] = {value}",
    "first = [True if item == 1 else item for item in first]",
    "third.append({value})\n# TOOL_CALL: sizes",
    "third.append({value})\n# TOOL_CALL: grow",
    "third.append({value})\n# TOOL_CALL: indirect",
    "fourth = first\ndel first",
    "print(first[{at} :], second)",
    "print([name for name, held in sorted(vars().items()) if type(held) is list])",
    "LIMIT = {at}",
    "@dataclass\nclass Row:\n    a: object\n    b: object = {at}\n# CHANGES: Row",
)
FUNCTIONS = """
def sizes():
    print(len(second), len(third))

def grow():
    second["grown"] = len(second)

def indirect():
    print(getattr(__import__("sys").modules[__name__], "fir" + "st"))
"""


@settings(
    max_examples=int(os.environ.get("PROPERTY_EXAMPLES", 100 if FULL else 15)),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(
    st.lists(values | st.just(1), min_size=4, max_size=14),
    st.dictionaries(keys, values, min_size=3, max_size=8),
    st.lists(st.tuples(st.sampled_from(EDITS), st.integers(0, 9), keys, values), max_size=5),
    st.randoms(use_true_random=True),
)
def test_edits_give_the_same_in_chunks_as_whole(tmp_path, first, second, edits, random):
    text = (
        f"{PRELUDE}LIMIT = 3\nfirst = [Row(LIMIT), {written(first, random)[1:]}\n"
        f"second = {written(second, random)}\nthird = []\n{FUNCTIONS}"
    )
    replies = [
        edit.format(at=at, key=ascii(key), value=ascii(value)) for edit, at, key, value in edits
    ]
    whole = list(steps(tmp_path / "program.py", text, replies))
    with tiny_chunks():
        assert list(steps(tmp_path / "program.py", text, replies)) == whole
        assert "first" in runner.Runner(tmp_path / "program.py").load(text.encode()).large


@pytest.mark.parametrize(
    "text",
    [
        "x = [1111, 2222, 3333, 4444, 5555, 6666, 7777, 8888,, 9]",
        "x = [1111, 2222, 3333, 4444, 5555, 6666, 7777, 8888, 9}",
        "x = [1111, 2222, 3333, 4444, 5555, 6666, 7777,\n 'open, 9]\ny = 1",
        "x = [1111, 2222, 3333, 4444, 5555, 6666, 7777,\n 1 / 0]",
        "x = [1111, 2222, 3333, 4444, 5555, 6666, 7777, ...]",
        "x = {1111: 1, 2222: 2, 3333: 3, 4444: 4, 5555}",
        "x = {1111: 1, 2222: 2, 3333: 3, 4444: 4, 1111: 5}",
        "x = {1: 1111, 2222: 2, 3333: 3, 4444: 4, True: 5}",
        "x = {1111, 2222, 3333, 4444, 5555, 6666, 7777, 1111}",
        "x = [*(1111, 2222), 3333, 4444, 5555, 6666, 7777, *()]",
        "x = [9999, 2222, 3333, 4444, 5555, 6666, 7777, 8888]\nx.sort()",
        "x = [9999, 2222, 3333, 4444, 5555, 6666]\nglobals()['x'].sort()",
        "x = [9999, 2222, 3333, 4444, 5555, 6666]\ny = 1\ndef f(z=x): pass\nn = len(x)",
        "x = [N, 2222, 3333, 4444, 5555, 6666]\nN = 1",
        "N = 1\nx = [N, 2222, 3333, 4444, 5555, 6666]\nN = 2",
        "import sys\nx = [1111, 2222, 3333,\n 4444, 5555]\nprint(sys.argv[1])\ny = [1111, 2222, 3333]",
        "y: 'a=[' = 1\nx: 'list' = ['(((((((((((', ']]]]]]]]]]]]]]]]]]]]]]', '''\nz = [''']",
    ],
)
def test_an_odd_file_loads_or_fails_as_it_does_whole(tmp_path, text):
    def result():
        try:
            version = runner.Runner(tmp_path / "program.py").load(text.encode())
        except BadReply as error:
            return str(error).partition(":")[0], re.findall(r"line \d+", str(error))
        return version.data, version.altered, version.computed

    whole = result()
    with tiny_chunks():
        assert result() == whole


@pytest.fixture
def work(monkeypatch):
    """The chunks that are compiled, and the sandbox's jobs."""
    compile_, in_sandbox = literals._compile, runner.Runner._in_sandbox
    done = {"chunks": [], "jobs": []}
    monkeypatch.setattr(
        literals, "_compile", lambda *given: done["chunks"].append(given) or compile_(*given)
    )
    monkeypatch.setattr(
        runner.Runner,
        "_in_sandbox",
        lambda self, job, *rest: done["jobs"].append(job) or in_sandbox(self, job, *rest),
    )
    return done


def opened(tmp_path, text, work=None):
    chat = Chat(tmp_path / "money" / "program.py", text)
    chat.program.current()
    for done in (work or {}).values():
        done.clear()
    return chat


def cached(chat):
    return sorted((chat.program.records.cache / "chunks").iterdir())


@pytest.mark.parametrize(
    "edit", ['rows.append(Row("tea", 2))', "rows[700].cost += 1", "del rows[0]", "rows.pop(800)"]
)
def test_an_edit_compiles_only_the_chunk_that_it_touches(tmp_path, work, edit):
    chat = opened(tmp_path, ledger(), work)
    expected = load(chat.text)
    exec(edit, expected)
    assert chat.say(edit).status == "saved"
    assert 1 <= len(work["chunks"]) <= 2 < len(cached(chat))
    py_compile.compile(chat.path, str(tmp_path / "compiled"), doraise=True)
    assert repr(chat.value("rows")) == repr(expected["rows"])


def test_an_edit_beside_a_large_list_does_not_load_it(tmp_path, work):
    chat = opened(tmp_path, ledger(), work)
    before = chat.program.current().data["rows"]
    assert chat.say('todos.append("count the rows")\n# TOOL_CALL: chores').output == "2\n"
    assert [dict(job.unloaded) for job in work["jobs"]] == [{"rows": "["}] * 2
    assert (work["chunks"], chat.program.current().data["rows"] is before) == ([], True)


@pytest.mark.parametrize(
    "way",
    [
        'print(len(globals()["ro" + "ws"]))',
        'print(len(getattr(sys.modules[__name__], "ro" + "ws")))',
        'import json\nprint(json.dumps(total.__globals__["ro" + "ws"], default=str).count("Row"))',
    ],
)
def test_a_list_that_is_reached_without_its_name_is_there(tmp_path, way):
    assert opened(tmp_path, ledger()).say(way, "Done.").output == "1500\n"


@pytest.mark.parametrize(
    "code",
    [
        "def look():\n    print(type(sys.modules[__name__].rows).__name__)",
        "def look():\n    match sys.modules[__name__].rows:\n        case [*_]: print('list')",
        "def look(): pass\nif __name__ == '__main__':\n"
        "    globals()[sys.argv[1]]()\n    print(type(rows).__name__)",
    ],
)
def test_a_list_is_one_to_code_that_only_asks_its_type(tmp_path, code):
    chat = opened(tmp_path, ledger().replace(COMMANDS, code))
    assert chat.say("# TOOL_CALL: look").output == "list\n"


def test_a_later_step_changes_a_record_that_an_earlier_one_found(tmp_path):
    chat = opened(tmp_path, ledger())
    chat.say("found = [row for row in rows if row.cost == 9]\nprint(found)", "found[0].cost += 1")
    assert chat.value("rows")[9].cost == 10


def test_a_rewrite_is_compiled_whole(tmp_path, work):
    chat = Chat(tmp_path / "program.py", ledger(), "whole", reply_tokens=90_000)
    assert chat.say(ledger(size=1_501)).status == "saved"
    assert work["jobs"][0].large and not work["jobs"][-1].large


def test_a_new_start_compiles_nothing_and_a_hand_edit_only_its_chunk(tmp_path, work):
    chat = opened(tmp_path, ledger(), work)
    assert len(Chat(chat.path).program.current().data["rows"].items) == 1_500
    assert work["chunks"] == []
    chat.path.write_text(chat.text.replace(", 700)", ", 777)"))
    assert Chat(chat.path).program.current().data["rows"].items[700].items[1].text == "777"
    assert len(work["chunks"]) == 1


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"members": "    paid: int = 0"}, {"members": "    paid: int = 1"}),
        ({"members": ""}, {"members": "    def __post_init__(self):\n        self.cost += 1"}),
        ({"above": ""}, {"above": "Row.__setattr__ = lambda self, *_: vars(self).update(cost=0)"}),
    ],
)
def test_values_follow_a_change_to_their_class(tmp_path, before, after):
    chat = opened(tmp_path, ledger(**before))
    old = chat.program.current().data["rows"]
    chat.path.write_text(ledger(**after))
    whole, _ = chat.program.runner.load_and_call(chat.path.read_bytes(), None, None, is_whole=True)
    assert old != Chat(chat.path).program.current().data["rows"] == whole.data["rows"]


@pytest.mark.parametrize(
    "setup",
    [
        "size = ?\nif size > 2:\n    RATE = 7",
        "size = ?\nglobals()['RATE'] = size",
        "def set_up():\n    global RATE\n    RATE = ?\nset_up()",
        "def set_up():\n    Row.__init__ = lambda row, a: vars(row).update(a=?)\nok = set_up()",
        "def hook(function):\n    global RATE\n    RATE = ?\n@hook\ndef hooked(): pass",
        "digits = ?\ndecimal.getcontext().prec = digits",
        "ok = decimal.setcontext(decimal.Context(?))",
    ],
)
def test_values_follow_the_code_that_runs_above_them(tmp_path, setup):
    text = (
        "import decimal\nfrom dataclasses import dataclass\n@dataclass\nclass Row:\n    a: int\n"
        f"RATE = 1\n{setup}\nrows = [Row(RATE), Row(2), Row(3), -decimal.Decimal('1.2345')]\n"
    )
    program = runner.Runner(tmp_path / "program.py")
    with tiny_chunks():
        old, new = (program.load(text.replace("?", digit).encode()) for digit in "23")
    assert (
        new.large and old.data["rows"] != new.data["rows"] == program.load(new.content).data["rows"]
    )


def test_values_that_differ_on_each_load_are_not_taken_from_the_cache(tmp_path):
    members = "    stamp: int = field(default_factory=time.time_ns)"
    chat = opened(tmp_path, ledger(members).replace("import sys", "import sys, time"))
    assert Chat(chat.path).program.current().data != chat.program.current().data


def test_the_cache_is_right_after_a_checkout(tmp_path):
    chat = opened(tmp_path, ledger())
    chat.say('rows.append(Row("tea", 5))')
    git(chat.path.parent, "checkout", "HEAD~", "--", "program.py")
    assert selfmod("run", chat.path, "total").stdout == f"{sum(range(1_500))}\n"


@pytest.mark.parametrize(
    "harm",
    [
        Path.unlink,
        lambda file: file.write_bytes(b""),
        lambda file: file.write_bytes(file.read_bytes().replace(b"item", b"itex")),
        lambda file: file.unlink() or file.mkdir(),
    ],
)
def test_a_damaged_cache_changes_nothing(tmp_path, harm):
    chat = opened(tmp_path, ledger())
    for file in cached(chat)[1:]:
        harm(file)
    again = Chat(chat.path)
    assert again.program.current().data == chat.program.current().data
    assert again.say('rows.append(Row("tea", 5))').status == "saved"


def test_a_damaged_file_is_written_anew(tmp_path, work):
    chat = opened(tmp_path, ledger(), work)
    cached(chat)[0].write_bytes(b"?")
    for _ in range(2):
        Chat(chat.path).program.current()
    assert len(work["chunks"]) == 1


def test_another_python_does_not_use_the_cache(tmp_path, work, monkeypatch):
    chat = opened(tmp_path, ledger(), work)
    files = cached(chat)
    monkeypatch.setattr(sys, "version", "4.0")
    monkeypatch.setattr(chunk_cache, "_writer", chunk_cache._writer.__wrapped__)
    Chat(chat.path).program.current()
    assert len(work["chunks"]) == len(files) and set(files).isdisjoint(cached(chat))


def test_the_cache_is_private_and_holds_no_draft(tmp_path):
    chat = opened(tmp_path, ledger())
    assert chat.say('rows.append(Row("Zanzibar", 5))', policy=Policy()).status == "pending"
    assert not any(b"Zanzibar" in file.read_bytes() for file in cached(chat))
    modes = {stat.S_IMODE(file.stat().st_mode) for file in [*cached(chat), cached(chat)[0].parent]}
    assert modes == {0o600, 0o700}


def test_forget_leaves_nothing_in_the_cache_though_a_chat_is_open(tmp_path):
    chat = opened(tmp_path, ledger())
    chat.say('rows.append(Row("Zanzibar", 5))')
    assert any(b"Zanzibar" in file.read_bytes() for file in cached(chat))
    assert selfmod("forget", chat.path, "Zanzibar", "--yes", "--allow", "loss").returncode == 0
    assert chat.say('todos.append("tea")', policy=ANYTHING).status == "saved"
    files = [file for file in chat.program.records.cache.rglob("*") if file.is_file()]
    assert files and not any(b"Zanzibar" in file.read_bytes() for file in files)


@pytest.mark.parametrize("leaves_a_link", [False, True])
def test_forget_clears_the_cache_from_before_a_move(tmp_path, leaves_a_link):
    chat = opened(tmp_path, ledger())
    chat.say('rows.append(Row("Zanzibar", 5))')
    moved = chat.path.parent.rename(tmp_path / "moved") / chat.path.name
    if leaves_a_link:
        chat.path.parent.symlink_to(moved.parent)
    moved.write_text(ledger(size=1))  # so that it makes no cache of its own
    assert selfmod("forget", moved, "Zanzibar", "--yes", "--allow", "loss").returncode == 0
    assert not chat.program.records.cache.exists()


def test_the_cache_of_a_deleted_program_goes_when_another_is_made(tmp_path):
    gone = opened(tmp_path / "a", ledger())
    gone.path.unlink()
    opened(tmp_path / "b", ledger())
    assert not gone.program.records.cache.exists()


@pytest.mark.parametrize("pieces", ["\\t0\\t0", "\\t99", '\\t["dict",[],[]]', "\\t[1"])
def test_forged_pieces_are_refused(tmp_path, pieces):
    chat = opened(tmp_path, ledger())
    forge = (
        "import os\nfor fd in range(3, 1024):\n    try:\n"
        f"        os.write(fd, b'pieces/rows\\t{pieces}\\n')\n    except OSError:\n        pass\n"
    )
    assert "`rows` cannot be read" in chat.say(forge, policy=ANYTHING).error
    assert chat.text == ledger()


def test_a_huge_growth_is_refused_before_it_is_written(tmp_path):
    chat = opened(tmp_path, ledger())
    assert "at most 1,000,000 values" in chat.say("rows *= 400").error
