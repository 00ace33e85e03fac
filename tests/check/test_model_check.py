import json
from collections import deque

import pytest
from harness import ScriptedModel
from planting import plant, workspace

from selfmod.check.tree import Tree
from selfmod.errors import SetupError
from selfmod.folder.workspace.contradictions import review
from selfmod.turn.events import follow
from selfmod.turn.meter import Meter

FILES = {
    "SOUL.md": "# Soul\n\nKeep replies\nto one line.\n",
    "operations/mail.md": "# Mail\n\nExplain each step at length.\n",
    "memory/2026-01-05/a.md": "A private note.\n",
}
TRUE = {"file_a": "operations/mail.md", "quote_a": "Explain each step at length.", "file_b": "SOUL.md", "quote_b": "Keep replies to one line."}  # fmt: skip


def reviewed(root, *replies, **info):
    model = ScriptedModel(**info)
    model.replies = deque(
        reply if isinstance(reply, str) else json.dumps(reply) for reply in replies
    )
    return follow(review(Tree(root), Meter(model), 1)), model


def test_both_quotes_are_given_with_their_places(tmp_path):
    reply = f"<think>[]</think>I found one:\n```json\n{json.dumps([TRUE, TRUE])}\n```"
    result, model = reviewed(workspace(tmp_path, FILES), reply)
    [finding] = result.findings
    assert (finding.path, finding.line) == ("SOUL.md", 3)
    assert finding.cause == '"Keep replies to one line." may contradict "Explain each step at length." in `operations/mail.md`.'  # fmt: skip
    assert "operations/mail.md:3" in finding.cure
    assert "private note" not in model.last_message


@pytest.mark.parametrize(
    "false",
    [
        {"quote_a": "Explain nothing at all."},
        {"file_a": "SOUL.md"},
        {"file_a": "../secret.md"},
        {"quote_a": None},
        {"file_a": "SOUL.md", "quote_a": "Keep replies"},
    ],
)
def test_a_false_claim_is_retried_then_dropped(tmp_path, false):
    result, model = reviewed(workspace(tmp_path, FILES), [TRUE | false, TRUE], [TRUE | false])
    assert (len(model.prompts), len(result.findings), result.is_complete) == (2, 1, True)
    assert "Dropped 1 claim" in result.notes[-1]


def test_a_small_window_gets_batches_and_the_user_is_told(tmp_path):
    specs = {f"operations/s{n}.md": f"Spec {n} says to wait.\n" * 40 for n in range(4)}
    specs["operations/long.md"] = "".join(f"Step {n} is to wait.\n" for n in range(300))
    info = {"context_tokens": 3_000, "reply_tokens": 500}
    result, model = reviewed(workspace(tmp_path, FILES | specs), "x" * 9000, "[]", **info)
    sent = [prompt.messages[0].text for prompt in model.prompts]
    assert len(sent) > 3
    assert all("Keep replies" in text for text in sent)
    assert all(f"Step {n} is" in "".join(sent) for n in range(300))
    assert result.is_complete
    assert "were not compared" in result.notes[1]


def test_what_is_local_only_is_not_sent(tmp_path):
    plant(tmp_path, {"AGENTS.md": "<!-- selfmod: local-only -->\nBe brief.\n"})
    with pytest.raises(SetupError, match="local-only"):
        reviewed(tmp_path, "[]")
    assert reviewed(tmp_path, "[]", stays_local=True)[0].is_complete
