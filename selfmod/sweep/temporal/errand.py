"""One review on a worker's thread, which can be stopped without stopping the others."""

import asyncio
import threading
from concurrent.futures import CancelledError, wait
from typing import Any, cast

from temporalio.client import WorkflowHandle
from temporalio.exceptions import TemporalError

from selfmod.sweep.reviewers import Assignment, Opinion
from selfmod.sweep.reviewing import LocalReviewers
from selfmod.sweep.temporal.wire import ASK, pack, unpack


class ReviewTask:
    def __init__(self, workflow: WorkflowHandle[Any, Any], assignment: Assignment) -> None:
        self._workflow, self._assignment = workflow, assignment
        self._loop = asyncio.get_running_loop()
        self.stop = threading.Event()

    def run(self, reviewers: LocalReviewers) -> Opinion | None:
        """None if it was stopped, or a question got no answer."""
        try:
            return reviewers.opinion(self._assignment, self._ask, self.stop)
        except (KeyboardInterrupt, CancelledError, TemporalError):
            return None

    def _ask(self, question: str) -> str:
        """With no time limit: the coordinator may be waiting out a tracker's rate limit."""
        asking = self._workflow.execute_update(ASK, pack(question))
        answer = asyncio.run_coroutine_threadsafe(asking, self._loop)
        while not self.stop.is_set():
            if wait([answer], 0.2).done:
                return cast(str, unpack(answer.result()))
        answer.cancel()
        raise KeyboardInterrupt
