"""Private. Versions of a file, in git."""
