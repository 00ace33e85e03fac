"""Write docs/reference.md from the parser. A test fails when that page is stale."""

import textwrap
from argparse import REMAINDER, Action, ArgumentParser, _SubParsersAction
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from selfmod.ui.cli.parser import subcommands

PAGE = Path(__file__).parents[1] / "reference.md"
OPENING = """# Command reference

Look up any command or option here. With no command, `selfmod` starts a chat.
[Scripting](scripting.md) has the exit statuses and the JSON. This page is made from the parser by
`python docs/make/reference.py`.

These arguments mean the same in every command that takes them, unless its section says otherwise.
"""
Row = tuple[str, str]  # an argument as it is typed, and what it means


def page() -> str:
    commands = subcommands()
    shared = shared_rows(commands.values(), by=3)
    sections = (section(name, parser, shared) for name, parser in commands.items())
    return "\n".join([OPENING, table(shared), *sections])


def section(name: str, parser: ArgumentParser, explained: list[Row]) -> str:
    """A command's part of the page, followed by those of its actions, such as `sweep init`."""
    purpose, actions = parser.description or "", actions_of(parser)
    parts = [f"{'#' * (2 + name.count(' '))} {name}\n", f"{purpose[0].upper()}{purpose[1:]}.\n"]
    if not actions:
        parts.append(usage(name, parser))
    about = shared_rows(actions.values(), by=2) if actions else rows(parser)
    if own := [row for row in about if row not in explained]:
        parts.append(table(own))
    parts += [section(f"{name} {word}", below, explained + own) for word, below in actions.items()]
    return "\n".join(parts)


def actions_of(parser: ArgumentParser) -> dict[str, ArgumentParser]:
    groups = (action for action in parser._actions if isinstance(action, _SubParsersAction))
    return next((group.choices for group in groups), {})


def shared_rows(parsers: Iterable[ArgumentParser], by: int) -> list[Row]:
    """The arguments that at least so many of these commands have, with the same meaning."""
    uses = Counter(row for parser in parsers for row in rows(parser))
    return [row for row, times in uses.items() if times >= by]


def usage(name: str, parser: ArgumentParser) -> str:
    actions = sorted(arguments(parser), key=lambda action: bool(action.option_strings))
    words = map(bracketed, actions)
    unbroken = " ".join(word.replace(" ", "\0") for word in [f"selfmod {name}", *words])
    lines = textwrap.wrap(unbroken, 96, subsequent_indent="    ", break_on_hyphens=False)
    return "".join(f"    {line}\n" for line in lines).replace("\0", " ")


def table(body: Iterable[Row]) -> str:
    escaped = ([cell.replace("|", "\\|") for cell in row] for row in body)
    lines = (f"| `{argument}` | {meaning} |\n" for argument, meaning in escaped)
    return "| Argument | Means |\n|---|---|\n" + "".join(lines)


def rows(parser: ArgumentParser) -> list[Row]:
    return [(typed(action), action.help) for action in arguments(parser) if action.help]


def arguments(parser: ArgumentParser) -> list[Action]:
    return [action for action in parser._actions if action.dest != "help"]


def typed(action: Action) -> str:
    value = "|".join(action.choices or ()) or str(action.metavar or action.dest.upper())
    if action.option_strings:
        return action.option_strings[-1] + ("" if action.nargs == 0 else f" {value}")
    return value + "..." * (action.nargs in ("*", REMAINDER))


def bracketed(action: Action) -> str:
    is_optional = action.nargs in ("?", "*") or not action.required
    return f"[{typed(action)}]" if is_optional else typed(action)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
