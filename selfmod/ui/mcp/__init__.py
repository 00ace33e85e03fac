"""A program as the memory of an MCP client. Read `server` first."""
