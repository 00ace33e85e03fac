"""Private. The terminal: the chat, and how turns are shown and approved."""
