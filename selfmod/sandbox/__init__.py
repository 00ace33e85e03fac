"""Running Python in a confined process. Read `run` first.

`run` is the parent's side and `boot` the child's. `access` says what confined code may reach, and
`linux` and `macos` turn that into each system's rules. `fork_server` makes children quickly.
"""
