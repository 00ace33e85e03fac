"""The coordinator's reviewers: blocking calls from many threads, over one event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from queue import SimpleQueue

from selfmod.errors import SelfmodError, explain
from selfmod.sweep.reviewers import Assignment, Channel, Opinion
from selfmod.sweep.temporal.connection import connect
from selfmod.sweep.temporal.dispatch import Dispatcher
from selfmod.sweep.temporal.wire import Queues, cut, pack, unpack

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
        self._waiting: set[Future[Opinion]] = set()
        ready: Future[tuple[asyncio.AbstractEventLoop, Dispatcher]] = Future()
        running = self._run(address, Queues(name), say, ready)
        self._thread = threading.Thread(target=asyncio.run, args=[running], daemon=True)
        self._thread.start()
        self._loop, self._dispatcher = ready.result()

    def opinion(self, assignment: Assignment, channel: Channel) -> Opinion:
        text = cut(assignment.text)
        try:
            opinion = self._wait(assignment.model, pack(replace(assignment, text=text)), channel)
        except (SelfmodError, OSError) as error:
            return Opinion(assignment.model, saw_all=False, error=explain(error), fault="item")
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

    def _wait(self, model: str, assignment: bytes, channel: Channel) -> Opinion:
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
