"""Reserving, settling and refusing, over a session and over a stored window."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from selfmod.state.records import Records
from selfmod.state.spending import DailyCap, HourlyWindow, Refusal, Reservation, Spending


@pytest.fixture
def records(tmp_path):
    return Records(tmp_path)


def daily(records, dollars):
    return Spending(DailyCap(dollars, HourlyWindow(records)))


def test_a_call_may_reach_the_cap_but_not_pass_it():
    reservation = Reservation(Spending(spent=3), cap=5)
    assert reservation.reserve(2.5) == Refusal("session", cap=5, spent=3)
    assert reservation.reserve(2) is None


def test_what_is_reserved_is_held_until_it_is_settled_at_its_real_cost():
    spending = Spending()
    first, second = Reservation(spending, 5), Reservation(spending, 5)
    assert first.reserve(2) is None and first.reserve(2) is None
    assert second.reserve(2) == Refusal("session", 5, 0)
    first.settle(1)
    assert spending.spent == 1 and second.reserve(4) is None


def test_settling_releases_nothing_of_another_reservation():
    spending = Spending()
    first, second = Reservation(spending, 5), Reservation(spending, 5)
    first.reserve(4)
    second.settle(0)
    assert second.reserve(2)


def test_a_forfeit_counts_once_what_was_reserved_since_the_last_settling():
    reservation = Reservation(spending := Spending(), cap=5)
    reservation.reserve(2)
    reservation.settle(1)
    reservation.reserve(3)
    assert reservation.reserve(9)
    reservation.forfeit()
    reservation.forfeit()
    assert spending.spent == 4


def test_calls_at_once_share_the_cap():
    spending = Spending()
    with ThreadPoolExecutor(8) as pool:
        refusals = list(pool.map(lambda _: Reservation(spending, 10).reserve(1), range(50)))
    assert refusals.count(None) == 10


def test_an_unknown_price_is_refused_only_by_a_sessions_cap(records):
    spending = daily(records, 1)
    assert Reservation(spending, 5).reserve(None) == Refusal("unpriced", 5, 0)
    uncapped = Reservation(spending, None)
    assert uncapped.reserve(None) is None
    uncapped.settle(None)
    assert spending.spent == 0 and not records.folder.exists()


def test_the_daily_cap_outlasts_a_session_and_lets_a_free_call_by(records):
    Reservation(daily(records, 5), None).settle(6)
    reservation = Reservation(daily(records, 5), cap=2)
    assert reservation.reserve(1) == Refusal("daily", cap=5, spent=6)
    assert reservation.reserve(3) == Refusal("session", cap=2, spent=0)
    assert reservation.reserve(0) is None


def in_tokens(records, most):
    return Reservation(Spending(daily_tokens=DailyCap(most, HourlyWindow(records, "tokens"))), None)


def test_tokens_are_stored_before_the_call_and_corrected_after_it(records):
    first, second = in_tokens(records, 100), in_tokens(records, 100)
    assert first.reserve(None, 60) is None
    assert second.reserve(None, 41) == Refusal("tokens", cap=100, spent=60)
    assert second.reserve(0, 500) is second.reserve(1, 500) is None
    first.settle(None, 30)
    assert second.reserve(None, 70) is None and first.reserve(None, 1)
    assert HourlyWindow(records).total() == 0


@pytest.mark.parametrize("end", [Reservation.forfeit, lambda reservation: reservation.settle(0)])
def test_tokens_that_are_never_reported_stay_counted(records, end):
    reservation = in_tokens(records, 100)
    reservation.reserve(None, 60)
    end(reservation)
    reservation.reserve(None, 10)
    reservation.settle(None, 15)
    assert HourlyWindow(records, "tokens").total() == 75


def test_windows_on_one_record_lose_nothing_of_each_others(records):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: HourlyWindow(records).add(1), range(20)))
    assert HourlyWindow(records).total() == 20


def test_an_hour_leaves_the_window_after_a_day(records, monkeypatch):
    window = HourlyWindow(records)
    for hour, cost in (100, 1), (100, 2), (124, 4):
        monkeypatch.setattr(time, "time", lambda hour=hour: hour * 3_600)
        window.add(cost)
    assert window.total() == 7
    monkeypatch.setattr(time, "time", lambda: 125 * 3_600)
    assert window.total() == 4
    window.add(8)
    stored = json.loads((records.folder / "spending.json").read_text())
    assert stored["by_hour"] == {"124": 4, "125": 8}
