"""Private. A folder as the subject of a turn: its verbs, its saves and its history."""
