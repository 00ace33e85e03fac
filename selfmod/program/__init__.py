"""A program as the subject of a turn: loading, editing and saving it. Read `interpreter` first."""
