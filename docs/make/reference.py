"""Write docs/reference.md from the parser. A test fails when that page is stale."""

from argparse import REMAINDER, Action, ArgumentParser
from pathlib import Path

from selfmod.ui.cli.parser import subcommands

PAGE = Path(__file__).parents[1] / "reference.md"
OPENING = """# Command reference

Made from the parser by `python docs/make/reference.py`.
[Command line](commands.md) explains what the commands share.
"""


def written(action: Action) -> str:
    value = (
        "|".join(action.choices) if action.choices else str(action.metavar or action.dest.upper())
    )
    if action.option_strings:
        return action.option_strings[-1] + ("" if action.nargs == 0 else f" {value}")
    return {"?": f"[{value}]", REMAINDER: f"[{value}...]"}.get(str(action.nargs), value)


def section(name: str, parser: ArgumentParser) -> str:
    actions = [each for each in parser._actions if each.dest != "help"]
    usage = [written(each) for each in actions if each.required or not each.option_strings]
    usage += ["[OPTIONS]"] * (len(usage) < len(actions))
    purpose = parser.description or ""
    lines = [f"## {name}", "", f"    selfmod {name} {' '.join(usage)}", ""]
    lines.append(f"{purpose[0].upper()}{purpose[1:]}.")
    if rows := [f"`{written(each)}`\t{each.help}" for each in actions if each.help]:
        cells = (row.replace("|", "\\|").replace("\t", " | ") for row in rows)
        lines += ["", "| Argument | Means |", "|---|---|", *(f"| {each} |" for each in cells)]
    return "\n".join(lines) + "\n"


def page() -> str:
    return "\n".join([OPENING, *(section(*each) for each in subcommands().items())])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
