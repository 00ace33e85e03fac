"""The four steps put together: once, for `review` and `apply`, or for ever."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from selfmod.errors import SelfmodError, SetupError, explain
from selfmod.models.local_only import is_local_only
from selfmod.sweep import decision
from selfmod.sweep import schedule as status
from selfmod.sweep.apply import Applied, Applier
from selfmod.sweep.audit import Audit, audit, reconcile
from selfmod.sweep.batch import Batch, Say
from selfmod.sweep.budget import SweepBudget
from selfmod.sweep.evidence import Evidence
from selfmod.sweep.reviewer import Reviewers
from selfmod.sweep.schedule import HOUR, Slot, queue, schedule
from selfmod.sweep.sweep import POLICY, PROMPT, Sweep
from selfmod.sweep.verdict import Judge
from selfmod.text import count, one_line, shorten

APPLY_SECONDS = 900
ROUND_SECONDS = 300


@dataclass(frozen=True)
class ReviewSetup:
    reviewers: Reviewers
    models: list[str]
    budget: SweepBudget
    workers: int
    retries: int
    limit: int | None


def tell_problems(found: Audit, say: Say) -> None:
    for item, problem in found.problems.items():
        say(f"{item}: {problem}", "error")
    if found.fault:
        say(f"The listing is incomplete, so nothing is taken for closed. {found.fault}", "error")


def review(sweep: Sweep, crew: ReviewSetup, say: Say, is_endless: bool = False) -> bool:
    """Returns whether it ran out of time with work to do."""
    decision.validator(sweep.schema)
    if is_local_only(sweep.instructions) and not crew.reviewers.stays_local:
        raise SetupError(
            f"{POLICY} or {PROMPT} is marked local-only. Use `--model local`, on this machine."
        )
    found, now = audit(sweep), time.time()
    reconcile(sweep, found)
    tell_problems(found, say)
    for name in ("reopened", "closed_elsewhere", "deleted"):
        for item in found.found[name]:
            say(f"{item}: It was {name.replace('_', ' ')}.", "warning")
    slots = schedule(found, sweep.recipe, crew.models, now)
    due = [each for each in queue(slots, now) if not (is_endless and each.failed > now - HOUR)]
    due = due[: crew.limit]
    say(f"{count(len(slots), 'open item')}, and {len(due):,} to review now.", "plain")
    library = Evidence(sweep, found.listed, crew.reviewers.stays_local)
    judge = Judge(sweep, crew.reviewers, crew.models, crew.budget, library, crew.retries)
    until = time.monotonic() + (ROUND_SECONDS if is_endless else float("inf"))
    (done := Batch(judge, crew.workers, say)).run((each.item for each in due), until)
    if tally := done.tally:
        say(
            f"{tally['confirmed']:,} ready to close, {tally['kept']:,} kept open, "
            f"{tally['failed']:,} failed. ${crew.budget.spent:.2f} spent at known prices.",
            "plain",
        )
    broken = f"{count(len(found.problems), 'item')} cannot be read." * bool(found.problems)
    slots, troubles = _after(slots, done.reviewed), [found.fault, done.halted, broken]
    try:
        with sweep.locked():
            status.write(sweep, slots, time.time(), troubles)
    except (SelfmodError, OSError) as error:
        say(f"The status was not written. {explain(error)}", "error")
    return tally.total() < len(due) and not done.halted


def _after(slots: list[Slot], reviewed: set[str]) -> list[Slot]:
    return [each.reviewed_at(time.time()) if each.item in reviewed else each for each in slots]


def apply(sweep: Sweep, for_real: bool) -> Iterator[Applied]:
    with sweep.locked():
        yield from Applier(sweep, for_real).apply()


def tell_applied(applied: Applied, say: Say) -> None:
    text = f"{applied.item}: {applied.outcome}. {shorten(one_line(applied.reason), 300)}"
    say(text, "error" if applied.outcome == "failed" else "plain")


def for_ever(sweep: Sweep, crew: ReviewSetup, for_real: bool, say: Say) -> None:
    """Its files are read again for each round, so a new prompt or setting needs no restart."""
    next_apply = 0.0
    while True:
        began, has_more = time.monotonic(), False
        try:
            sweep = Sweep(sweep.root, sweep.tokens, sweep)
            has_more = review(sweep, crew, say, is_endless=True)
            if time.monotonic() >= next_apply:
                next_apply = began + APPLY_SECONDS
                for each in apply(sweep, for_real):
                    tell_applied(each, say)
        except (SelfmodError, OSError) as error:
            say(explain(error), "error")
        if not has_more:
            time.sleep(max(began + ROUND_SECONDS - time.monotonic(), 0))
