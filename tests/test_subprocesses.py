"""Running a command of the user's."""

import pytest

from selfmod.subprocesses import (
    CommandFailed,
    Unanswered,
    environment_without_keys,
    output_of,
    run_command,
)


def test_no_model_key_reaches_a_child(monkeypatch, tmp_path):
    monkeypatch.setenv("SELFMOD_API_KEY", "secret")
    monkeypatch.setenv("OWN", "kept")
    assert not {"ANTHROPIC_API_KEY", "SELFMOD_API_KEY"} & set(environment_without_keys())
    script = 'cat; echo "[$ANTHROPIC_API_KEY$SELFMOD_API_KEY] $OWN $GIVEN"'
    assert output_of(["sh", "-c", script], tmp_path, 60, "in ", {"GIVEN": "1"}) == "in [] kept 1\n"


@pytest.mark.parametrize(
    ("words", "seconds", "kind", "message"),
    [
        (["./absent"], 60, CommandFailed, "did not start"),
        (["sh", "-c", "echo no >&2; exit 3"], 60, CommandFailed, "status 3. no"),
        (["sh", "-c", "kill $$"], 60, Unanswered, "signal 15"),
        (["sleep", "600"], 0.01, Unanswered, "took more than"),
    ],
)
def test_failures(tmp_path, words, seconds, kind, message):
    with pytest.raises(kind, match=message):
        run_command(words, tmp_path, seconds)
