"""Which file a reference names, and how much a missing one matters. Read `resolve` first."""
