"""`sweep worker`: it runs reviews as activities, with models but no token, checkout or record."""

import asyncio
import re
import signal
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.client import Client, WorkflowHandle
from temporalio.exceptions import TemporalError
from temporalio.worker import Worker

from selfmod.errors import SelfmodError
from selfmod.sweep.protocol import Excerpt, Question, ReviewRequest, ReviewResponse
from selfmod.sweep.reviewer import LocalReviewers
from selfmod.sweep.temporal.wire import (
    ASK,
    HANDED_BACK,
    PRESENT,
    REVIEW,
    Queues,
    ReviewWorkflow,
    Signed,
    cause,
    connect,
    pack,
    pack_question,
    unpack,
)
from selfmod.text import count, inert, shorten

_BEAT_SECONDS = 2.0
_CHECK_EVERY, _PATIENCE = 5.0, 15.0
_PATIENCE_AGAIN = 1.0  # with a coordinator that was silent before, so that its backlog clears
_ID = re.compile(r'"id": "(.+?)"')
_NEVER_FULL = 1000
_STOP_SECONDS = 10


def serve(
    address: str,
    name: str,
    reviewers: LocalReviewers,
    at_once: int,
    say: Callable[[str], None],
    scrub: Callable[[str], str],
) -> None:
    """Do reviews for the sweep `name` until Ctrl-C or SIGTERM. Call it on the main thread."""

    async def run(threads: Executor) -> None:
        client, queues = await connect(address), Queues(name)
        activities = Activities(client, reviewers, threads, say, scrub)
        slots = {queues.own(client.identity): _NEVER_FULL}
        for model in reviewers.models:
            slots |= {queues.reviews(model): at_once, queues.presence(model): _NEVER_FULL}
        workers = [
            Worker(
                client,
                task_queue=queue,
                activities=[activities.review, activities.present],
                max_concurrent_activities=most,
                max_heartbeat_throttle_interval=timedelta(seconds=_BEAT_SECONDS),
            )
            for queue, most in slots.items()
        ]
        models = ", ".join(reviewers.models)
        ready = f"Working for {address} with {models}, {count(at_once, 'review')} at a time."
        await _until_stopped(workers, lambda: say(f"{ready} Ctrl-C stops."))
        say("Stopped.")

    with ThreadPoolExecutor(at_once) as threads:
        asyncio.run(run(threads))


async def _until_stopped(workers: list[Worker], announce: Callable[[], None]) -> None:
    stop = asyncio.Event()
    for number in signal.SIGINT, signal.SIGTERM:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    running = [asyncio.create_task(worker.run()) for worker in workers]
    for task in running:
        task.add_done_callback(lambda _: stop.set())
    announce()
    await stop.wait()
    failures = [error for task in running if task.done() and (error := task.exception())]
    stopping = [asyncio.create_task(worker.shutdown()) for worker in workers]
    await asyncio.wait([*running, *stopping], timeout=_STOP_SECONDS)
    if failures:
        raise SelfmodError(
            f"The Temporal server turned this worker away: {cause(failures[0])}. "
            "Check the namespace and the API key, and start it again."
        )


class Activities:
    """A worker's activities. A review goes on only while the server and coordinator want it."""

    def __init__(
        self,
        client: Client,
        reviewers: LocalReviewers,
        threads: Executor,
        say: Callable[[str], None],
        scrub: Callable[[str], str],
    ) -> None:
        self._client, self._reviewers, self._threads = client, reviewers, threads
        self._say, self._scrub = say, scrub
        self._silent: set[str] = set()  # coordinators

    @activity.defn(name=PRESENT)
    async def present(self) -> None:
        pass

    @activity.defn(name=REVIEW)
    async def review(self, coordinator: str, packed: bytes) -> bytes:
        request = unpack(packed, ReviewRequest)
        workflow = self._client.get_workflow_handle(activity.info().workflow_id or "")
        label = _label(request)
        self._say(f"{label}: Reviewing with {request.model}.")
        task = ReviewTask(workflow, request)
        running = asyncio.wrap_future(self._threads.submit(task.run, self._reviewers))
        orphaned = asyncio.create_task(self._until_orphaned(coordinator, workflow))
        ends: list[asyncio.Future[Any]] = [running, orphaned]
        try:
            while not any(end.done() for end in ends):
                activity.heartbeat()
                await asyncio.wait(ends, timeout=_BEAT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            why = "this worker is stopping" if activity.is_worker_shutdown() else "it is not wanted"
            self._say(f"{label}: Dropped, as {why}.")
            return HANDED_BACK
        finally:
            task.stop.set()
            running.cancel()
            orphaned.cancel()
        if running.cancelled() or not (response := running.result()):
            self._say(f"{label}: Dropped, as the coordinator does not answer.")
            with suppress(TemporalError, TimeoutError):
                await asyncio.wait_for(workflow.terminate(), _BEAT_SECONDS)
            return HANDED_BACK
        self._silent.discard(coordinator)
        error = self._scrub(response.error)
        self._say(f"{label}: The review failed. {inert(error)}" if error else f"{label}: Done.")
        return self._signed(replace(response, error=error))

    def _signed(self, response: ReviewResponse) -> bytes:
        try:
            return pack(Signed(self._client.identity, response))
        except SelfmodError as error:
            return self._signed(replace(response, reply="", error=str(error), fault="item"))

    async def _until_orphaned(self, coordinator: str, workflow: WorkflowHandle[Any, Any]) -> None:
        with suppress(TemporalError, TimeoutError):
            if coordinator in self._silent:
                await asyncio.wait_for(workflow.query(ReviewWorkflow.is_attended), _PATIENCE_AGAIN)
                self._silent.discard(coordinator)
            while True:
                await asyncio.sleep(_CHECK_EVERY)
                await asyncio.wait_for(workflow.query(ReviewWorkflow.is_attended), _PATIENCE)
        self._silent.add(coordinator)


class ReviewTask:
    """One review on a worker's thread, which can be stopped without stopping the others."""

    def __init__(self, workflow: WorkflowHandle[Any, Any], request: ReviewRequest) -> None:
        self._workflow, self._request = workflow, request
        self._loop = asyncio.get_running_loop()
        self.stop = threading.Event()

    def run(self, reviewers: LocalReviewers) -> ReviewResponse | None:
        """The response, or None if it was stopped, or a question got no answer."""
        try:
            return reviewers.respond(self._request, self._ask, self.stop)
        except (KeyboardInterrupt, CancelledError, TemporalError):
            return None

    def _ask(self, question: Question) -> Excerpt:
        """The coordinator's answer, however late: it may be waiting out a tracker's rate limit."""
        asking = self._workflow.execute_update(ASK, pack_question(question))
        answer = asyncio.run_coroutine_threadsafe(asking, self._loop)
        while not self.stop.is_set():
            if wait([answer], 0.2).done:
                return Excerpt(unpack(answer.result(), str))
        answer.cancel()
        raise KeyboardInterrupt


def _label(request: ReviewRequest) -> str:
    found = _ID.search(request.opening)
    return inert(shorten(found[1], 60)) if found else "An item"
