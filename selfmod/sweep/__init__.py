"""The sweeper, which reviews an inbox and closes what is proven. Read `run` first.

A round is `audit`, `schedule`, then `review` for each item that is due; `apply` closes. A review
has two sides, `review` and `reviewer`, with `protocol` between them, and `temporal` puts the
reviewer on another machine. `evidence` checks its quotes, and `verdict` enters it in the record.
`checkout` is what it may read, and `commits` what has changed there. A command reviews in a copy of
a `snapshot`, and may leave one of the `patches`. `sweep`, `records`, `journal` and `readme` are the
files of a sweep's folder.
"""
