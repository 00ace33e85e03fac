"""Gets one opinion out of the workers, however many tries that takes."""

import asyncio
import random
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from temporalio import activity, exceptions
from temporalio.client import Client, WorkflowFailureError
from temporalio.service import RPCError
from temporalio.worker import Worker

from selfmod.sweep.reviewers import Opinion
from selfmod.sweep.temporal.connection import cause
from selfmod.sweep.temporal.roll import WorkerPresence
from selfmod.sweep.temporal.tab import Ask, ReviewCost
from selfmod.sweep.temporal.wire import ANSWER, HANDED_BACK, Queues, Signed
from selfmod.sweep.temporal.workflows import LONGEST, Review, RollCall, Route

_MOST_DEATHS = 3
_MOST_MODEL_FAULTS = 4
_MOST_TRIES = 20
_MOST_QUESTIONS_AT_ONCE = 1000
_TERMINATE_SECONDS = 3


class _Died(Exception):
    """The worker fell silent, or crashed, in mid-review."""


class Dispatcher:
    def __init__(self, client: Client, queues: Queues, say: Callable[[str], None]) -> None:
        self._client, self._queues, self._say = client, queues, say
        self._rolls: dict[str, WorkerPresence] = {}
        self._under_way: dict[str | None, tuple[WorkerPresence, Ask]] = {}  # by workflow

    def worker(self) -> Worker:
        """It runs the workflows and answers their questions, and reviews nothing."""
        return Worker(
            self._client,
            task_queue=self._queues.own(self._client.identity),
            workflows=[Review, RollCall],
            activities=[self._answer],
            max_concurrent_activities=_MOST_QUESTIONS_AT_ONCE,
        )

    @activity.defn(name=ANSWER)
    async def _answer(self, question: bytes) -> bytes:
        roll, ask = self._under_way[activity.info().workflow_id]
        roll.heard()
        return await ask(question)

    async def opinion(self, model: str, assignment: bytes, ask: Ask) -> Opinion:
        opinion = await self._unless_deserted(model, assignment, tab := ReviewCost(ask))
        return replace(opinion, model=model, cost=tab.cost)

    async def _unless_deserted(self, model: str, assignment: bytes, tab: ReviewCost) -> Opinion:
        roll = self._rolls.setdefault(
            model, WorkerPresence(self._client, self._queues, model, self._say)
        )
        trying = asyncio.create_task(self._keep_trying(model, assignment, tab))
        deserted = asyncio.create_task(roll.until_deserted())
        try:
            await asyncio.wait([trying, deserted], return_when=asyncio.FIRST_COMPLETED)
            if trying.done():
                return trying.result()
            return Opinion(model, error=deserted.result(), fault="model")
        except (RPCError, TimeoutError) as error:
            lost = f"The Temporal server failed: {cause(error)}. Check that it runs."
            return Opinion(model, error=lost, fault="model")
        finally:
            trying.cancel()
            deserted.cancel()
            await asyncio.gather(trying, deserted, return_exceptions=True)

    async def until_idle(self) -> None:
        """A cancelled review takes a moment to tell the server."""
        while self._under_way:
            await asyncio.sleep(0.05)

    async def _keep_trying(self, model: str, assignment: bytes, tab: ReviewCost) -> Opinion:
        anyone = route = Route(self._queues.reviews(model))
        last = Opinion(model, error="The workers keep handing this review back.", fault="model")
        tried: set[str] = set()
        deaths = model_faults = 0
        for _ in range(_MOST_TRIES):
            before = tab.cost
            try:
                given = await self._try(route, model, assignment, tab.ask)
            except _Died as death:
                if (deaths := deaths + 1) == _MOST_DEATHS:
                    error = f"{deaths} workers failed on this review. The last one {death}."
                    return replace(last, error=error, fault="item")
                self._say(f"A worker {death}. Its review goes to the next.")
                route = anyone
                continue
            if given:
                last, tab.cost = given.opinion, before + given.opinion.cost
                model_faults += 1
                if last.fault != "model" or model_faults == _MOST_MODEL_FAULTS:
                    break
                tried.add(given.worker)
            if tried:  # by name, since a worker whose model is down is the first to be free
                if not (others := await self._rolls[model].others(tried)):
                    break
                tried.add(chosen := random.choice([*others]))
                route = Route(self._queues.own(chosen), is_to_one_worker=True)
        return last

    async def _try(self, route: Route, model: str, assignment: bytes, ask: Ask) -> Signed | None:
        """None if the review was handed back, or never picked up."""
        name = f"selfmod-review-{uuid.uuid4().hex}"
        self._under_way[name] = self._rolls[model], ask
        try:
            given = await self._client.execute_workflow(
                Review.run,
                args=[route, assignment],
                id=name,
                task_queue=self._queues.own(self._client.identity),
                execution_timeout=LONGEST,
            )
        except WorkflowFailureError as failure:
            _raise_if_died(failure.cause)
            return None
        except (asyncio.CancelledError, RPCError):
            with suppress(RPCError, TimeoutError):
                async with asyncio.timeout(_TERMINATE_SECONDS):
                    await self._client.get_workflow_handle(name).terminate()
            raise
        finally:
            del self._under_way[name]
        try:
            return None if given == HANDED_BACK else Signed.of(given)
        except (ValueError, KeyError, TypeError) as error:
            raise _Died("sent an unreadable opinion, perhaps from another version") from error


def _raise_if_died(failure: BaseException) -> None:
    if not isinstance(failure, exceptions.ActivityError):
        return
    reason = failure.cause or failure
    if not isinstance(reason, exceptions.TimeoutError):
        raise _Died(f"crashed: {cause(reason)}")
    if reason.type != exceptions.TimeoutType.SCHEDULE_TO_START:
        raise _Died("died or was cut off in mid-review")
