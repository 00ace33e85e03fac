"""Private. The sweeper: audit, schedule, review and apply."""
