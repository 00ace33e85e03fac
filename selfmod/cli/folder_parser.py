"""The grammar of the commands that work on folders."""

import argparse

from selfmod.cli import options


def add_folders(command: options.Maker) -> None:
    _add_check(command("check", "find faults in a workspace or any tree of instructions", False))
    folder = command("folder", "work on a folder as a whole", False)
    actions = folder.add_subparsers(dest="action", metavar="ACTION", required=True)

    def action(name: str, purpose: str) -> argparse.ArgumentParser:
        return actions.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)

    moving = action("mv", "move a file or folder, and mend every reference to it")
    moving.add_argument("folder", metavar="DIR", nargs="?", help="that FILE and TO are relative to")
    moving.add_argument("file", metavar="FILE")
    moving.add_argument("to", metavar="TO")
    pruning = action("prune", "propose archiving the instructions that nothing reaches")
    pruning.add_argument("folder", metavar="DIR", nargs="?", default=".")
    for each in (moving, pruning):
        options.add_approval(each)


def _add_check(check: argparse.ArgumentParser) -> None:
    add = check.add_argument
    add("path", metavar="PATH", nargs="?", default=".", help="a folder (default: this one)")
    form = check.add_mutually_exclusive_group()
    options.add_json(form)
    form.add_argument("--sarif", action="store_true", help="print the result as SARIF 2.1.0")
    add("--layout", action="store_true", help="apply the layout rules even with no operations/")
    add("--fix", action="store_true", help="propose the repairs that are mechanical")
    add("--write-baseline", action="store_true", help="accept these findings; report only new ones")
    options.add_model(check)
    options.add_spending(check)
    options.add_approval(check)
