"""The chat. Read `loop` first. Every slash command is in the table at the end of `commands`."""
