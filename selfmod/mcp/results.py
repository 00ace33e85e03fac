"""What a tool call gives back."""

from mcp import types

from selfmod.mcp.pages import PAGE_CHARACTERS
from selfmod.models.limits import encodable
from selfmod.text import shorten
from selfmod.turn.proposal import Outcome

_MOST_CHANGES = 100


def texts(*parts: str, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(text=_bounded(part)) for part in parts if part],
        is_error=is_error,
    )


def of_outcome(outcome: Outcome) -> types.CallToolResult:
    """Some clients show their model only the text and some only the fields, so both are whole."""
    changes = [encodable(shorten(line, 300)) for line in outcome.changes[:_MOST_CHANGES]]
    if more := len(outcome.changes) - len(changes):
        changes.append(f"... and {more:,} more")
    message = _message(outcome)
    result = texts("\n".join([message, *changes]), outcome.output, is_error=bool(outcome.error))
    result.structured_content = {
        "status": outcome.status,
        "message": _bounded(message),
        "commit": outcome.commit,
        "pending": outcome.pending,
        "changes": changes,
        "output": _bounded(outcome.output),
    }
    return result


def _message(outcome: Outcome) -> str:
    parts = [f"Saved as {outcome.commit[:7]}." if outcome.commit else "", outcome.error]
    if outcome.pending:
        parts.append(
            "Not saved yet: this waits for the user. Do not submit it again or approve it "
            f"yourself. Tell the user that `selfmod pending approve {outcome.pending}` approves it."
        )
    return " ".join([" ".join(filter(None, parts)) or "Nothing changed.", *outcome.hints])


def _bounded(text: str) -> str:
    more = len(text) - PAGE_CHARACTERS
    note = f"\n[{more:,} more characters: ask for less]" if more > 0 else ""
    return encodable(text[:PAGE_CHARACTERS] + note)
