"""Where a sweep's items come from. Read `interface` first.

There is a module for each kind of source. GitHub and Gitea share `tracker`, which stands on
`connection`, `answers` and `site`.
"""
