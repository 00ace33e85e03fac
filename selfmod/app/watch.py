"""`watch`: every program's reminders and schedules, and the agents and crontabs below a folder."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from selfmod.app.schedules import chosen_notifier
from selfmod.config import read_config
from selfmod.daemon.budget import DailyLimits
from selfmod.daemon.log import Log
from selfmod.daemon.loop import Daemon
from selfmod.daemon.presence import Presence, as_only_watcher
from selfmod.daemon.reminders import Delivery, ProgramSchedules
from selfmod.daemon.scanner import FileEvents, is_on_a_network
from selfmod.daemon.worker import Stopping
from selfmod.git.command import require_git
from selfmod.models.choose import NoModel, choose_model
from selfmod.models.interface import Model
from selfmod.paths import data_folder
from selfmod.state.jobs import Level
from selfmod.turn.approval import Policy
from selfmod.turn.meter import announce_token_cap, has_price

_GRACE_SECONDS = 5  # to finish a step. To be cut off in one is safe too.


@dataclass(frozen=True)
class WatchResult:
    """How a watch that ran `once` went."""

    has_errors: bool
    has_pending: bool  # something waits for a person's approval or trust


def watch(
    top: Path | None,
    limits: DailyLimits,
    policy: Policy,
    say: Callable[[str, Level], None],
    *,
    notify: str | None = None,
    is_attended: bool = False,
    model_name: str | None = None,
    base_url: str | None = None,
    fetch: Callable[[Model], None] = lambda _: None,
    polls: bool = False,
    once: bool = False,
    stop: threading.Event | None = None,
) -> WatchResult | None:
    """Work until `stop` is set or a signal comes, or with `once` until nothing is waiting.

    Returns None if it was stopped. `say` is given each line of the log, which a person reads if it
    `is_attended`. `fetch` is given the model before its first use, so that a front end can show its
    download. With no `top`, there are only reminders and schedules, and no model.
    """
    config, stop = read_config(), stop or threading.Event()
    delivery = Delivery(chosen_notifier(notify), is_attended)
    require_git()
    limits = replace(limits, run_cap=limits.run_cap or config.spending_cap)
    with ExitStack() as stack:
        start: Callable[[], Daemon] | None = None
        if top is None:
            log = Log(data_folder(), say)
            log.report(data_folder(), f"Watching. {_about(delivery, log)}")
        else:
            stack.enter_context(as_only_watcher(top))
            model: Model | NoModel
            try:
                model = stack.enter_context(closing(choose_model(model_name, base_url, config)))
                fetch(model)
            except NoModel as error:
                model = error
            log, polls = Log(top, say), polls or is_on_a_network(top)
            log.report(
                top, f"{_banner(model, polls, limits.daily_tokens)}\n{_about(delivery, log)}"
            )
            start = partial(Daemon, top, model, limits, policy, polls, log, stop)
        if once:
            return _once(start, delivery, log, stop)
        tasks: list[Callable[[], None]] = [partial(_run_schedules, delivery, log, stop)]
        if top and start:
            events = FileEvents(top, polls, log)
            tasks += [lambda: start().for_ever(events), partial(events.gather, stop)]
        _in_threads(stop, *tasks)
        log.report(top or data_folder(), "Stopped.")
        return None


def _banner(model: Model | NoModel, polls: bool, daily_tokens: int) -> str:
    if isinstance(model, NoModel):
        sent = f"{model} Until then only `on_file` and reminders run."
    else:
        sent = f"The model is {model.info.name}, so files go to {model.info.destination}."
        if not has_price(model):
            sent += f"\n{announce_token_cap(model.info.name, daily_tokens)}"
    return f"{'Polling' if polls else 'Watching'}. {sent}"


def _about(delivery: Delivery, log: Log) -> str:
    """Only the notifier's name is given, since its arguments may hold a secret."""
    notifier = delivery.notifier
    if notifier.exists:
        way = f"go to {Path(notifier.words[0]).name if notifier.words else 'the desktop'}"
    else:
        way = "are only shown here" if delivery.is_attended else "wait for the next chat"
        way += ", since there is no notify-send, osascript or --notify"
    return f"Reminders {way}.\nThe log is {log.path}"


def _once(
    start: Callable[[], Daemon] | None, delivery: Delivery, log: Log, stop: threading.Event
) -> WatchResult | None:
    watched = None

    def work() -> None:
        nonlocal watched
        schedules, has_pending = ProgramSchedules(delivery=delivery), False
        schedules.run_due(log.report)
        if start:
            (daemon := start()).once()
            has_pending = daemon.worker.has_pending
            schedules.run_due(log.report)  # for the crontabs' results
        if not stop.is_set():
            watched = WatchResult(log.has_errors, has_pending)

    _in_threads(stop, work)
    return watched


def _run_schedules(delivery: Delivery, log: Log, stop: threading.Event) -> None:
    """Schedules have a thread of their own, so that no reminder waits for a model."""
    schedules = ProgramSchedules(delivery=delivery)
    with Presence("any") as running, Presence("with-notifier") as notifying:
        while not stop.is_set():
            running.show()
            if delivery.notifier.words:
                notifying.show()
            schedules.run_due(log.report)
            stop.wait(1)


def _in_threads(stop: threading.Event, *tasks: Callable[[], None]) -> None:
    """Run the tasks until one ends or a signal comes, and raise the first failure.

    None runs in the main thread, where a save would hide Ctrl-C.
    """
    failures: list[Exception] = []

    def guarded(task: Callable[[], None]) -> None:
        try:
            with suppress(Stopping):
                task()
        except Exception as error:
            failures.append(error)
        finally:
            stop.set()

    threads = [threading.Thread(target=guarded, args=[task], daemon=True) for task in tasks]
    try:
        with _until_a_signal():
            for thread in threads:
                thread.start()
            stop.wait()
    finally:
        stop.set()
    for thread in threads:
        thread.join(_GRACE_SECONDS)
    if failures:
        raise failures[0]


@contextmanager
def _until_a_signal() -> Iterator[None]:
    """End the block quietly at Ctrl-C or SIGTERM, which only the main thread can receive."""
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        if threading.current_thread() is threading.main_thread():
            previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, previous)
        yield
