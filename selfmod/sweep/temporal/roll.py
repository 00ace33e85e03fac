"""Whether a model has any worker, busy or not."""

import asyncio
import time
import uuid
from collections.abc import Callable
from datetime import timedelta

from temporalio.client import Client, WorkflowFailureError
from temporalio.service import RPCError

from selfmod.sweep.temporal.connection import cause, pollers
from selfmod.sweep.temporal.wire import Queues
from selfmod.sweep.temporal.workflows import RollCall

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
                    RollCall.run,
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
