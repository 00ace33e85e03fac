"""A client for the server. TLS, namespace and API key come from Temporal's own settings."""

import asyncio
import logging
import os
import secrets
import socket
from functools import cache

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError

from selfmod.errors import SetupError
from selfmod.text import one_line, shorten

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
