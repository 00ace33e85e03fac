"""One function for each thing that a user can do, with no terminal. Read `session` first.

The command line, the slash commands, MCP (through `memory`) and the Python API (`api`) all call
these. Work that takes time or needs approval is a generator of the events in `turn/events`. A
`plan_` function returns what would be done, and does not do it, so a front end can ask first.
"""
