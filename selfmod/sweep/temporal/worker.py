"""`sweep worker`: it holds models, and no token, checkout or record."""

import asyncio
import signal
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

from temporalio.worker import Worker

from selfmod.errors import SelfmodError
from selfmod.sweep.reviewing import LocalReviewers
from selfmod.sweep.temporal.connection import cause, connect
from selfmod.sweep.temporal.desk import BEAT_SECONDS, Activities
from selfmod.sweep.temporal.wire import Queues
from selfmod.sweep.tokens import TrackerTokens
from selfmod.text import count

_NEVER_FULL = 1000
_STOP_SECONDS = 10


def serve(
    address: str, name: str, reviewers: LocalReviewers, at_once: int, say: Callable[[str], None]
) -> None:
    """Until Ctrl-C or SIGTERM. Call it on the main thread."""

    async def run(threads: Executor, tokens: TrackerTokens) -> None:
        client, queues = await connect(address), Queues(name)
        desk = Activities(client, reviewers, threads, say, tokens.scrub)
        slots = {queues.own(client.identity): _NEVER_FULL}
        for model in reviewers.models:
            slots |= {queues.reviews(model): at_once, queues.roll(model): _NEVER_FULL}
        workers = [
            Worker(
                client,
                task_queue=queue,
                activities=[desk.review, desk.present],
                max_concurrent_activities=most,
                max_heartbeat_throttle_interval=timedelta(seconds=BEAT_SECONDS),
            )
            for queue, most in slots.items()
        ]
        models = ", ".join(reviewers.models)
        ready = f"Working for {address} with {models}, {count(at_once, 'review')} at a time."
        await _until_stopped(workers, lambda: say(f"{ready} Ctrl-C stops."))
        say("Stopped.")

    with closing(TrackerTokens()) as tokens, ThreadPoolExecutor(at_once) as threads:
        asyncio.run(run(threads, tokens))


async def _until_stopped(workers: list[Worker], announce: Callable[[], None]) -> None:
    stop = asyncio.Event()
    for number in signal.SIGINT, signal.SIGTERM:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    running = [asyncio.create_task(each.run()) for each in workers]
    for task in running:
        task.add_done_callback(lambda _: stop.set())
    announce()
    await stop.wait()
    failures = [error for task in running if task.done() and (error := task.exception())]
    stopping = [asyncio.create_task(each.shutdown()) for each in workers]
    await asyncio.wait([*running, *stopping], timeout=_STOP_SECONDS)
    if failures:
        raise SelfmodError(
            f"The Temporal server turned this worker away: {cause(failures[0])}. "
            "Check the namespace and the API key, and start it again."
        )
