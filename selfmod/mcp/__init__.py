"""Private. A program as the memory of an MCP client."""
