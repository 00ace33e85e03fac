"""`selfmod check`: rules and repairs for a tree of instructions. Read `run` first."""
