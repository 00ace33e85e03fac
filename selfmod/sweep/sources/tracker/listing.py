"""All open items, or the reason why some may be missing."""

from selfmod.errors import SelfmodError
from selfmod.sweep.sources.interface import Listed, Listing, SourceDown
from selfmod.sweep.sources.tracker.answers import TrackerError, listed, understood
from selfmod.sweep.sources.tracker.connection import Getter
from selfmod.sweep.sources.tracker.paging import pages

_PASSES = 4


def list_open(http: Getter, order: dict[str, str]) -> Listing:
    """Closing an item on a page that has been read pulls an unread one onto that page.

    So a pass that may have skipped one counts only if the next still finds all of its items.
    """
    before: dict[str, Listed] = {}
    found: dict[str, Listed] = {}
    try:
        for _ in range(_PASSES):
            before, found = found, {}
            with understood(http.site):
                is_whole = _one_pass(http, order, found)
            if is_whole or (before and before.keys() <= found.keys()):
                return Listing(found)
    except SelfmodError as error:
        return Listing(before | found, str(_explained(http, error)))
    fault = f"Items kept being closed while {http.site.name}'s pages were read. Try again later."
    return Listing(before | found, fault)


def check_repository(http: Getter) -> None:
    site = http.site
    try:
        http.get(site.url(f"/issues?{site.size_word}=1"))
    except TrackerError as error:
        if error.status in (301, 308):
            raise SourceDown(
                f"{site.repository} has a new name or address. Put it in the sweep's source."
            ) from None
        if error.status in (404, 410):
            cure = f"that {site.variable} may read it" if site.token else f"set {site.variable}"
            raise SourceDown(
                f"{site.name} shows no issues or pull requests of {site.repository}. "
                f"Check its name, and {cure}."
            ) from None
        raise SourceDown(str(error)) from None


def _one_pass(http: Getter, order: dict[str, str], found: dict[str, Listed]) -> bool:
    """True if it is plain that nothing was skipped."""
    totals, may_shift = set(), False
    for page in pages(http, "/issues", state="open", **order):
        found.update((each.id, each) for each in map(listed, page.entries))
        totals.add(page.total)
        may_shift |= page.may_shift
    return not may_shift if totals == {None} else totals == {len(found)}


def _explained(http: Getter, error: SelfmodError) -> SelfmodError:
    if isinstance(error, TrackerError) and error.status < 500:
        try:
            with understood(http.site):
                check_repository(http)
        except SelfmodError as cause:
            return cause
    return error
