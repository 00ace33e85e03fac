"""What a newcomer could say first."""

from selfmod.program.version import LoadedVersion

_BY_COLLECTION = {
    "groceries": ("add apples to my grocery list", "how many things do I need to buy?"),
    "expenses": ("I spent 4.50 on coffee today", "how much have I spent on food?"),
    "trades": ("I bought 2 SPY at $500 on 5 January 2025", "how many shares do I hold?"),
}
_OTHERWISE = "remember that the spare key is in the shed", "where is the spare key?"


def things_to_try(version: LoadedVersion) -> list[str]:
    names = (name.lower() for name in version.data)
    requests = next((_BY_COLLECTION[name] for name in names if name in _BY_COLLECTION), _OTHERWISE)
    return [*requests, "/data"]
