"""Permission that is pinned to code."""

import hashlib
import json
from dataclasses import dataclass

import pytest

from selfmod.state.records import Records
from selfmod.state.trust import Pin, TrustStore, digest


@dataclass(frozen=True)
class Keys(Pin):
    doors: tuple[str, ...] = ()


@pytest.fixture
def store(tmp_path):
    return TrustStore(Records(tmp_path), "keys", Keys)


def test_the_digest_is_the_one_that_users_have_stored():
    assert digest(["é", "b"]) == hashlib.sha256(b"\xc3\xa9\0b").hexdigest()
    assert digest(["\udcff"]) == hashlib.sha256(rb"\udcff").hexdigest()


def test_a_permission_is_suspended_while_the_code_is_another(store):
    store.give(Keys(("front",), code="one"))
    standings = [store.read().standing(lambda code=code: code) for code in ("one", "two", "one")]
    assert standings == ["in force", "suspended", "in force"]


def test_without_a_permission_the_code_is_not_even_read(store):
    assert store.read().standing(pytest.fail) == "never given"
    store.give(Keys(code=""))
    assert store.read().standing(pytest.fail) == "revoked"
    assert not store.read().covers(lambda: "")


def test_narrowing_revives_nothing(store):
    store.give(Keys(("front", "back"), code="old"))
    store.narrow(Keys(("back",), code="new"))
    assert store.read() == Keys(("back",), code="old")


def test_it_is_stored_flat_and_its_version_tells_of_each_change(store, tmp_path):
    before = store.version()
    store.give(Keys(("front",), code="one"))
    assert store.version() != before
    stored = json.loads((Records(tmp_path).folder / "keys.json").read_text())
    assert stored == {"format": 1, "program": str(tmp_path), "code": "one", "doors": ["front"]}
