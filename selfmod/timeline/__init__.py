"""Private. What can be done with the history of a program: search, undo, share, erase, replay."""
