"""Private. A workspace: its boot, its three stores, its subagents and its scenarios."""
