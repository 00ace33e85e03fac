"""A program as the memory of an MCP client, on `app/memory`. Read `server` first."""
