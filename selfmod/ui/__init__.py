"""The front ends, which parse, call `app` and draw. Read `cli/main` first.

`cli` is the command line, `chat` the chat and its slash commands, and `mcp` the MCP server.
`terminal` draws and asks for all of them.
"""
