"""Private. The kernel of a turn. Read `loop` first, then `builder` and `settle`."""
