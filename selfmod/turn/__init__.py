"""Private. The kernel: attempt, settle, policy and events."""
