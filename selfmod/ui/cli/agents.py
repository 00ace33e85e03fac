"""`folder trust` and `folder pack`."""

import os
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from selfmod.check.rules.cron import CRONTAB
from selfmod.errors import SetupError
from selfmod.folder.agent import trust as trusting
from selfmod.folder.agent.manifest import PROGRAM, Manifest, is_agent
from selfmod.folder.agent.packing import pack as packed
from selfmod.folder.agent.subject import Agent
from selfmod.folder.files import is_passed_over, readable
from selfmod.folder.verbs import AGENT_FILE
from selfmod.git.repository import refuse_home
from selfmod.text import count
from selfmod.ui.chat.screen import Screen
from selfmod.ui.cli.invocation import Invocation

_MOST_SHOWN = 20_000  # bytes of one file


def _folders(top: Path) -> Iterator[Path]:
    for folder, below, _ in os.walk(top):
        below[:] = sorted(each for each in below if not is_passed_over(each))
        yield Path(folder)


def trust(call: Invocation, top: Path) -> int:
    screen, person = call.front.screen, call.front.person
    folders = list(_folders(top))
    agents = list(filter(is_agent, folders))
    workspaces = [each for each in folders if each not in agents and (each / CRONTAB).is_file()]
    if not agents and not workspaces:
        raise SetupError(f"No folder at or below {top} has an {AGENT_FILE}, or {CRONTAB}.")
    if call.arguments.revoke:
        for folder in (*agents, *workspaces):
            trusting.pin(folder, "")
            screen.say(f"No longer trusted: {folder}")
        return 0
    charters, codes = [], {}
    for folder in (*agents, *workspaces):
        try:
            refuse_home(folder)
            trusting.require_no_foreign_journal(folder)
            charter = Manifest.read(folder) if folder in agents else None
            codes[folder] = trusting.fingerprint(charter) if charter else trusting.WORKSPACE
            charters += [charter] if charter else []
        except SetupError as error:
            call.front.display.status.say(str(error), "error")
    if not codes:
        return 2
    for charter in charters:
        _show(screen, charter)
    for folder in filter(codes.__contains__, workspaces):
        screen.say(f"\n{folder} asks to run its specs at these times:", "bold")
        screen.code(readable((folder / CRONTAB).read_bytes()).strip())
        _show_git_extras(screen, folder)
    question = f"Let {count(len(codes), 'folder')} work unattended?"
    if person and not call.arguments.yes and not person.confirms(question, default=False):
        screen.say("Nothing was trusted.")
        return 1
    for charter in charters:
        Agent(charter.folder).start(charter)
    for folder, code in codes.items():
        trusting.pin(folder, code)
    screen.say(f"\nTrusted {count(len(codes), 'folder')}. `selfmod watch` runs what is trusted.")
    return int(len(codes) < len(agents) + len(workspaces))


def _show(screen: Screen, charter: Manifest) -> None:
    folder = charter.folder
    screen.say(f"\n{folder}", "bold")
    screen.say("\n".join(f"  | {line}" for line in charter.instructions.split("\n")))
    for name in (PROGRAM, *charter.pinned):
        if (folder / name).is_file():
            screen.say(f"Its {name}:")
            with (folder / name).open("rb") as file:
                screen.code(readable(file.read(_MOST_SHOWN)).rstrip())
                if file.read(1):
                    screen.say("It goes on. Read the rest yourself.", "warning")
    screen.say("It asks to:")
    screen.say("  read, move and remove the files in its folder, and show them to the model")
    for path in charter.send_to.values():
        screen.say(f"  send files to {path}{_missing(path.is_dir())}", "warning")
    for path in charter.ask.values():
        screen.say(f"  change the data of {path}{_missing(path.is_file())}", "warning")
    for command in charter.calls.values():
        found = shutil.which(folder / command[0] if os.sep in command[0] else command[0])
        told = f"{shlex.join(command)} ...{_missing(bool(found))}"
        screen.say(f"  run, with all your rights: {told}", "warning")
    _show_git_extras(screen, folder)


def _missing(is_there: bool) -> str:
    return "" if is_there else " (which is missing)"


def _show_git_extras(screen: Screen, folder: Path) -> None:
    for extra in trusting.git_extras(folder):
        screen.say(f"  have git use, with all your rights, {extra}", "warning")


def pack(call: Invocation, top: Path) -> int:
    if not (agents := list(filter(is_agent, _folders(top)))):
        raise SetupError(f"No folder at or below {top} has an {AGENT_FILE}.")
    archive = Path(call.arguments.archive or f"{top.name}.zip").expanduser()
    screen = call.front.screen
    done = packed(top, agents, archive)
    for name in done.names:
        screen.say(f"  {name}" + " (with the data that you gave it)" * name.endswith(f"/{PROGRAM}"))
    screen.say(f"Wrote {archive}")
    for part in done.left_out:
        screen.say(f"Left out: {part}.", "warning")
    screen.say(
        f"Other files are left out, unless {AGENT_FILE} lists them under `include:`.", "faint"
    )
    return 0
