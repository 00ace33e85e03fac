"""Private. Running Python confined."""
