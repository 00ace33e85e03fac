"""What the steps of one turn have run, so that no work is done twice."""

import ast
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from selfmod.errors import BadReply
from selfmod.source import syntax
from selfmod.source.mutators import filling, root_name
from selfmod.source.reply import Reply
from selfmod.source.toolcall import ToolCall
from selfmod.text import one_line, shorten


@dataclass
class Repeats:
    _work: set[Hashable] = field(default_factory=set)  # of the steps that changed something
    _questions: set[Hashable] = field(default_factory=set)  # the other steps, since the last change
    _statements: set[Hashable] = field(default_factory=set)  # that would do more if run again
    _calls: set[ToolCall] = field(default_factory=set)
    _bindings: dict[str, str] = field(default_factory=dict)  # each name's latest assignment

    def is_repeat(self, reply: Reply) -> bool:
        return _meaning(reply) in self._questions or _work(reply) in self._work

    def require_no_part_repeated(self, reply: Reply) -> None:
        for key, node in _cumulative(reply, dict(self._bindings)):
            if key in self._statements:
                raise BadReply(
                    f"An earlier step ran `{shorten(one_line(ast.unparse(node)), 200)}`, and its "
                    "change stands. Leave it out. If the user wants it twice, word it another way."
                )
        if (call := reply.tool_call) in self._calls and call.name not in reply.declared:
            raise BadReply(
                f"`{call}` has run already. Leave out the TOOL_CALL. "
                f"Only if it must run again, add the line `# CHANGES: {call.name}`."
            )

    def remember(self, reply: Reply, has_changed: bool) -> None:
        statements = {key for key, _ in _cumulative(reply, self._bindings)}
        if not has_changed:
            self._questions.add(_meaning(reply))
            return
        self._questions = {_meaning(reply)}
        self._work |= {_work(reply), _work(Reply(tool_call=reply.tool_call))} - {_work(Reply())}
        self._statements |= statements
        self._calls.update(filter(None, [reply.tool_call]))


@lru_cache(maxsize=2)  # a step's code, and the empty code of its tool call alone
def _parsed(code: str) -> tuple[ast.stmt, ...] | None:
    try:
        return tuple(syntax.parse(code).body)
    except SyntaxError:
        return None


def _meaning(reply: Reply, with_prints: bool = True) -> Hashable:
    """The same for two replies that differ only in their words, comments and layout."""
    if (body := _parsed(reply.code)) is not None:
        code = tuple(ast.dump(node) for node in body if with_prints or not _only_prints(node))
    else:
        code = (reply.code,)
    return code, reply.tool_call, reply.instructions, reply.dropped_instructions


def _work(reply: Reply) -> Hashable:
    return _meaning(reply, with_prints=False)


def _only_prints(node: ast.stmt) -> bool:
    calls = {syntax.called_name(part) for part in ast.walk(node) if isinstance(part, ast.Call)}
    return isinstance(node, ast.Expr) and "print" in calls and calls <= {"print", "len"}


def _cumulative(reply: Reply, bindings: dict[str, str]) -> Iterator[tuple[Hashable, ast.stmt]]:
    """The statements that build on what is there. Updates `bindings` as it goes.

    Two have the same key if they are written alike, and so were the names that they use.
    """
    fresh: set[str] = set()
    for node in _parsed(reply.code) or ():
        names = syntax.mentioned([node])
        if isinstance(node, syntax.Definition) or "__name__" in names:
            continue
        if any(_builds_on(part, fresh) for part in ast.walk(node)):
            yield (ast.dump(node), *map(bindings.get, sorted(names))), node
        elif isinstance(node, ast.Assign):
            bound = {target.id for target in node.targets if isinstance(target, ast.Name)}
            bindings |= dict.fromkeys(bound, ast.dump(node.value))
            fresh |= bound


def _builds_on(node: ast.AST, fresh: set[str]) -> bool:
    """A name that this step has just bound starts anew each time, as a running total does."""
    match node:
        case ast.AugAssign(ast.Name(name)) | ast.Call(ast.Attribute(ast.Name(name))) if (
            name in fresh
        ):
            return False
        case ast.Assign([target], value):
            name = root_name(target) or ""
            is_reset = isinstance(target, ast.Name) and name in fresh
            return name in syntax.mentioned([value]) and not is_reset
        case ast.Expr(ast.Call(ast.Name(function))):  # a command, or a verb such as `append`
            return function not in ("print", "write", "undo")
        case ast.Delete(targets):
            return not all(isinstance(target, ast.Name) for target in targets)
    return filling(node)[0] is not None
