"""A folder as the subject of a turn: its verbs, its draft and its saves. Read `subject` first."""
