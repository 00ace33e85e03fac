"""Private. Checking a tree of instructions, with no model, and working out repairs."""
