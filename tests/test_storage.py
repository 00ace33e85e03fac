from dataclasses import dataclass

import pytest

from selfmod.errors import SetupError
from selfmod.storage import load_record, save_record


@dataclass(frozen=True)
class Seen:
    names: tuple[str, ...]
    times: int = 0


def test_a_record_comes_back_as_it_was_saved_even_with_a_name_that_is_not_utf8(tmp_path):
    save_record(tmp_path / "seen.json", 1, seen := Seen(("café", "caf\udce9"), 2))
    assert load_record(tmp_path / "seen.json", 1, Seen) == seen
    assert load_record(tmp_path / "none.json", 1, Seen) is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"format": 1, "names": [', "is damaged"),
        ('{"names": []}', "is damaged"),
        ('{"format": 1, "names": [], "times": "2"}', r"is damaged: .*\$\.times"),
        ('{"format": 2, "names": 7}', "newer selfmod"),
    ],
)
def test_one_that_cannot_be_read_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "seen.json").write_text(content)
    with pytest.raises(SetupError, match=cause):
        load_record(tmp_path / "seen.json", 1, Seen)
