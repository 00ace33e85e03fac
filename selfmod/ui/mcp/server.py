"""The protocol over standard input and output, and telling the client when the file changes."""

import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import anyio
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.session import ServerSession
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ListenHandler,
    ResourcesListChanged,
    ResourceUpdated,
    ToolsListChanged,
)
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from selfmod.app.memory import Memory
from selfmod.errors import BadReply, SelfmodError, explain
from selfmod.models.interface import encodable
from selfmod.ui.mcp import resources, tools

_POLL_SECONDS = 0.5
T = TypeVar("T")
Context = ServerRequestContext[Any]
Paging = types.PaginatedRequestParams | None


def serve(memory: Memory, version: str) -> None:
    """Answer a client until it closes standard input."""
    # KeyboardInterrupt would wait for the thread that reads. The journal finishes a cut save.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    anyio.run(_serve, memory, version)


async def _serve(memory: Memory, version: str) -> None:
    watcher = Watcher(memory.path)
    handlers = _Handlers(memory, watcher)
    server: Server[Any] = Server(
        "selfmod",
        version=version,
        instructions=tools.read_prompt("instructions"),
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        on_list_resources=handlers.list_resources,
        on_read_resource=handlers.read_resource,
        on_subscriptions_listen=ListenHandler(watcher.bus),
    )
    changing = NotificationOptions(tools_changed=True, resources_changed=True)
    async with stdio_server() as (incoming, outgoing), anyio.create_task_group() as tasks:
        tasks.start_soon(watcher.watch)
        await server.run(incoming, outgoing, server.create_initialization_options(changing))
        tasks.cancel_scope.cancel()


class Watcher:
    """Tells the client when the file has changed, whoever wrote it.

    It never loads the file, which would commit each save of an edit by hand.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._seen = self._stamp()
        self.bus = InMemorySubscriptionBus()  # for clients from protocol 2026-07-28 on
        self.older_client: ServerSession | None = None
        self.uris: set[str] = set()  # that the client has listed or read

    async def watch(self) -> None:
        while True:
            await anyio.sleep(_POLL_SECONDS)
            if (stamp := self._stamp()) != self._seen:
                self._seen = stamp
                await self._announce()

    def _stamp(self) -> tuple[int, ...]:
        try:
            status = self._path.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_mtime_ns, status.st_size

    async def _announce(self) -> None:
        await self.bus.publish(ToolsListChanged())
        await self.bus.publish(ResourcesListChanged())
        for uri in sorted(self.uris):
            await self.bus.publish(ResourceUpdated(uri))
        if self.older_client:
            await self.older_client.send_tool_list_changed()
            await self.older_client.send_resource_list_changed()


class _Handlers:
    """The server's answers, which are worked out in a thread, one at a time."""

    def __init__(self, memory: Memory, watcher: Watcher) -> None:
        self._memory, self._watcher = memory, watcher
        self._one_at_a_time = anyio.CapacityLimiter(1)

    async def list_tools(self, context: Context, params: Paging) -> types.ListToolsResult:
        return await self._in_turn(context, lambda: tools.list_tools(self._memory))

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        known, arguments = context.session.client_params, params.arguments or {}
        client = known.client_info.name if known else "unnamed"
        return await self._in_turn(
            context, lambda: tools.call_tool(self._memory, params.name, arguments, client)
        )

    async def list_resources(self, context: Context, params: Paging) -> types.ListResourcesResult:
        cursor = params.cursor if params else None
        found = await self._in_turn(context, lambda: resources.list_resources(self._memory, cursor))
        self._watcher.uris.update(resource.uri for resource in found.resources)
        return found

    async def read_resource(
        self, context: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        uri = params.uri
        found = await self._in_turn(context, lambda: resources.read_resource(self._memory, uri))
        self._watcher.uris.add(uri.partition("?")[0])
        return found

    async def _in_turn(self, context: Context, work: Callable[[], T]) -> T:
        """Do the work. Once begun it is finished even if it is cancelled, so a save is whole."""
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            self._watcher.older_client = context.session
        try:
            return await anyio.to_thread.run_sync(work, limiter=self._one_at_a_time)
        except (SelfmodError, OSError) as error:
            code = types.INVALID_PARAMS if isinstance(error, BadReply) else types.INTERNAL_ERROR
            raise MCPError(code, encodable(explain(error))) from error
