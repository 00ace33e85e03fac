"""The `watch` command."""

import gc
import shlex
import sys
from argparse import Namespace
from collections.abc import Iterator

from selfmod.app import watch as app
from selfmod.app.schedules import chosen_notifier
from selfmod.daemon.budget import DailyLimits
from selfmod.errors import SetupError
from selfmod.folder.agent.manifest import is_agent, owner_of
from selfmod.state.notifier import Notifier
from selfmod.ui.cli.folder import directory
from selfmod.ui.cli.invocation import Invocation
from selfmod.ui.cli.parser import parse
from selfmod.ui.terminal.screen import screen_for


def watch(call: Invocation) -> int:
    given = call.arguments
    if given.status:
        return _show_status(given)
    if given.file is not None:
        raise SetupError(f"`watch` takes one folder. To follow {given.file}, add --status.")
    if given.install or given.uninstall:
        return _change_service(given)
    gc.set_threshold(50_000)  # this process lives long
    watched = app.watch(
        None if given.folder is None else directory(given.folder),
        DailyLimits(
            given.settle,
            given.rate,
            given.daily_cap,
            given.daily_tokens,
            given.spending_cap,
            given.retries,
        ),
        call.policy,
        screen_for(sys.stdout).say,
        notify=given.notify,
        is_attended=sys.stdout.isatty(),
        model_name=given.model,
        base_url=given.base_url,
        fetch=lambda model: call.front.fetch(model),
        polls=given.poll,
        once=given.once,
    )
    if not given.once:
        return 0
    if not watched:
        raise KeyboardInterrupt
    return 1 if watched.has_errors else 3 if watched.has_pending else 0


def _show_status(given: Namespace) -> int:
    from selfmod.app.journeys import read_journeys
    from selfmod.daemon.status import FolderStatus
    from selfmod.ui.cli import status

    if given.folder is None:
        raise SetupError("--status needs the folder of agents: `selfmod watch DIR --status`.")
    top = directory(given.folder)
    if not is_agent(top) and (owner := owner_of(top)):
        top = owner  # whose files these are
    found, screen = FolderStatus(read_journeys(top)), screen_for(sys.stdout)
    for text, style in status.of_file(found, given.file) if given.file else status.overview(found):
        screen.say(text, style)
    return 0


def _change_service(given: Namespace) -> int:
    from selfmod.app import service

    screen, arguments = screen_for(sys.stdout), list(_for_the_service(given))
    if given.uninstall and arguments:
        raise SetupError("--uninstall takes no folder and no other option.")
    notifier = None if given.uninstall else chosen_notifier(given.notify)
    for line in service.uninstall() if given.uninstall else service.install(arguments):
        screen.say(line)
    if notifier and not notifier.exists:
        screen.say(
            "There is no notify-send or osascript here, so reminders will wait for your next chat. "
            "To have them sent, install again with --notify CMD.",
            "warning",
        )
    return 0


def _for_the_service(given: Namespace) -> Iterator[str]:
    """The arguments that were given, in a form that means the same in any folder."""
    if given.folder is not None:
        yield str(directory(given.folder))
    if given.notify is not None:
        yield f"--notify={shlex.join(Notifier.of(given.notify).words)}"
    for name, default in vars(parse(["watch"])).items():
        value, flag = getattr(given, name), f"--{name.replace('_', '-')}"
        if value != default and name not in ("folder", "notify", "install", "uninstall"):
            written = ",".join(value) if isinstance(value, list) else value
            yield flag if value is True else f"{flag}={written}"
