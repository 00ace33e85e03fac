"""One function for each thing that a user can do, with no terminal. Read `session` first.

The command line, the slash commands, MCP (through `memory`) and the Python API (`api`) all call
these. Work that takes time or needs approval is a generator of the events in `turn/events`. A
`plan_` function changes nothing: it returns what would be done, for a front end to ask about.
"""
