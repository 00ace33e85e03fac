"""The workflows. They run on the coordinator alone, so if that dies its reviews stop."""

from dataclasses import dataclass
from datetime import timedelta
from typing import cast

from temporalio import workflow
from temporalio.common import RetryPolicy

from selfmod.sweep.temporal.wire import ANSWER, ASK, PRESENT, REVIEW

LONGEST = timedelta(hours=12)
PICK_UP = timedelta(seconds=5)  # for a queue whose workers are never too busy to poll
_SILENCE = timedelta(seconds=10)  # after which a worker counts as dead
_ONCE = RetryPolicy(maximum_attempts=1)


@dataclass(frozen=True)
class Route:
    """The queue to which one try of a review goes."""

    queue: str
    is_to_one_worker: bool = False


@workflow.defn(name="selfmod-review", sandboxed=False)
class ReviewWorkflow:
    """One try by one worker. When it is over, that worker's questions are refused."""

    @workflow.run
    async def run(self, route: Route, request: bytes) -> bytes:
        response = await workflow.execute_activity(
            REVIEW,
            args=[workflow.info().task_queue, request],
            task_queue=route.queue,
            schedule_to_start_timeout=PICK_UP if route.is_to_one_worker else None,
            start_to_close_timeout=LONGEST,
            heartbeat_timeout=_SILENCE,
            retry_policy=_ONCE,
        )
        return cast(bytes, response)

    @workflow.update(name=ASK, unfinished_policy=workflow.HandlerUnfinishedPolicy.ABANDON)
    async def ask(self, question: bytes) -> bytes:
        answer = await workflow.execute_activity(
            ANSWER, question, start_to_close_timeout=LONGEST, retry_policy=_ONCE
        )
        return cast(bytes, answer)

    @workflow.query
    def is_attended(self) -> bool:
        """True. That it is answered at all tells a worker that the coordinator is alive."""
        return True


@workflow.defn(name="selfmod-roll-call", sandboxed=False)
class PresenceWorkflow:
    """Fails unless a worker answers."""

    @workflow.run
    async def run(self, queue: str) -> None:
        await workflow.execute_activity(
            PRESENT, task_queue=queue, schedule_to_close_timeout=PICK_UP, retry_policy=_ONCE
        )
