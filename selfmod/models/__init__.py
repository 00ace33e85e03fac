"""Private. The back ends that answer a prompt."""
