"""The kernel: one request, from the model to a commit. Read `loop` first, then `session`."""
