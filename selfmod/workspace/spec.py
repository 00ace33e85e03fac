"""A spec, as a subagent runs it: its text, its contract and its budget."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from selfmod.check.contracts import contract_of, missing_fields
from selfmod.check.tree import Tree
from selfmod.errors import BadReply, SelfmodError

_USUAL = {"tokens": 100_000, "seconds": 600, "depth": 2}
_UNSTATED_SCOPE = ("memory/",)


class OverBudget(SelfmodError):
    pass


@dataclass(frozen=True)
class Spec:
    """`depth` is how many levels of subagents it may have below it."""

    path: str
    text: str
    expects: tuple[str, ...]
    returns: tuple[str, ...]
    modifies: tuple[str, ...]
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
        if not isinstance(stated, Mapping) or not all(map(_is_allowance, stated.items())):
            problems.append("`budget` takes `tokens`, `seconds` and `depth`, each a whole number.")
        if problems or not isinstance(stated, Mapping):
            raise BadReply(f"The front matter of {path} cannot be used. {problems[0]}")
        modifies = _UNSTATED_SCOPE if contract.modifies is None else contract.modifies
        return cls(
            path,
            document.text,
            contract.expects,
            contract.returns,
            modifies,
            **_USUAL | dict(stated),
        )

    def require_expected(self, task: str) -> None:
        if missing := missing_fields(self.expects, task):
            raise BadReply(f"{self.path} expects {_lines(missing)} in its task.")

    def require_returned(self, result: str) -> None:
        if missing := missing_fields(self.returns, result):
            raise BadReply(f"The spec returns {_lines(missing)}. Print that as well.")


def _is_allowance(stated: tuple[object, object]) -> bool:
    name, amount = stated
    return name in _USUAL and type(amount) is int and 0 <= amount < 10**9


def _lines(fields: list[str]) -> str:
    return " and ".join(f"a line `{name}: ...`" for name in fields)


@dataclass(frozen=True)
class SubagentTask:
    spec: Spec
    task: str
    repeat: int = 0  # how often the reply has already given this spec this task


@dataclass
class SubagentBudget:
    """What a subagent spends counts against each of its callers too."""

    spec: Spec
    above: "SubagentBudget | None"
    began: float = field(default_factory=time.monotonic)
    spent: list[int] = field(default_factory=list)
    is_dropped: bool = False

    @property
    def chain(self) -> list["SubagentBudget"]:
        return [self, *(self.above.chain if self.above else ())]

    def spend(self, tokens: int) -> None:
        for each in self.chain:
            each.spent.append(tokens)

    def require(self, more_tokens: int = 0) -> None:
        for each in self.chain:
            spec = each.spec
            if sum(each.spent) + more_tokens > spec.tokens:
                raise OverBudget(
                    f"It needs more than the {spec.tokens:,} tokens in the budget of {spec.path}."
                )
            if each.is_dropped or time.monotonic() > each.began + spec.seconds:
                raise OverBudget(
                    f"It ran past the {spec.seconds:,} seconds in the budget of {spec.path}."
                )
