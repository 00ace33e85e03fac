"""What a user can do with a sweep, whose folder is `root`.

Each function is given the trackers' `tokens`, which the caller holds for as long as it works. Any
text that comes back may quote an item, so pass it through `tokens.scrub` before it is shown.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from selfmod.config import read_config
from selfmod.errors import SetupError
from selfmod.models.choose import DEFAULT_CLAUDE
from selfmod.models.interface import Model
from selfmod.state.spending import DailyCap, HourlyWindow, Spending
from selfmod.sweep.apply import Applied, Applier
from selfmod.sweep.audit import Audit, audit
from selfmod.sweep.protocol import Reviewers
from selfmod.sweep.review import ReviewSetup
from selfmod.sweep.reviewer import LocalReviewers, model_key, model_names
from selfmod.sweep.run import (
    Say,
    apply_closes,
    for_ever,
    review_round,
    tell_problems,
    update_readme,
)
from selfmod.sweep.schedule import Slot, queue, schedule
from selfmod.sweep.sources.choose import TrackerTokens
from selfmod.sweep.sources.interface import digest
from selfmod.sweep.sweep import Settings, Sweep, lay_out
from selfmod.turn.meter import announce_token_cap, has_price


@dataclass(frozen=True)
class ReviewerChoice:
    """Which models review, where, and how many reviews they do at once."""

    models: Sequence[str]  # none is the user's usual one
    base_url: str | None
    temporal: str | None  # the server's HOST:PORT, for reviews on workers
    workers: int
    fetch: Callable[[Model], None]  # prepares a model, and shows any download


@dataclass(frozen=True)
class ReviewLimits:
    """How much reviewing may be done. The caps are in dollars."""

    items: int | None  # in a round
    retries: int
    spending_cap: float | None  # None is the config's
    daily_cap: float
    daily_tokens: int  # for all the models whose price is not known


@dataclass(frozen=True)
class Timetable:
    """When each open item is next reviewed, as seen at the time `now`."""

    audit: Audit
    slots: list[Slot]
    now: float

    @property
    def due(self) -> list[Slot]:
        return queue(self.slots, self.now)

    @property
    def later(self) -> list[Slot]:
        return [slot for slot in self.slots if slot.due > self.now]


def init_sweep(root: Path, tokens: TrackerTokens, source: str, checkout: str | None) -> list[str]:
    """Make the folder a sweep of the source, and return the files that were made."""
    return lay_out(root, source, checkout, tokens)


def audit_sweep(root: Path, tokens: TrackerTokens, say: Say) -> Audit:
    """How the records differ from the source. It changes nothing."""
    found = audit(Sweep(root, tokens))
    tell_problems(found, say)
    return found


def schedule_sweep(root: Path, tokens: TrackerTokens, models: Sequence[str], say: Say) -> Timetable:
    """When each item is due for a review by these models. It changes nothing."""
    sweep, keys = Sweep(root, tokens), [*map(model_key, model_names(models))]
    found, now = audit(sweep), time.time()
    tell_problems(found, say)
    return Timetable(found, schedule(found, sweep.recipe, keys, now), now)


def review_sweep(
    root: Path,
    tokens: TrackerTokens,
    choice: ReviewerChoice,
    limits: ReviewLimits,
    say: Say,
    only: Sequence[str] = (),
) -> None:
    """Review the items that are due, or `only` those, once. It writes nothing to the source."""
    sweep = Sweep(root, tokens)
    # Two that take what is due would both pay for it. A person may ask for items at any time.
    alone = nullcontext() if only else sweep.as_only_reviewer()
    with alone, _reviewing(sweep, choice, limits, say) as setup:
        review_round(sweep, setup, say, only)


def apply_sweep(root: Path, tokens: TrackerTokens, for_real: bool, say: Say) -> list[Applied]:
    """Close the items whose close is confirmed. Without `for_real` it is a dry run."""
    return apply_closes(Sweep(root, tokens), for_real, say)


def undo_close(root: Path, tokens: TrackerTokens, item: str, say: Say) -> None:
    """Reopen an item that the sweep closed, and put it on hold."""
    sweep = Sweep(root, tokens)
    with sweep.locked():
        Applier(sweep, for_real=True).undo(item.removeprefix("#"))
    update_readme(sweep, say)


def run_sweep(
    root: Path,
    tokens: TrackerTokens,
    choice: ReviewerChoice,
    limits: ReviewLimits,
    for_real: bool,
    say: Say,
) -> None:
    """Review and apply, until KeyboardInterrupt."""
    sweep = Sweep(root, tokens)
    with sweep.as_only_reviewer(), _reviewing(sweep, choice, limits, say) as setup:
        dry = "" if for_real else " With no --yes, nothing is closed."
        say(f"Sweeping {sweep.settings.source}.{dry}")
        for_ever(sweep, setup, for_real, say)


def work_for_sweep(root: Path, tokens: TrackerTokens, choice: ReviewerChoice, say: Say) -> None:
    """Do reviews for a sweep on another machine, until Ctrl-C or SIGTERM."""
    with _needing_temporal():
        from selfmod.sweep.temporal.worker import serve
    name = digest(Settings.read(root).source)
    with closing(_local_reviewers(choice, say)) as reviewers:
        serve(choice.temporal or "", name, reviewers, choice.workers, say, tokens.scrub)


@contextmanager
def _reviewing(
    sweep: Sweep, choice: ReviewerChoice, limits: ReviewLimits, say: Say
) -> Iterator[ReviewSetup]:
    with closing(_reviewers(sweep, choice, limits, say)) as reviewers:
        yield ReviewSetup(
            reviewers,
            models=[*map(model_key, model_names(choice.models) or [DEFAULT_CLAUDE])],
            spending=Spending(
                DailyCap(limits.daily_cap, HourlyWindow(sweep.state)),
                DailyCap(limits.daily_tokens, HourlyWindow(sweep.state, "tokens")),
            ),
            spending_cap=limits.spending_cap or read_config().spending_cap,
            workers=choice.workers,
            retries=limits.retries,
            limit=limits.items,
            prices_file="each worker's config file" if choice.temporal else "",
        )


def _reviewers(sweep: Sweep, choice: ReviewerChoice, limits: ReviewLimits, say: Say) -> Reviewers:
    if not choice.temporal:
        reviewers = _local_reviewers(choice, say)
        for key, model in reviewers.models.items():
            if not has_price(model):
                say(announce_token_cap(key, limits.daily_tokens))
        return reviewers
    say(
        "Workers use the prices in their own config files. Models with no known price are held to "
        f"{limits.daily_tokens:,} tokens in 24 hours (--daily-tokens)."
    )
    with _needing_temporal():
        from selfmod.sweep.temporal.coordinator import TemporalReviewers
    return TemporalReviewers(choice.temporal, digest(sweep.settings.source), say)


def _local_reviewers(choice: ReviewerChoice, say: Say) -> LocalReviewers:
    reviewers = LocalReviewers(choice.models, choice.base_url)
    for key, model in reviewers.models.items():
        choice.fetch(model)
        say(f"{key} reviews, so items go to {model.info.destination}.")
    return reviewers


@contextmanager
def _needing_temporal() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise SetupError("--temporal needs an extra: pip install 'selfmod[temporal]'") from error
