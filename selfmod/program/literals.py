"""A version's large literals, each compiled and loaded a chunk at a time.

Compiling a program costs a hundred times its size in memory, and loading it takes seconds. So the
sandbox gets the program's code with a call in place of each large list or dict, and the bytecode
of their chunks beside it. A chunk that an earlier version had keeps its bytecode and its value.
"""

import ast
import hashlib
import marshal
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from selfmod.program.confined.job import LITERAL, SandboxJob
from selfmod.source.limits import MAX_CODE_CHARACTERS
from selfmod.source.syntax import parsing
from selfmod.source.syntax.chunks import Chunk, Span
from selfmod.source.syntax.outline import Outline, Statement
from selfmod.source.values import Value, decode

LARGE_PROGRAM = 30_000  # characters, from which a program is loaded in chunks
_KINDS = {"[": "list", "{": "dict"}
_CLOSING = {"[": "]", "{": "}"}
_REACH_ANY_NAME = frozenset({"globals", "vars", "locals", "eval", "exec"})
_PLAIN_PARTS = "dataclass", "field", "NamedTuple", "Enum", "IntEnum", "StrEnum", "auto"
_PLAIN_METHOD = re.compile(r"[^_].*|_.*[^_]|__(str|repr|format|lt|le|gt|ge)__")
_PLAIN_KEYS = frozenset({"str", "int", "date"})  # equal in Python only if equal as values


class NeedsWholeCheck(Exception):
    """Chunks cannot show that a version loads, or to what. Compiling all of it will."""


@dataclass(frozen=True, eq=False)
class CompiledChunk:
    """A chunk with its bytecode and, once the sandbox has reported that, its value.

    `context` is a digest of all else that the value depends on. It is empty where the value may
    differ from one load to the next.
    """

    chunk: Chunk
    bracket: str
    bytecode: bytes  # opaque: only the sandbox opens it
    context: str = ""
    wire: str = ""
    value: Value = field(default=Value("None"), repr=False)

    @cached_property
    def is_known(self) -> bool:
        return bool(self.context and self.wire)

    def holding(self, wire: str) -> "CompiledChunk":
        """The chunk with the value that this wire has. Raises ValueError."""
        return self if wire and wire == self.wire else replace(self, wire=wire, value=decode(wire))


@dataclass(frozen=True, eq=False)
class LargeLiteral:
    """The chunks of one name's literal, and their values joined."""

    chunks: tuple[CompiledChunk, ...]
    value: Value
    _has_key: dict[str, bool] = field(default_factory=dict)

    @classmethod
    def of(cls, chunks: tuple[CompiledChunk, ...]) -> "LargeLiteral":
        """Raises ValueError unless the chunks' values add up to that of the whole literal."""
        value = _joined(chunks[0].bracket, [chunk.value for chunk in chunks])
        kinds = set(map(attrgetter("kind"), value.keys))
        if not kinds <= _PLAIN_KEYS:
            kinds = {scalar.kind for key in value.keys for scalar in key.scalars()}
        if not kinds <= _PLAIN_KEYS or len(set(value.keys)) < len(value.keys):
            raise ValueError("a key may be there twice")
        return cls(chunks, value)

    def may_have_key(self, key: str) -> bool:
        """False only if nothing in it has this key or field."""
        if key not in self._has_key:
            self._has_key[key] = any(f'"{key}"' in chunk.wire for chunk in self.chunks)
        return self._has_key[key]

    def after(self, pieces: str, wires: Mapping[str, str]) -> Value:
        """The value that a run left, from its pieces and chunks' wires. Raises ValueError."""
        chunks = with_reported(self.chunks, wires)
        unused = {str(number): chunk.value for number, chunk in enumerate(chunks)}
        parts = [
            unused.pop(piece) if piece in unused else decode(piece)
            for piece in pieces.split("\t")[1:]
        ]
        value = _joined(chunks[0].bracket, parts)
        return self.value if value == self.value else value


Chunked = Mapping[str, Sequence[CompiledChunk]]  # by the name whose literal they are


def with_reported(
    chunks: Sequence[CompiledChunk], wires: Mapping[str, str]
) -> tuple[CompiledChunk, ...]:
    """The chunks, of which each that was not known has its reported value. Raises ValueError."""
    return tuple(
        chunk if chunk.is_known else chunk.holding(wires.get(str(number), ""))
        for number, chunk in enumerate(chunks)
    )


def _joined(bracket: str, parts: list[Value]) -> Value:
    if any(part.kind != _KINDS[bracket] for part in parts):
        raise ValueError("not a part of it")
    items, keys = (chain.from_iterable(map(attrgetter(side), parts)) for side in ("items", "keys"))
    return Value(_KINDS[bracket], "", tuple(items), tuple(keys))


def compiled(outline: Outline, known: Iterable[CompiledChunk]) -> Chunked:
    """The chunks of the large lists and dicts. Raises NeedsWholeCheck."""
    earlier: dict[tuple[str, str], dict[str, CompiledChunk]] = {}  # and then by context
    for old in known:
        earlier.setdefault((old.bracket, old.chunk.text), {}).setdefault(old.context, old)
    found: dict[str, list[CompiledChunk]] = {}
    for name, statement in outline.data.items():
        chunks, bracket = outline.literals.get(statement.value), outline.text[statement.value[0]]
        if not (chunks and _is_list_or_dict(bracket, chunks)):
            continue
        setup = _Setup.above(outline, statement)
        found[name], context_of = [], cache(partial(_context, outline, statement, setup))
        for chunk in chunks:
            context, alike = context_of(chunk.names), earlier.get((bracket, chunk.text), {})
            if context not in alike:
                codes = (old.bytecode for old in alike.values())
                bytecode = next(codes, None) or _compile(bracket, chunk)
                alike[context] = CompiledChunk(chunk, bracket, bytecode, context)
            found[name].append(alike[context])
    return found


def _is_list_or_dict(bracket: str, chunks: list[Chunk]) -> bool:
    """Whether it is one, and no item is so large that only the sandbox should compile it."""
    if any(len(chunk.text) > MAX_CODE_CHARACTERS for chunk in chunks):
        return False
    text = chunks[0].text
    marks = (text[at] for at, _ in parsing.tokens(text, 0, len(text)) if text[at] in ",:")
    return bracket == "[" or (bracket == "{" and next(marks, "") == ":")


def _compile(bracket: str, chunk: Chunk) -> bytes:
    """The bytecode of the chunk as a literal of its own. Compiling runs none of it."""
    source = bracket + chunk.text + ("" if chunk.is_last else _CLOSING[bracket])
    try:
        with warnings.catch_warnings(action="ignore"):
            code = compile(source, "<chunk>", "eval", dont_inherit=True, optimize=0)
        return marshal.dumps(code.replace(co_linetable=b""))  # the whole check reports errors
    except (SyntaxError, ValueError, MemoryError, RecursionError) as error:
        raise NeedsWholeCheck from error


class _Setup(NamedTuple):
    """The code that runs before a literal is evaluated, other than to define names."""

    touched: set[str]  # the names that it may alter or bind anew
    sources: list[str]  # its own, and of what it uses

    @classmethod
    def above(cls, outline: Outline, literal: Statement) -> "_Setup":
        code = [statement for statement in outline.code() if statement.start < literal.start]
        others = [statement for statement in code if statement.kind == "other"]
        nodes = [statement.node for statement in code if statement.kind != "entry"]
        evaluated = chain.from_iterable(map(parsing.evaluated_parts, nodes))
        run: list[ast.AST] = [statement.node for statement in others]
        run += [call.func for call in parsing.find_all(ast.Call, *evaluated)]
        run += chain.from_iterable(getattr(node, "decorator_list", ()) for node in nodes)
        touched = outline.reachable(parsing.mentioned(run))
        touched |= parsing.mentioned(part.node for part in code if part.kind == "computed")
        used = [outline.named[name] for name in sorted(touched & outline.named.keys())]
        sources = [outline.between(part.start, part.end, outline.blanks) for part in others + used]
        return cls(touched, sources)


def _context(outline: Outline, literal: Statement, setup: _Setup, names: Collection[str]) -> str:
    """A digest of the definitions behind these names, or "" unless those alone fix the values."""
    vocabulary = outline.vocabulary
    imports = {
        name: origin
        for statement in outline.of_kind("import")
        if statement.start < literal.start
        for name, origin in parsing.imported(statement.node).items()
    }
    may_touch_any = not _REACH_ANY_NAME.isdisjoint(setup.touched)
    meanings, waiting = {"*": imports.get("*", "")}, set(names)
    while waiting:
        head, _, member = (name := waiting.pop()).partition(".")
        statement = outline.named.get(head)
        if name in meanings:
            continue
        if statement is None:
            meanings[name] = imports.get(head, "")
            is_fixed = vocabulary.covers([name]) or (member or head) in _PLAIN_PARTS
            if not is_fixed or "zoneinfo" in meanings[name]:  # a zone's rules are updated
                return ""
            continue
        if statement.start > literal.start or may_touch_any or head in setup.touched:
            return ""
        meanings[name] = outline.bare_source(statement)
        waiting |= set(_names_behind(statement)) if vocabulary.covers([name]) else {"?"}
    return hashlib.sha256(ascii([sorted(meanings.items()), setup.sources]).encode()).hexdigest()


def _names_behind(statement: Statement) -> Iterator[str]:
    """The names that making an instance of a class uses. One is "?" if that runs its own code."""
    node = statement.node
    if not isinstance(node, ast.ClassDef):
        return
    parts: list[ast.AST] = [*node.decorator_list, *node.bases, *node.keywords]
    for member in node.body:
        if isinstance(member, ast.FunctionDef) and _PLAIN_METHOD.fullmatch(member.name):
            yield from ["?"] * any(map(_is_setter, member.decorator_list))
        elif isinstance(member, ast.Assign | ast.AnnAssign | ast.Expr):
            parts += filter(None, [member.value])
        elif not isinstance(member, ast.Pass):
            yield "?"
    for part in parts:
        yield from parsing.names_in(ast.unparse(part))


def _is_setter(decorator: ast.expr) -> bool:
    return parsing.last_name(decorator) == "setter"


def stand_ins(outline: Outline, names: Iterable[str]) -> dict[Span, str]:
    """The call that stands for each of these names' literals, on as many lines."""
    spans = {outline.data[name].value: name for name in names}
    return {span: f'{LITERAL}("{spans[span]}"{outline.blanks[span][1:-1]})' for span in spans}


def unneeded(outline: Outline, large: Chunked, job: SandboxJob) -> list[str]:
    """The large data that the job seems not to use. If it does, the sandbox gives up."""
    if not large:
        return []
    is_in_dispatcher = job.command and job.command[0] not in outline.named
    try:
        entry, statements = parsing.parse(job.entry), parsing.parse(job.statements)
    except SyntaxError:
        return []
    code = entry if is_in_dispatcher else statements
    in_tests = re.findall(r"\w+", " ".join(chain.from_iterable(job.tests)))
    used = outline.reachable([*parsing.mentioned([code]), *job.command[:1], *in_tests])
    remakes_records = parsing.find_all(ast.ClassDef, code)
    if remakes_records or not _REACH_ANY_NAME.isdisjoint(used):
        return []
    if _may_read_a_type(outline, [entry, statements], used):
        return []
    return [
        name
        for name, chunks in large.items()
        if name not in used | outline.used_while_loading and all(chunk.context for chunk in chunks)
    ]


def _may_read_a_type(outline: Outline, code: list[ast.AST], used: set[str]) -> bool:
    """Whether it has `type` or `match`, which tell unloaded data from a list without using it."""
    names = used | outline.reachable(parsing.mentioned(code))
    nodes = [outline.named[name].node for name in names & outline.named.keys()]
    calls = parsing.find_all(ast.Call, *code, *nodes)
    asks = any(
        getattr(part, "id", "") == "type" for call in calls for part in [call.func, *call.args]
    )
    return asks or bool(parsing.find_all(ast.Match, *code, *nodes))


def with_chunks(
    job: SandboxJob, large: Chunked, unloaded: Collection[str]
) -> tuple[SandboxJob, bytes]:
    """The job with its large data named, and the file of the bytecode that it needs."""
    bytecode = {
        name: [b"" if name in unloaded and chunk.is_known else chunk.bytecode for chunk in chunks]
        for name, chunks in large.items()
    }
    job = job._replace(
        data=[name for name in job.data if name not in unloaded],
        large=[
            (name, [at for at, chunk in enumerate(chunks) if not chunk.is_known])
            for name, chunks in large.items()
        ],
        unloaded=[(name, large[name][0].bracket) for name in unloaded],
    )
    return job, marshal.dumps(bytecode)
