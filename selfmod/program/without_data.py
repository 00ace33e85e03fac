"""A program as it can be given to someone else: its instructions and code, without its data."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from selfmod.errors import BadReply
from selfmod.git.command import git_bytes
from selfmod.git.repository import Repository
from selfmod.git.versions import History
from selfmod.program.candidate import written_back
from selfmod.program.language_runner import runner_for
from selfmod.program.languages.emptying import emptied_text
from selfmod.program.runner import Run, Runner
from selfmod.program.version import LoadedVersion
from selfmod.source.known_names import mutation
from selfmod.source.syntax import parsing
from selfmod.source.syntax.outline import Outline
from selfmod.source.values import Data, Value, show
from selfmod.text import shorten

_SECRET = re.compile(r"(api)?keys?|token|secrets?|pass|password|passwd|pwd|pin|credentials|webhook")
# What a script calls as it loads, with text that is no one's data.
_SETTING_UP = re.compile(
    "compile|print|getLogger|basicConfig|ArgumentParser|add_(argument|.*parsers?)"
)
_REQUESTED = frozenset({"run", "turn", "import", "mcp", "sync"})  # kinds of version


@dataclass(frozen=True)
class SharedProgram:
    """A program's file, with the names that lost data and those that still hold some."""

    content: bytes
    emptied: list[str]
    kept: list[str]
    to_set: list[str] = field(default_factory=list)  # emptied, but its code may need a value there


def without_data(program: Path) -> SharedProgram:
    """The program with all its data blank, except constants. Raises BadReply if it cannot be."""
    runner = runner_for(program)
    now = runner.sketch(program.read_bytes())
    if now.language:
        return _compared(now, runner.sketch(now.encode(emptied_text(now.blocks, _is_secret))))
    outline = now.outline
    constants = _constants(outline)
    computed = _constants_in_code(outline, constants)
    now = runner.load(now.content)
    constants &= outline.free_names
    constants -= _filled_on_request(program, now.data, constants)
    words = {node.value for node in parsing.find_all(ast.Constant, *_code(outline))}
    blank = {
        name: _without_secrets(value) if name in constants else _blanked(value, words)
        for name, value in now.data.items()
    }
    changed = {name: blank[name] for name in outline.data if blank.get(name) != now.data.get(name)}
    base = runner.load(now.encode(_without_comments(outline, changed)))
    shared = written_back(runner.load, base, Run(data=blank))
    kept = [name for name in blank if name in constants and not blank[name].is_blank]
    to_set = [
        name
        for name, value in changed.items()
        if name in outline.free_names and (name.isupper() or not _holds_items(value))
    ]
    return SharedProgram(shared.content, [*changed], kept + computed, to_set)


def _code(outline: Outline) -> list[ast.stmt]:
    return [statement.node for statement in outline.code()]


def _is_secret(name: str) -> bool:
    """Whether a word of a name says so, as in API_KEY or apiKey, and not TURKEY or "bus pass"."""
    words = re.split(r"[_-]|(?<=[a-z])(?=[A-Z])", name)
    return any(_SECRET.fullmatch(word.lower()) for word in words)


def _constants(outline: Outline) -> set[str]:
    """The names in capitals that no code changes, and that are not named like a secret."""
    nodes = parsing.walk(_code(outline))
    changed = {mutation(node)[0] for node in nodes}
    changed |= {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    names = outline.vocabulary.bound - changed
    return {name for name in names if name and name.isupper() and not _is_secret(name)}


def _constants_in_code(outline: Outline, constants: set[str]) -> list[str]:
    """The constants that are built from written values as it loads.

    Raises BadReply for any other such statement, since only a literal can be emptied.
    """
    found = []
    for statement in outline.of_kind("computed", "other"):
        name = statement.name
        is_type = name[:1].isupper() and not name.isupper()
        if is_type or name.startswith("__") or not _has_written_value(statement.node):
            continue
        if name not in constants:
            line = shorten(outline.bare_source(statement).partition("\n")[0], 60)
            raise BadReply(f"`{line}` may hold data, and only a plain literal can be emptied.")
        found.append(name)
    return found


def _has_written_value(node: ast.AST) -> bool:
    """Whether it has a text or a number in it that could be someone's data."""
    parts = list(ast.iter_child_nodes(node))
    match node:
        case ast.Constant(value):
            return bool(value) and value is not True
        case ast.Lambda() | ast.Compare() | ast.Expr(ast.Constant()):
            return False
        case ast.Call() if _SETTING_UP.fullmatch(parsing.called_name(node)):
            return False
        case ast.Dict(_, values) if all(isinstance(one, ast.Name | ast.Lambda) for one in values):
            return False  # a table of commands
        case ast.BinOp():
            parts = [part for part in parts if not _is_number(part)]
    return any(map(_has_written_value, parts))


def _is_number(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, int | float)


def _filled_on_request(program: Path, data: Data, names: set[str]) -> set[str]:
    """Those of these collections that a request or a command has changed since they were made."""
    names = {name for name in names if name in data and data[name].is_collection}
    if not names or not (repository := Repository.find(program)):
        return set()
    filled = set()
    for entry in History(repository, program).entries():
        if entry.message.kind in _REQUESTED:
            summary = "\n".join(entry.message.changes)
            made = re.findall(r"(?m)^\+ (\w+): a new ", summary)
            filled |= set(re.findall(r"(?m)^[+~] (\w+)[:.\[]", summary)).difference(made)
    return names & filled


def _blanked(value: Value, words: set[Any]) -> Value:
    """The value blank, but for keys that are among these words of the code, which needs them."""
    if value.kind != "dict":
        return value.blanked()
    named = {key: item for key, item in value.entries().items() if key.kind == "str"}
    kept = {key: _blanked(item, words) for key, item in named.items() if key.text in words}
    return value._replace(keys=tuple(kept), items=tuple(kept.values()))


def _without_secrets(value: Value) -> Value:
    """A constant, blank wherever a key or a field is named like a secret."""
    keys = (value.key_at(at) for at in range(len(value.items)))
    items = (
        item.blanked() if key and _is_secret(key.text) else _without_secrets(item)
        for key, item in zip(keys, value.items, strict=True)
    )
    return value._replace(items=tuple(items))


def _holds_items(value: Value) -> bool:
    return value.kind in ("list", "set", "dict")


def _without_comments(outline: Outline, names: Data) -> str:
    """The text less the comments on these names' facts. One on a whole collection is no fact's."""
    edits = []
    for name, value in names.items():
        statement = outline.data[name]
        start, end = statement.value if _holds_items(value) else (statement.lead, statement.end)
        if _holds_items(value) and value.is_blank:
            edits.append((start, end, show(value)))  # far quicker for a large one than write-back
            continue
        source = outline.text[start:end]
        spans = (
            (len(source[: comment.start()].rstrip(" \t")), comment.end(), "")
            for comment in parsing.comments(source)
        )
        edits.append((start, end, parsing.splice(source, spans).lstrip("\n")))
    return parsing.splice(outline.text, edits)


def _compared(now: LoadedVersion, shared: LoadedVersion) -> SharedProgram:
    emptied = [name for name, value in now.data.items() if shared.data.get(name) != value]
    kept = [name for name, value in shared.data.items() if value != value.blanked()]
    return SharedProgram(shared.content, emptied, kept)


def without_gathered_data(program: Path, is_asked: bool) -> SharedProgram:
    """An agent's own program, less what its commands have stored.

    If it `is_asked`, it is a person's books too, so only what was written by hand stays.
    """
    runner, first = Runner(program), dict[str, Value | None]()
    for before, after in _gatherings(program, is_asked):
        old, new = runner.load(before).data, runner.load(after).data
        first = {name: old.get(name) for name in new if old.get(name) != new[name]} | first
    now = runner.load(program.read_bytes())
    data = {name: value for name, value in now.data.items() if name not in first}
    for name, value in first.items():
        if value is not None and name in now.data:
            data[name] = _still_there(value, now.data[name])
    return _compared(now, written_back(runner.load, now, Run(data=data)))


def _gatherings(program: Path, is_asked: bool) -> Iterator[tuple[bytes, bytes]]:
    """The program before and after each unbroken series of such versions, the oldest first."""
    if not (repository := Repository.find(program)):
        return
    history = History(repository, program)
    kinds = _REQUESTED if is_asked else {"run"}

    def content(commit: str) -> bytes:
        """The program at a commit, read with no filter: the repository may not be trusted."""
        return git_bytes(repository.root, "cat-file", "blob", f"{commit}:{history.relative}")

    entries = history.entries(oldest_first=True)
    for is_wanted, group in groupby(entries, lambda entry: entry.message.kind in kinds):
        if is_wanted and (series := list(group))[0].parents:
            yield content(series[0].parents[0]), content(series[-1].commit)


def _still_there(first: Value, now: Value) -> Value:
    """The first value, less any item that has been removed since."""
    if first.kind == now.kind == "dict":
        present = now.entries()
        kept = {
            key: _still_there(value, present[key])
            for key, value in first.entries().items()
            if key in present
        }
        return first._replace(keys=tuple(kept), items=tuple(kept.values()))
    if first.kind == now.kind and first.kind in ("list", "set"):
        return first._replace(items=tuple(filter(set(now.items).__contains__, first.items)))
    return first
