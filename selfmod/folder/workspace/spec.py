"""A spec as a subagent runs it: its text, its contract, its budget and its calls."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from selfmod.check.calls import Command, spec_calls
from selfmod.check.rules.contracts import contract_of, missing_fields
from selfmod.check.tree import Tree
from selfmod.errors import BadReply
from selfmod.folder.workspace.heartbeat import HEARTBEAT

RESULT_CHARACTERS = 20_000
_DEFAULT_BUDGET = {"tokens": 100_000, "seconds": 600, "depth": 2}
_HEARTBEAT_TOKENS = 500_000  # each of its prompts holds the boot


@dataclass(frozen=True)
class Spec:
    """A spec, as read. `depth` is how many levels of subagents it may have below it."""

    path: str
    text: str
    expects: tuple[str, ...]
    returns: tuple[str, ...]
    modifies: tuple[str, ...]
    calls: dict[str, Command] = field(compare=False)
    tokens: int
    seconds: int
    depth: int

    @classmethod
    def read(cls, tree: Tree, path: str) -> "Spec":
        document = tree.document(path)
        if document is None:
            raise BadReply(f"There is no spec {path}. Give the path that a route names.")
        contract = contract_of(document)
        problems = [*contract.problems, *filter(None, [document.head.fault])]
        stated = document.front_matter.get("budget", {})
        if not isinstance(stated, Mapping) or not all(map(_is_limit, stated.items())):
            problems.append("`budget` takes `tokens`, `seconds` and `depth`, each a whole number.")
        if problems or not isinstance(stated, Mapping):
            raise BadReply(f"The front matter of {path} cannot be used. {problems[0]}")
        try:
            calls = spec_calls(tree, document)
        except ValueError as error:
            raise BadReply(f"The calls of {path} cannot be used: {error}.") from error
        scope, budget = "memory/", _DEFAULT_BUDGET
        if path == HEARTBEAT:
            scope, budget = "**", budget | {"tokens": _HEARTBEAT_TOKENS}
        modifies = (scope,) if contract.modifies is None else contract.modifies
        return cls(
            path,
            document.text,
            contract.expects,
            contract.returns,
            modifies,
            calls,
            **budget | dict(stated),
        )

    def require_expected(self, task: str) -> None:
        if missing := missing_fields(self.expects, task):
            raise BadReply(f"{self.path} expects {_lines(missing)} in its task.")

    def fault_of(self, result: str) -> str:
        """Why this cannot be its result, worded for the model. Empty if it can."""
        if missing := missing_fields(self.returns, result):
            return f"The spec returns {_lines(missing)}. Answer with that, in words."
        if len(result) > RESULT_CHARACTERS:
            return (
                f"A result may have {RESULT_CHARACTERS:,} characters, and that has "
                f"{len(result):,}. Say less, or write it to a file and give the path."
            )
        return ""


def _is_limit(stated: tuple[object, object]) -> bool:
    name, amount = stated
    return name in _DEFAULT_BUDGET and type(amount) is int and 0 <= amount < 10**9


def _lines(fields: list[str]) -> str:
    return " and ".join(f"a line `{name}: ...`" for name in fields)
