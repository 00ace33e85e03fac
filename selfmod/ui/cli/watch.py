"""`watch`."""

import gc
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial

from selfmod.config import read_config
from selfmod.daemon import reminders
from selfmod.daemon.budget import DailyLimits
from selfmod.daemon.fs_events import FileEvents, is_on_a_network
from selfmod.daemon.log import Log
from selfmod.daemon.loop import Daemon, as_only_watcher
from selfmod.daemon.worker import Stopping
from selfmod.git.command import git_client, require_git
from selfmod.models.choose import NoModel, choose_model
from selfmod.models.interface import Model
from selfmod.ui.chat.screen import screen_for
from selfmod.ui.cli.folder import directory
from selfmod.ui.cli.invocation import Invocation

_GRACE_SECONDS = 5  # to finish a step. To be cut off in one is safe too.


def watch(call: Invocation) -> int:
    arguments, config, top = call.arguments, read_config(), directory(call.arguments.folder)
    require_git()
    git_client()  # imported before there are threads
    gc.set_threshold(50_000)  # this process lives long
    cap = arguments.spending_cap or config.spending_cap
    limits = DailyLimits(
        arguments.settle, arguments.rate, arguments.daily_cap, cap, arguments.retries
    )
    with as_only_watcher(top), ExitStack() as stack:
        model: Model | NoModel
        try:
            chosen = choose_model(arguments.model, arguments.base_url, config)
            call.front.fetch(model := stack.enter_context(closing(chosen)))
        except NoModel as error:
            model = error
        log, stop = Log(top, screen_for(sys.stdout).say), threading.Event()
        polls = arguments.poll or is_on_a_network(top)
        log.report(top, _banner(model, polls, log))
        start = partial(Daemon, top, model, limits, call.policy, polls, log, stop)
        if arguments.once:
            return _once(start, log, stop)
        hints = FileEvents(top, polls, log)
        _run(
            stop,
            lambda: start().for_ever(hints),
            partial(hints.gather, stop),
            partial(_remind, log, stop),
        )
        log.report(top, "Stopped.")
        return 0


def _banner(model: Model | NoModel, polls: bool, log: Log) -> str:
    if isinstance(model, NoModel):
        sent = f"{model} Until then only `on_file` and reminders run."
    else:
        sent = f"The model is {model.traits.name}, so files go to {model.traits.destination}."
    return f"{'Polling' if polls else 'Watching'}. {sent}\nThe log is {log.path}"


def _once(start: Callable[[], Daemon], log: Log, stop: threading.Event) -> int:
    ended: list[bool] = []

    def work() -> None:
        reminders.run_due(log.report)
        (daemon := start()).once()
        if not stop.is_set():
            ended.append(daemon.worker.has_pending)

    _run(stop, work)
    if not ended:
        raise KeyboardInterrupt
    return 1 if log.has_errors else 3 * ended[0]


def _remind(log: Log, stop: threading.Event) -> None:
    while not stop.is_set():
        reminders.run_due(log.report)
        stop.wait(1)


def _run(stop: threading.Event, *jobs: Callable[[], None]) -> None:
    """Until one ends or a signal comes. None is in the main thread, where a save hides Ctrl-C."""
    failures: list[Exception] = []

    def guarded(job: Callable[[], None]) -> None:
        try:
            with suppress(Stopping):
                job()
        except Exception as error:
            failures.append(error)
        finally:
            stop.set()

    threads = [threading.Thread(target=guarded, args=[job], daemon=True) for job in jobs]
    ending = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            for thread in threads:
                thread.start()
            stop.wait()
    finally:
        signal.signal(signal.SIGTERM, ending)
        stop.set()
    for thread in threads:
        thread.join(_GRACE_SECONDS)
    if failures:
        raise failures[0]
