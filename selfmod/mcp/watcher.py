"""Telling a client that the file has changed, whoever wrote it."""

from pathlib import Path

import anyio
from mcp.server.session import ServerSession
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ResourcesListChanged,
    ResourceUpdated,
    ToolsListChanged,
)

_POLL_SECONDS = 0.5


class Watcher:
    """It never loads the file, which would commit each save of an edit by hand."""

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
