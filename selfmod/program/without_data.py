"""A program as it can be given to someone else: its instructions and code, without its data."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from selfmod.errors import BadReply
from selfmod.git.command import git_bytes
from selfmod.git.repository import Repository
from selfmod.git.versions import History
from selfmod.program.candidate import written_back
from selfmod.program.language_runner import runner_for
from selfmod.program.languages.blocks import emptied_text
from selfmod.program.runner import Run, Runner
from selfmod.program.version import LoadedVersion
from selfmod.source.syntax.outline import Outline
from selfmod.source.values import Value, show

_SECRET = re.compile("KEY$|TOKEN|SECRET|PASSWORD")
_DISPLAYS = ast.List, ast.Set, ast.Dict


@dataclass(frozen=True)
class SharedProgram:
    """A program's file, with the names that lost data and those that still hold some."""

    content: bytes
    emptied: list[str]
    kept: list[str]


def without_data(program: Path) -> SharedProgram:
    """The program with all its data blank, except constants. Raises BadReply if it cannot be."""
    runner = runner_for(program)
    now = runner.sketch(program.read_bytes())
    if now.language:
        shared = runner.sketch(now.encode(emptied_text(now.blocks)))
        return _compared(now, shared)
    _require_no_data_in_code(now.outline)
    now = runner.load(now.content)
    blank = {
        name: value if _is_constant(name, now.outline) else value.blanked()
        for name, value in now.data.items()
    }
    # Whole literals are replaced first, since write-back would keep the comments inside them.
    cleared = {
        statement.value: show(blank[name])
        for name, statement in now.outline.data.items()
        if name in blank and blank[name].is_collection and blank[name].is_blank
    }
    base = runner.load(now.encode(now.outline.between(0, len(now.text), cleared)))
    return _compared(now, written_back(runner.load, base, Run(data=blank)))


def _is_constant(name: str, outline: Outline) -> bool:
    return name.isupper() and name in outline.free_names and not _SECRET.search(name)


def _require_no_data_in_code(outline: Outline) -> None:
    """Refuse items that the program adds as it loads, since only a literal can be emptied."""
    bound = {statement.name for statement in outline.of_kind("data", "computed")}
    variables = {name for name in bound if not (name.isupper() or name.startswith("__"))}
    for statement in outline.of_kind("computed", "other"):
        nodes = list(ast.walk(statement.node))
        names = variables & {node.id for node in nodes if isinstance(node, ast.Name)}
        adds = statement.kind == "other" or any(isinstance(node, _DISPLAYS) for node in nodes)
        if names and adds and any(isinstance(node, ast.Constant) for node in nodes):
            raise BadReply(f"`{min(names)}` gets data from code, and not from a plain literal.")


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
    kinds = {"run", "turn", "import", "mcp", "sync"} if is_asked else {"run"}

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
