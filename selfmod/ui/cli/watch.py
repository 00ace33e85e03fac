"""The `watch` command."""

import gc
import sys

from selfmod.app import watch as app
from selfmod.daemon.budget import DailyLimits
from selfmod.ui.cli.folder import directory
from selfmod.ui.cli.invocation import Invocation
from selfmod.ui.terminal.screen import screen_for


def watch(call: Invocation) -> int:
    given = call.arguments
    gc.set_threshold(50_000)  # this process lives long
    watched = app.watch(
        directory(given.folder),
        DailyLimits(given.settle, given.rate, given.daily_cap, given.spending_cap, given.retries),
        call.policy,
        screen_for(sys.stdout).say,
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
