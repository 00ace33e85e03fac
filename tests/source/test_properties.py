"""What must hold of any program and any edit. PROPERTY_EXAMPLES sets how many are tried."""

import os
import re
from contextlib import suppress

from harness import FULL
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from in_memory import execute
from strategies import NAMES, as_data, edited, loaded, plain, program_text, programs

from selfmod.errors import BadReply
from selfmod.source.edit.writeback import write_back
from selfmod.source.merge.facts import MergeRules, merge_facts, refuse
from selfmod.source.merge.identity import Facts
from selfmod.source.reply import parse_reply
from selfmod.source.syntax.commands import ToolCall
from selfmod.source.syntax.encoding import FileEncoding
from selfmod.source.syntax.outline import Outline
from selfmod.turn.changes import ChangeSet

EXAMPLES = 200 if FULL else 40
seeded = settings(
    max_examples=int(os.environ.get("PROPERTY_EXAMPLES", EXAMPLES)),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def comments(text):
    return set(re.findall(r"# ?(c[\d.e-]+ ,\]'|about \w+|beside \w+)", text))


@seeded
@given(programs(), st.data())
def test_the_written_file_loads_to_what_the_edit_gave(program, source):
    before, statements = program
    after = source.draw(edited(before))
    outline = Outline(program_text(statements))
    written = write_back(outline, as_data(before), as_data(after))

    namespace = execute(written.text)
    for name in (*NAMES, "fourth"):
        assert plain(namespace.get(name, ...)) == plain(after.get(name, ...))
        if name in before and plain(before[name]) == plain(after.get(name, ...)):
            assert statements[name] in written.text
    assert written.text.startswith("# Instructions.\nimport datetime\nimport zoneinfo\n")
    assert written.text.endswith("\ndef command():\n    return 1\n")

    changes = ChangeSet.between(outline, as_data(before), written, loaded(written.text))
    assert bool(changes.summary()) == (as_data(before) != as_data(after))
    reported = {change.title for change in changes.text if change.action == "removed"}
    assert comments(outline.text) - comments(written.text) <= reported


@seeded
@given(st.integers(0, 150), st.integers(0, 2), st.integers(0, 2), st.booleans(), st.booleans())
def test_a_change_to_a_long_literal_touches_only_its_lines(at, gone, came, keyed, last_comma):
    def source(numbers):
        lines = [
            f"    {f'{n}: ' * keyed}[{n}]," + f"  # n{n}" * (n % 3 == 1 and n < 149)
            for n in numbers
        ]
        body = "\n".join(lines).removesuffix("" if last_comma else ",")
        return f"first = {'[{'[keyed]}\n{body}\n{']}'[keyed]}\n"

    old = list(range(150))
    new = [*old[:at], *range(1000, 1000 + came), *old[at + gone :]]
    assume(last_comma or new[-1] >= 149)
    written = write_back(Outline(source(old)), loaded(source(old)), loaded(source(new)))
    assert loaded(written.text) == loaded(source(new))
    assert written.text == source(new) or (gone and came)


@seeded
@given(programs())
def test_appending_removes_no_character(program):
    before, statements = program
    after = {
        name: [*value, "new"] if isinstance(value, list) and value else value
        for name, value in before.items()
    }
    text = program_text(statements)
    written = write_back(Outline(text), as_data(before), as_data(after)).text
    remaining = iter(written)
    assert all(character in remaining for character in "".join(text.split()))


@seeded
@given(programs(), st.data())
def test_damage_to_a_rewrite_is_refused_or_reported(program, source):
    text = program_text(program[1])
    start = source.draw(st.integers(0, len(text) - 1))
    length = source.draw(st.sampled_from([1, 2, 5, 20, 80, len(text)]))
    filler = source.draw(st.sampled_from(["", "", "x", "# as before\n", "...", "None", "0"]))
    damaged = text[:start] + filler + text[start + length :]
    try:
        outline, namespace = Outline(damaged), execute(damaged)
        data = {name: value for name, value in loaded(damaged).items() if name in outline.data}
    except Exception:
        return  # refused: it does not compile or load
    changes = ChangeSet.between(Outline(text), as_data(program[0]), outline, data)
    same_data = all(plain(namespace.get(name, ...)) == plain(program[0][name]) for name in NAMES)
    if not same_data or comments(text) - comments(damaged) or "Instructions." not in damaged:
        assert changes.summary()
    gone = {part for value in as_data(program[0]).values() for part in value.scalars()}
    gone -= {part for value in data.values() for part in value.scalars()}
    if any(not part.is_long_text for part in gone):
        assert changes.losses


@seeded
@given(programs(), st.data())
def test_merging_with_no_other_change_is_the_change(program, source):
    base, mine = as_data(program[0]), as_data(source.draw(edited(program[0])))
    start = Facts.of(base)
    changed = start.then(mine, "edit")
    assert changed.data == mine
    assert merge_facts(start, changed, start, MergeRules(refuse)).data == mine
    assert merge_facts(start, start, changed, MergeRules(refuse)).data == mine


PIECES = [
    *("```", "```python\n", "~~~", "\n", "\r\n", " ", "    ", '"', "'''", '"""', "\\", "#", "`"),
    *("<think>", "</think>", "<a>", "</a>", "x = 1", "f(", ")", "[", "Sure: ", "\0", "\ud800"),
    *("# TOOL_CALL:", "TOOL_CALL: a", "# HEY USER: ", "# CHANGES: ", "# LOOK: ", "def f():"),
]


@seeded
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=25).map("".join))
def test_the_reply_parser_never_crashes(text):
    with suppress(BadReply):
        parse_reply(text, {"x"}).code.encode()


@seeded
@given(st.lists(st.text("ab '\"\\;$\n", max_size=6)))
def test_a_tool_call_reads_back_as_it_is_written(words):
    call = ToolCall("add", tuple(words))
    assert ToolCall.parse(str(call)) == call


@seeded
@given(
    st.lists(st.sampled_from([b"\n", b"\r\n", b"\r", b"x", b"# \xc3\xa9", b"\x0c"])), st.booleans()
)
def test_any_line_endings_are_kept(pieces, marked):
    content = b"\xef\xbb\xbf" * marked + b"".join(pieces)
    file = FileEncoding.read(content)
    assert file.encode(file.text) == content
    assert FileEncoding.read(file.encode(f"new\n{file.text}")).text == f"new\n{file.text}"
