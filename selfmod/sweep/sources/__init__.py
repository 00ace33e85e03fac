"""Where a sweep's items come from. Read `interface` first."""
