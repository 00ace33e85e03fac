"""The sweeper, which reviews an inbox and closes what is proven. Read `run` first.

A round is `audit`, `schedule`, then `review` for each item that is due; `apply` closes. A review
has two sides, `review` and `reviewer`, with `protocol` between them, and `temporal` puts the
reviewer on another machine. `sweep`, `records` and `journal` are the files of a sweep's folder.
"""
