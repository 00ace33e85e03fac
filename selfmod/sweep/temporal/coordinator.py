"""The sweep's side of Temporal: getting a response out of the workers, in however many tries."""

import asyncio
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
from selfmod.models.command import WorkingFolder
from selfmod.state.spending import Reservation
from selfmod.sweep.protocol import Channel, Excerpt, ReviewRequest, ReviewResponse
from selfmod.sweep.temporal.wire import (
    ANSWER,
    HANDED_BACK,
    LONGEST,
    UNREADABLE,
    PresenceWorkflow,
    Queues,
    ReviewWorkflow,
    Route,
    Signed,
    cause,
    connect,
    cut,
    pack,
    pack_answer,
    pollers,
    unpack,
    unpack_question,
)

Ask = Callable[[bytes], Awaitable[bytes]]  # a channel, with its question and answer packed

PATIENCE = 60.0  # seconds for which a model may have no worker
_CHECK_EVERY, _SAY_EVERY, _SERVER_SECONDS = 5.0, 30.0, 15.0
_TERMINATE_SECONDS, _CLOSE_SECONDS = 3, 10
_MOST_DEATHS = 3
_MOST_MODEL_FAULTS = 4
_MOST_TRIES = 20
_MOST_QUESTIONS_AT_ONCE = 1000


class TemporalReviewers:
    """Reviews on workers: blocking calls from many threads, over one event loop."""

    stays_local = False

    def __init__(self, address: str, name: str, say: Callable[[str], None]) -> None:
        """Connect as the coordinator of the sweep `name`. Raises SetupError."""
        self._lock, self._is_closed, self._closing = threading.Lock(), False, asyncio.Event()
        self._waiting: set[Future[ReviewResponse]] = set()
        ready: Future[tuple[asyncio.AbstractEventLoop, Dispatcher]] = Future()
        running = self._run(address, Queues(name), say, ready)
        self._thread = threading.Thread(target=asyncio.run, args=[running], daemon=True)
        self._thread.start()
        self._loop, self._dispatcher = ready.result()

    def works_in_a_folder(self, model: str) -> bool:
        return False  # a worker has no checkout

    def review(
        self,
        request: ReviewRequest,
        channel: Channel,
        reservation: Reservation,
        folder: WorkingFolder | None = None,
    ) -> ReviewResponse:
        text = cut(request.text)
        try:
            response = self._wait(replace(request, text=text), channel, reservation)
        except (SelfmodError, OSError) as error:
            return ReviewResponse(request.model, error=explain(error), fault="item")
        return response if text == request.text else replace(response, saw_all=False)

    def close(self) -> None:
        with self._lock:
            if self._is_closed:
                return
            self._is_closed = True
            for result in self._waiting:
                result.cancel()
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(_CLOSE_SECONDS)

    def _wait(
        self, request: ReviewRequest, channel: Channel, reservation: Reservation
    ) -> ReviewResponse:
        """The response. The channel is called on the caller's thread, as by a local review."""
        questions: SimpleQueue[_Asked | None] = SimpleQueue()

        async def ask(packed: bytes) -> bytes:
            questions.put(question := _Asked(packed, Future()))
            return await asyncio.wrap_future(question.answer)

        review = _PackedReview(request.model, pack(request), ask, reservation)
        with self._lock:
            if self._is_closed:
                raise KeyboardInterrupt
            result = asyncio.run_coroutine_threadsafe(self._dispatcher.review(review), self._loop)
            self._waiting.add(result)
        result.add_done_callback(lambda _: questions.put(None))
        try:
            while question := questions.get():
                if question.answer.set_running_or_notify_cancel():
                    question.put_to(channel)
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
        ready: Future[tuple[asyncio.AbstractEventLoop, "Dispatcher"]],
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


@dataclass(frozen=True)
class _Asked:
    """A worker's question, on its way from the event loop to the thread that answers it."""

    packed: bytes
    answer: Future[bytes]

    def put_to(self, channel: Channel) -> None:
        try:
            question = unpack_question(self.packed)
            found = channel(question) if question else Excerpt("That is no question.")
            self.answer.set_result(pack_answer(found))
        except BaseException:
            self.answer.set_exception(SelfmodError("The sweep has given this review up."))
            raise


@dataclass(frozen=True)
class _PackedReview:
    """A review as the dispatcher takes it."""

    model: str
    request: bytes
    ask: Ask
    reservation: Reservation


class _Died(Exception):
    """The worker fell silent, or crashed, in mid-review."""


class Dispatcher:
    """Starts a workflow for each try of a review, and chooses the worker for the next."""

    def __init__(self, client: Client, queues: Queues, say: Callable[[str], None]) -> None:
        self._client, self._queues, self._say = client, queues, say
        self._presence: dict[str, WorkerPresence] = {}
        self._under_way: dict[str | None, tuple[WorkerPresence, Ask]] = {}  # by workflow

    def worker(self) -> Worker:
        """The coordinator's own worker, which runs the workflows and reviews nothing."""
        return Worker(
            self._client,
            task_queue=self._queues.own(self._client.identity),
            workflows=[ReviewWorkflow, PresenceWorkflow],
            activities=[self._answer],
            max_concurrent_activities=_MOST_QUESTIONS_AT_ONCE,
        )

    @activity.defn(name=ANSWER)
    async def _answer(self, question: bytes) -> bytes:
        presence, ask = self._under_way[activity.info().workflow_id]
        presence.heard()
        return await ask(question)

    async def review(self, review: _PackedReview) -> ReviewResponse:
        """A worker's response, or the model's fault once it has had no worker for too long."""
        model = review.model
        if model not in self._presence:
            self._presence[model] = WorkerPresence(self._client, self._queues, model, self._say)
        trying = asyncio.create_task(self._keep_trying(review))
        deserted = asyncio.create_task(self._presence[model].until_deserted())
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
        """Wait for the reviews that were cancelled, which take a moment to tell the server."""
        while self._under_way:
            await asyncio.sleep(0.05)

    async def _keep_trying(self, review: _PackedReview) -> ReviewResponse:
        """Try until a worker's model answers. A try that never reports costs all it reserved."""
        model = review.model
        anyone = route = Route(self._queues.reviews(model))
        last = ReviewResponse(
            model, error="The workers keep handing this review back.", fault="model"
        )
        tried: set[str] = set()
        chosen, deaths, model_faults = "", 0, 0
        for _ in range(_MOST_TRIES):
            try:
                given = await self._try(route, review)
            except _Died as death:
                review.reservation.forfeit()
                if (deaths := deaths + 1) == _MOST_DEATHS:
                    error = f"{deaths} workers failed on this review. The last one {death}."
                    return replace(last, error=error, fault="item")
                self._say(f"A worker {death}. Its review goes to the next.")
                route, chosen = anyone, ""
                continue
            if given:
                self._presence[model].answered.add(given.worker)
                last = given.opinion
                review.reservation.settle(last.cost, last.tokens)
                model_faults += 1
                if last.fault != "model" or model_faults == _MOST_MODEL_FAULTS:
                    break
                tried.add(given.worker)
            else:
                review.reservation.forfeit()
                self._presence[model].answered.discard(chosen)
            if tried:  # by name, since a worker whose model is down is the first to be free
                if not (others := await self._presence[model].others(tried)):
                    break
                tried.add(chosen := random.choice([*others]))
                route = Route(self._queues.own(chosen), is_to_one_worker=True)
        return last

    async def _try(self, route: Route, review: _PackedReview) -> Signed | None:
        """One worker's response, or None if the review was handed back or never picked up."""
        name = f"selfmod-review-{uuid.uuid4().hex}"
        self._under_way[name] = self._presence[review.model], review.ask
        try:
            given = await self._client.execute_workflow(
                ReviewWorkflow.run,
                args=[route, review.request],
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
            return None if given == HANDED_BACK else unpack(given, Signed)
        except UNREADABLE as error:
            raise _Died("sent an unreadable opinion, perhaps from another version") from error


def _raise_if_died(failure: BaseException) -> None:
    if not isinstance(failure, exceptions.ActivityError):
        return
    reason = failure.cause or failure
    if not isinstance(reason, exceptions.TimeoutError):
        raise _Died(f"crashed: {cause(reason)}")
    if reason.type != exceptions.TimeoutType.SCHEDULE_TO_START:
        raise _Died("died or was cut off in mid-review")


class WorkerPresence:
    """Whether a model has any worker, busy or not."""

    def __init__(
        self, client: Client, queues: Queues, model: str, say: Callable[[str], None]
    ) -> None:
        self._client, self._queues, self._model, self._say = client, queues, model, say
        self._checking = asyncio.Lock()
        self._checked = self._said = -float("inf")
        self._missed_since: float | None = None
        self._trouble = ""
        self.answered: set[str] = set()  # the server's list of pollers may leave a live one out

    def heard(self) -> None:
        self._checked, self._missed_since = time.monotonic(), None

    async def others(self, tried: set[str]) -> set[str]:
        """The model's workers that have not been tried."""
        async with asyncio.timeout(_SERVER_SECONDS):
            listed = await pollers(self._client, self._queues.presence(self._model))
        return (listed | self.answered) - tried

    async def until_deserted(self) -> str:
        """What is wrong, once it has been so for too long. Those who wait share their checks."""
        started = time.monotonic()
        while True:
            await asyncio.sleep(1)
            async with self._checking:
                if time.monotonic() - self._checked > _CHECK_EVERY:
                    await self._check()
            if self._missed_since is None or self._checked < started:
                continue
            if self._checked - self._missed_since > PATIENCE:
                return self._trouble
            if time.monotonic() - self._said > _SAY_EVERY:
                self._said = time.monotonic()
                self._say(f"Waiting. {self._trouble}")

    async def _check(self) -> None:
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
                    self._queues.presence(self._model),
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
