"""Repairs and moves, worked out and not yet made. Read `fix` first."""
