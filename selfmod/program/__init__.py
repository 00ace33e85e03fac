"""Private. A Python program as the subject of a turn."""
