"""What runs inside the sandbox, on the standard library and `source`. Read `worker` first."""
