"""What the coordinator and its workers agree on: the server, names and messages."""

import asyncio
import json
import logging
import os
import secrets
import socket
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError

from selfmod.errors import SelfmodError, SetupError
from selfmod.sweep.reviewer import ReviewRequest, ReviewResponse
from selfmod.sweep.sources.interface import digest
from selfmod.text import one_line, shorten

# PART: What the coordinator and its workers agree on: names, and messages that fit Temporal's
# limits.

REVIEW, PRESENT, ANSWER = "review", "present", "answer"  # activities
ASK = "ask"  # the update that carries a question to the coordinator
HANDED_BACK = b""  # in place of an opinion

_MOST_BYTES = 1_500_000  # Temporal refuses a payload of over 2 MB
_MOST_TEXT_BYTES = 400_000  # more than a review shows to any model


@dataclass(frozen=True)
class Queues:
    name: str  # the sweep's

    def reviews(self, model: str) -> str:
        return f"selfmod-{self.name}-{digest(model)[:12]}"

    def roll(self, model: str) -> str:
        """A busy worker stops polling for reviews, but never stops polling this."""
        return f"{self.reviews(model)}-roll"

    def own(self, identity: str) -> str:
        return f"selfmod-{self.name}-{identity}"


@dataclass(frozen=True)
class Signed:
    worker: str
    opinion: ReviewResponse

    @classmethod
    def of(cls, packed: bytes) -> "Signed":
        fields = unpack(packed)
        return cls(fields["worker"], ReviewResponse(**fields["opinion"]))


def pack(value: str | ReviewRequest | Signed) -> bytes:
    packed = _encode(value if isinstance(value, str) else asdict(value))
    if len(packed) > _MOST_BYTES:
        raise SelfmodError(
            f"A message of {len(packed):,} bytes is too large to go through Temporal. "
            "Shorten the prompt, or review this item without --temporal."
        )
    return packed


def unpack(packed: bytes) -> Any:
    return json.loads(packed.decode("utf-8", "surrogatepass"))


def cut(text: str) -> str:
    """Its start and its end."""
    kept, half = text, len(text) // 2
    while (size := len(_encode(kept))) > _MOST_TEXT_BYTES:
        half = int(half * _MOST_TEXT_BYTES / size * 0.99)
        left_out = f"[{len(text) - 2 * half:,} characters are left out here]"
        kept = f"{text[:half]}\n{left_out}\n{text[-half:]}"
    return kept


def _encode(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode("utf-8", "surrogatepass")


# PART: A client for the server. TLS, namespace and API key come from Temporal's own settings.

_CONNECT_SECONDS = 15


async def connect(address: str) -> Client:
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
    """The server goes on listing a dead one for some minutes."""
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
    )
    described = await client.workflow_service.describe_task_queue(request, retry=True)
    return {each.identity for each in described.pollers}


def cause(error: BaseException) -> str:
    said = one_line(str(error)).rstrip(".")
    if "ConnectionRefused" in said:
        return "the connection is refused"
    return shorten(said, 300) or "it does not answer"


@cache
def _quiet_runtime() -> Runtime:
    """The SDK logs a traceback for much that is routine here, such as a cancelled review."""
    logging.getLogger("temporalio").addHandler(logging.NullHandler())
    return Runtime(telemetry=TelemetryConfig(logging=None))
