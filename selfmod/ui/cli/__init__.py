"""The command line. Read `main` first, then the table of commands at the end of `parser`.

Each other file holds the handlers of a few commands, and is imported only when one of them runs.
"""
