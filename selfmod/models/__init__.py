"""The back ends that answer a prompt. Read `interface` first, then `choose`."""
