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
    trusting = action("trust", "show what the agents at or below DIR ask for, and let them work")
    trusting.add_argument("folder", metavar="DIR")
    trusting.add_argument("--yes", action="store_true", help="do not ask")
    trusting.add_argument("--revoke", action="store_true", help="take the trust back")
    packing = action("pack", "zip the agents at or below DIR, without their files or history")
    packing.add_argument("folder", metavar="DIR")
    packing.add_argument(
        "archive", metavar="FILE", nargs="?", help="(default: DIR's name and .zip)"
    )
    _add_watch(
        command("watch", "run the folder agents below DIR, and whatever is scheduled", False)
    )


def _add_watch(watch: argparse.ArgumentParser) -> None:
    add = watch.add_argument
    add("folder", metavar="DIR")
    add("--once", action="store_true", help="handle all that is waiting, then exit")
    add("--poll", action="store_true", help="for a network drive that is not recognised as one")
    add(
        "--settle",
        type=options.seconds,
        default=5,
        metavar="SECONDS",
        help="how long a file must stay unchanged (default: 5)",
    )
    add(
        "--rate",
        type=options.whole_number,
        default=2_000,
        metavar="N",
        help="the most files that one agent handles in an hour (default: 2000)",
    )
    options.add_model(watch)
    options.add_spending(watch)
    options.add_daily_cap(watch)
    options.add_approval(watch)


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
