"""Times as people say them: when something is due, how it repeats, and which past days are meant.

Start with `reader`. Words are read whole or not at all, and what could mean two things is refused
with a question. Long patterns stay text until they are used, since every command imports this.
"""

from selfmod.when.past import day_gone, read_since
from selfmod.when.reader import read_repeat, read_spoken, read_when
from selfmod.when.sentences import days_named, periods_named, time_named, whole_dates
from selfmod.when.words import AmbiguousTime

__all__ = [
    "AmbiguousTime",
    "day_gone",
    "days_named",
    "periods_named",
    "read_repeat",
    "read_since",
    "read_spoken",
    "read_when",
    "time_named",
    "whole_dates",
]
