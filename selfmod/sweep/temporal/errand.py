"""One review on a worker's thread, which can be stopped without stopping the others."""

import asyncio
import copy
import threading
from collections.abc import Generator
from concurrent.futures import CancelledError, wait
from contextlib import closing
from typing import Any, cast

from temporalio.client import WorkflowHandle
from temporalio.exceptions import TemporalError

from selfmod.models.interface import Completion, Model, ModelEvent, Prompt
from selfmod.sweep.reviewers import Assignment, Opinion
from selfmod.sweep.reviewing import LocalReviewers
from selfmod.sweep.temporal.wire import ASK, pack, unpack


class Errand:
    def __init__(self, workflow: WorkflowHandle[Any, Any], assignment: Assignment) -> None:
        self._workflow, self._assignment = workflow, assignment
        self._loop = asyncio.get_running_loop()
        self.stop = threading.Event()

    def run(self, reviewers: LocalReviewers) -> Opinion | None:
        """None if it was stopped, or a question got no answer."""
        key, own = self._assignment.model, copy.copy(reviewers)
        own.models = {key: cast(Model, _Stoppable(reviewers.models[key], self.stop))}
        try:
            return own.opinion(self._assignment, self._ask)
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


class _Stoppable:
    def __init__(self, model: Model, stop: threading.Event) -> None:
        self._model, self._stop = model, stop

    def __getattr__(self, name: str) -> object:
        return getattr(self._model, name)

    def complete(self, prompt: Prompt) -> Generator[ModelEvent, None, Completion]:
        with closing(self._model.complete(prompt)) as events:
            while not self._stop.is_set():
                try:
                    yield next(events)
                except StopIteration as end:
                    return cast(Completion, end.value)
        raise KeyboardInterrupt
