"""What a rule found."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning"]


@dataclass(frozen=True, order=True)
class Finding:
    """`path` is relative to the checked folder. `cause` and `cure` are whole sentences.

    Neither holds the finding's own line number, so it stays the same finding when lines move.
    """

    path: str
    line: int
    rule: str
    severity: Severity
    cause: str
    cure: str

    @property
    def message(self) -> str:
        return f"{self.cause} {self.cure}"

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.severity}: {self.message} [{self.rule}]"
