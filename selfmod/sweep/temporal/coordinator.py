"""Getting opinions out of the workers, however many tries that takes."""

import asyncio
import json
import random
import threading
import time
import uuid
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from queue import SimpleQueue

from temporalio import activity, exceptions
from temporalio.client import Client, WorkflowFailureError
from temporalio.service import RPCError
from temporalio.worker import Worker

from selfmod.errors import SelfmodError, explain
from selfmod.sweep.reviewer import Channel, ReviewRequest, ReviewResponse
from selfmod.sweep.temporal.wire import (
    ANSWER,
    HANDED_BACK,
    Queues,
    Signed,
    cause,
    connect,
    cut,
    pack,
    pollers,
    unpack,
)
from selfmod.sweep.temporal.workflows import LONGEST, PresenceWorkflow, ReviewWorkflow, Route

# PART: What one review has cost. A try that never reports counts as the most that it was allowed.

Ask = Callable[[bytes], Awaitable[bytes]]


@dataclass
class ReviewCost:
    channel: Ask
    cost: float = 0.0

    async def ask(self, question: bytes) -> bytes:
        answer = await self.channel(question)
        match json.loads(unpack(question)), unpack(answer):
            case {"afford": float(price) | int(price)}, "":
                self.cost += price
        return answer


# PART: Whether a model has any worker, busy or not.

PATIENCE = 60.0
_CALL_EVERY, _SAY_EVERY, _SERVER_SECONDS = 5.0, 30.0, 15.0


class WorkerPresence:
    def __init__(
        self, client: Client, queues: Queues, model: str, say: Callable[[str], None]
    ) -> None:
        self._client, self._queues, self._model, self._say = client, queues, model, say
        self._calling = asyncio.Lock()
        self._checked = self._said = -float("inf")
        self._missed_since: float | None = None
        self._trouble = ""

    def heard(self) -> None:
        self._checked, self._missed_since = time.monotonic(), None

    async def others(self, tried: set[str]) -> set[str]:
        async with asyncio.timeout(_SERVER_SECONDS):
            return await pollers(self._client, self._queues.roll(self._model)) - tried

    async def until_deserted(self) -> str:
        """Returns what is wrong, once it has been so for too long. Waiters share their calls."""
        started = time.monotonic()
        while True:
            await asyncio.sleep(1)
            async with self._calling:
                if time.monotonic() - self._checked > _CALL_EVERY:
                    await self._call()
            if self._missed_since is None or self._checked < started:
                continue
            if self._checked - self._missed_since > PATIENCE:
                return self._trouble
            if time.monotonic() - self._said > _SAY_EVERY:
                self._said = time.monotonic()
                self._say(f"Waiting. {self._trouble}")

    async def _call(self) -> None:
        began = time.monotonic()
        trouble = await self._what_is_wrong()
        if not trouble or self._checked > began:
            self.heard()
            return
        self._checked, self._trouble = time.monotonic(), trouble
        self._missed_since = self._missed_since or began

    async def _what_is_wrong(self) -> str:
        address = self._client.service_client.config.target_host
        try:
            async with asyncio.timeout(_SERVER_SECONDS):
                await self._client.execute_workflow(
                    PresenceWorkflow.run,
                    self._queues.roll(self._model),
                    id=f"selfmod-roll-call-{uuid.uuid4().hex}",
                    task_queue=self._queues.own(self._client.identity),
                    execution_timeout=timedelta(minutes=1),
                )
        except WorkflowFailureError:
            return (
                f"No worker has {self._model} for this sweep. Start `selfmod sweep worker DIR "
                f"--temporal {address}` with the same source and the same --model."
            )
        except (RPCError, TimeoutError) as error:
            return f"The Temporal server at {address} is lost: {cause(error)}. Check that it runs."
        return ""


# PART: Gets one opinion out of the workers, however many tries that takes.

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
            workflows=[ReviewWorkflow, PresenceWorkflow],
            activities=[self._answer],
            max_concurrent_activities=_MOST_QUESTIONS_AT_ONCE,
        )

    @activity.defn(name=ANSWER)
    async def _answer(self, question: bytes) -> bytes:
        roll, ask = self._under_way[activity.info().workflow_id]
        roll.heard()
        return await ask(question)

    async def opinion(self, model: str, assignment: bytes, ask: Ask) -> ReviewResponse:
        opinion = await self._unless_deserted(model, assignment, tab := ReviewCost(ask))
        return replace(opinion, model=model, cost=tab.cost)

    async def _unless_deserted(
        self, model: str, assignment: bytes, tab: ReviewCost
    ) -> ReviewResponse:
        roll = self._rolls.setdefault(
            model, WorkerPresence(self._client, self._queues, model, self._say)
        )
        trying = asyncio.create_task(self._keep_trying(model, assignment, tab))
        deserted = asyncio.create_task(roll.until_deserted())
        try:
            await asyncio.wait([trying, deserted], return_when=asyncio.FIRST_COMPLETED)
            if trying.done():
                return trying.result()
            return ReviewResponse(model, error=deserted.result(), fault="model")
        except (RPCError, TimeoutError) as error:
            lost = f"The Temporal server failed: {cause(error)}. Check that it runs."
            return ReviewResponse(model, error=lost, fault="model")
        finally:
            trying.cancel()
            deserted.cancel()
            await asyncio.gather(trying, deserted, return_exceptions=True)

    async def until_idle(self) -> None:
        """A cancelled review takes a moment to tell the server."""
        while self._under_way:
            await asyncio.sleep(0.05)

    async def _keep_trying(self, model: str, assignment: bytes, tab: ReviewCost) -> ReviewResponse:
        anyone = route = Route(self._queues.reviews(model))
        last = ReviewResponse(
            model, error="The workers keep handing this review back.", fault="model"
        )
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
                ReviewWorkflow.run,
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


# PART: The coordinator's reviewers: blocking calls from many threads, over one event loop.

_CLOSE_SECONDS = 10


@dataclass(frozen=True)
class _Question:
    packed: bytes
    answer: Future[bytes]


class TemporalReviewers:
    stays_local = False

    def __init__(self, address: str, name: str, say: Callable[[str], None]) -> None:
        """Raises SetupError if the server cannot be used."""
        self._lock, self._is_closed, self._closing = threading.Lock(), False, asyncio.Event()
        self._waiting: set[Future[ReviewResponse]] = set()
        ready: Future[tuple[asyncio.AbstractEventLoop, Dispatcher]] = Future()
        running = self._run(address, Queues(name), say, ready)
        self._thread = threading.Thread(target=asyncio.run, args=[running], daemon=True)
        self._thread.start()
        self._loop, self._dispatcher = ready.result()

    def opinion(self, assignment: ReviewRequest, channel: Channel) -> ReviewResponse:
        text = cut(assignment.text)
        try:
            opinion = self._wait(assignment.model, pack(replace(assignment, text=text)), channel)
        except (SelfmodError, OSError) as error:
            return ReviewResponse(
                assignment.model, saw_all=False, error=explain(error), fault="item"
            )
        return opinion if text == assignment.text else replace(opinion, saw_all=False)

    def close(self) -> None:
        with self._lock:
            if self._is_closed:
                return
            self._is_closed = True
            for each in self._waiting:
                each.cancel()
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(_CLOSE_SECONDS)

    def _wait(self, model: str, assignment: bytes, channel: Channel) -> ReviewResponse:
        """The channel is called on the caller's thread, as it is by a local review."""
        questions: SimpleQueue[_Question | None] = SimpleQueue()

        async def ask(packed: bytes) -> bytes:
            questions.put(question := _Question(packed, Future()))
            return await asyncio.wrap_future(question.answer)

        with self._lock:
            if self._is_closed:
                raise KeyboardInterrupt
            review = self._dispatcher.opinion(model, assignment, ask)
            self._waiting.add(result := asyncio.run_coroutine_threadsafe(review, self._loop))
        result.add_done_callback(lambda _: questions.put(None))
        try:
            while question := questions.get():
                if question.answer.set_running_or_notify_cancel():
                    _answer(question, channel)
            if result.cancelled():
                raise KeyboardInterrupt
            return result.result()
        finally:
            with self._lock:
                self._waiting.discard(result)
                result.cancel()

    async def _run(
        self,
        address: str,
        queues: Queues,
        say: Callable[[str], None],
        ready: Future[tuple[asyncio.AbstractEventLoop, Dispatcher]],
    ) -> None:
        try:
            dispatcher = Dispatcher(await connect(address), queues, say)
            worker = dispatcher.worker()
        except Exception as error:
            ready.set_exception(error)
            return
        running = asyncio.create_task(worker.run())
        ready.set_result((asyncio.get_running_loop(), dispatcher))
        await self._closing.wait()
        await dispatcher.until_idle()
        await worker.shutdown()
        with suppress(Exception):
            await running


def _answer(question: _Question, channel: Channel) -> None:
    try:
        question.answer.set_result(pack(cut(channel(unpack(question.packed)))))
    except BaseException:
        question.answer.set_exception(SelfmodError("The sweep has given this review up."))
        raise
