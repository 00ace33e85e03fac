"""What the coordinator and its workers agree on: names, workflows, messages and the server.

A worker may be of another version, so these names and the fields of the messages must not change.
A field may be added if it has a default: a reader passes over those that it does not know.
The workflows run on the coordinator alone, so if that dies its reviews get no answers, and stop.
"""

import asyncio
import json
import logging
import os
import secrets
import socket
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import TypeVar, cast

import msgspec
from temporalio import workflow
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.envconfig import ClientConfig
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError

from selfmod.errors import SelfmodError, SetupError
from selfmod.sweep.protocol import (
    Afford,
    Excerpt,
    Question,
    ReviewRequest,
    ReviewResponse,
    Verify,
    look_in,
    without_middle,
)
from selfmod.sweep.sources.interface import digest
from selfmod.text import one_line, shorten

T = TypeVar("T")

REVIEW, PRESENT, ANSWER = "review", "present", "answer"  # activities
ASK = "ask"  # the update that carries a question to the coordinator
HANDED_BACK = b""  # in place of a response
UNREADABLE = msgspec.ValidationError, ValueError

_MOST_BYTES = 1_500_000  # Temporal refuses a payload of over 2 MB
_MOST_TEXT_BYTES = 400_000  # more than a review shows to any model
_CONNECT_SECONDS = 15

LONGEST = timedelta(hours=12)
_PICK_UP = timedelta(seconds=5)  # for a queue whose workers are never too busy to poll
_SILENCE = timedelta(seconds=10)  # after which a worker counts as dead
_ONCE = RetryPolicy(maximum_attempts=1)


@dataclass(frozen=True)
class Queues:
    """The names of one sweep's task queues."""

    name: str  # the sweep's

    def reviews(self, model: str) -> str:
        return f"selfmod-{self.name}-{digest(model)[:12]}"

    def presence(self, model: str) -> str:
        """A queue that the model's workers poll even when they are too busy to take a review."""
        return f"{self.reviews(model)}-roll"

    def own(self, identity: str) -> str:
        """The queue that only that coordinator or worker polls."""
        return f"selfmod-{self.name}-{identity}"


@dataclass(frozen=True)
class Route:
    """The queue to which one try of a review goes."""

    queue: str
    is_to_one_worker: bool = False


@workflow.defn(name="selfmod-review", sandboxed=False)
class ReviewWorkflow:
    """One try by one worker. When it is over, that worker's questions are refused."""

    @workflow.run
    async def run(self, route: Route, request: bytes) -> bytes:
        response = await workflow.execute_activity(
            REVIEW,
            args=[workflow.info().task_queue, request],
            task_queue=route.queue,
            schedule_to_start_timeout=_PICK_UP if route.is_to_one_worker else None,
            start_to_close_timeout=LONGEST,
            heartbeat_timeout=_SILENCE,
            retry_policy=_ONCE,
        )
        return cast(bytes, response)

    @workflow.update(name=ASK, unfinished_policy=workflow.HandlerUnfinishedPolicy.ABANDON)
    async def ask(self, question: bytes) -> bytes:
        answer = await workflow.execute_activity(
            ANSWER, question, start_to_close_timeout=LONGEST, retry_policy=_ONCE
        )
        return cast(bytes, answer)

    @workflow.query
    def is_attended(self) -> bool:
        """True. That it is answered at all tells a worker that the coordinator is alive."""
        return True


@workflow.defn(name="selfmod-roll-call", sandboxed=False)
class PresenceWorkflow:
    """Fails unless a worker answers."""

    @workflow.run
    async def run(self, queue: str) -> None:
        await workflow.execute_activity(
            PRESENT, task_queue=queue, schedule_to_close_timeout=_PICK_UP, retry_policy=_ONCE
        )


@dataclass(frozen=True)
class Signed:
    """A response, with the identity of the worker that gave it."""

    worker: str
    opinion: ReviewResponse


def pack(message: str | ReviewRequest | Signed) -> bytes:
    """The message as JSON. Raises SelfmodError if it is too large, or is to stay here."""
    fields = msgspec.to_builtins(message)
    if isinstance(message, ReviewRequest):
        _require_unmarked(fields.pop("local_only"))
    packed = _encode(fields)
    if len(packed) > _MOST_BYTES:
        raise SelfmodError(
            f"A message of {len(packed):,} bytes is too large to go through Temporal. "
            "Shorten the prompt, or review this item without --temporal."
        )
    return packed


def unpack(packed: bytes, kind: type[T]) -> T:
    """The message as `kind`. Raises one of UNREADABLE."""
    return msgspec.convert(json.loads(packed.decode("utf-8", "surrogatepass")), kind)


def pack_question(question: Question) -> bytes:
    """The question as a text that holds JSON, whose key tells its kind."""
    return pack(json.dumps(msgspec.to_builtins(question)))


def unpack_question(packed: bytes) -> Question | None:
    """The question, or None if it is of no kind that is known here."""
    match fields := json.loads(unpack(packed, str)):
        case {"afford": _}:
            return msgspec.convert(fields, Afford)
        case {"verify": _}:
            return msgspec.convert(fields, Verify)
        case {"read": _} | {"search": _}:
            return look_in(fields)
    return None


def pack_answer(answer: Excerpt) -> bytes:
    """The answer's text, cut to fit. Raises SelfmodError if it is to stay here."""
    _require_unmarked(answer.local_only)
    return pack(cut(answer.text))


def _require_unmarked(local_only: Collection[str]) -> None:
    """The last check before a text leaves: a worker's meter could refuse it only too late."""
    if local_only:
        raise SelfmodError(f"{min(local_only)} is marked local-only, and may not go to a worker.")


def cut(text: str) -> str:
    """The text, without its middle if it is too long for a message."""
    kept, half = text, len(text) // 2
    while (size := len(_encode(kept))) > _MOST_TEXT_BYTES:
        half = int(half * _MOST_TEXT_BYTES / size * 0.99)
        kept = without_middle(text, half)
    return kept


def _encode(value: object) -> bytes:
    # json does the text, since msgspec refuses the lone surrogates that an item may have.
    return json.dumps(value, ensure_ascii=False).encode("utf-8", "surrogatepass")


async def connect(address: str) -> Client:
    """A client for the server. TLS, namespace and API key come from Temporal's own settings."""
    try:
        settings = ClientConfig.load_client_connect_config()
    except (RuntimeError, ValueError, OSError) as error:
        raise SetupError(
            f"Temporal's client settings cannot be read: {cause(error)}. "
            "Check the TEMPORAL_* variables and temporal.toml."
        ) from error
    settings["target_host"] = address
    identity = f"{os.getpid()}@{socket.gethostname()}-{secrets.token_hex(4)}"
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            client = await Client.connect(**settings, identity=identity, runtime=_quiet_runtime())
            await pollers(client, "selfmod")  # fails on a wrong namespace or key
    except (RuntimeError, ValueError, RPCError, TimeoutError) as error:
        raise SetupError(
            f"Cannot use the Temporal server at {address}: {cause(error)}. Check HOST:PORT and "
            "the TEMPORAL_* variables, or start a server with `temporal server start-dev`."
        ) from error
    return client


async def pollers(client: Client, queue: str) -> set[str]:
    """Who polls the queue. The server goes on listing a dead worker for some minutes."""
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
    )
    described = await client.workflow_service.describe_task_queue(request, retry=True)
    return {poller.identity for poller in described.pollers}


def cause(error: BaseException) -> str:
    """The SDK's error as a short clause."""
    said = one_line(str(error)).rstrip(".")
    if "ConnectionRefused" in said:
        return "the connection is refused"
    return shorten(said, 300) or "it does not answer"


@cache
def _quiet_runtime() -> Runtime:
    """A runtime with no log: the SDK logs a traceback for what is routine here, like a cancel."""
    logging.getLogger("temporalio").addHandler(logging.NullHandler())
    return Runtime(telemetry=TelemetryConfig(logging=None))
