"""A worker's activities. A review goes on only while the server and the coordinator want it."""

import asyncio
import re
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from typing import Any

from temporalio import activity
from temporalio.client import Client, WorkflowHandle
from temporalio.exceptions import TemporalError

from selfmod.errors import SelfmodError
from selfmod.sweep.reviewers import Assignment, Opinion
from selfmod.sweep.reviewing import LocalReviewers
from selfmod.sweep.temporal.errand import ReviewTask
from selfmod.sweep.temporal.wire import HANDED_BACK, PRESENT, REVIEW, Signed, pack, unpack
from selfmod.sweep.temporal.workflows import Review
from selfmod.text import inert, shorten

BEAT_SECONDS = 2.0
_CHECK_EVERY, _PATIENCE = 5.0, 15.0
_PATIENCE_AGAIN = 1.0  # with a coordinator that was silent before, so that its backlog clears
_ID = re.compile(r'"id": "(.+?)"')


class Activities:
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
        assignment = Assignment(**unpack(packed))
        workflow = self._client.get_workflow_handle(activity.info().workflow_id or "")
        label = _label(assignment)
        self._say(f"{label}: Reviewing with {assignment.model}.")
        errand = ReviewTask(workflow, assignment)
        running = asyncio.wrap_future(self._threads.submit(errand.run, self._reviewers))
        orphaned = asyncio.create_task(self._until_orphaned(coordinator, workflow))
        ends: list[asyncio.Future[Any]] = [running, orphaned]
        try:
            while not any(each.done() for each in ends):
                activity.heartbeat()
                await asyncio.wait(ends, timeout=BEAT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            why = "this worker is stopping" if activity.is_worker_shutdown() else "it is not wanted"
            self._say(f"{label}: Dropped, as {why}.")
            return HANDED_BACK
        finally:
            errand.stop.set()
            running.cancel()
            orphaned.cancel()
        if running.cancelled() or not (opinion := running.result()):
            self._say(f"{label}: Dropped, as the coordinator does not answer.")
            with suppress(TemporalError, TimeoutError):
                await asyncio.wait_for(workflow.terminate(), BEAT_SECONDS)
            return HANDED_BACK
        self._silent.discard(coordinator)
        error = self._scrub(opinion.error)
        self._say(f"{label}: The review failed. {inert(error)}" if error else f"{label}: Done.")
        return self._signed(replace(opinion, error=error))

    def _signed(self, opinion: Opinion) -> bytes:
        try:
            return pack(Signed(self._client.identity, opinion))
        except SelfmodError as error:
            return self._signed(replace(opinion, reply="", error=str(error), fault="item"))

    async def _until_orphaned(self, coordinator: str, workflow: WorkflowHandle[Any, Any]) -> None:
        with suppress(TemporalError, TimeoutError):
            if coordinator in self._silent:
                await asyncio.wait_for(workflow.query(Review.is_attended), _PATIENCE_AGAIN)
                self._silent.discard(coordinator)
            while True:
                await asyncio.sleep(_CHECK_EVERY)
                await asyncio.wait_for(workflow.query(Review.is_attended), _PATIENCE)
        self._silent.add(coordinator)


def _label(assignment: Assignment) -> str:
    found = _ID.search(assignment.opening)
    return inert(shorten(found[1], 60)) if found else "An item"
