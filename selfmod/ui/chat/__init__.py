"""The chat in a terminal. Read `loop` first."""
