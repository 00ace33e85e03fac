import pytest

from selfmod.models.interface import Notice, Text
from selfmod.models.server.reasoning import ReplyWithoutReasoning


@pytest.mark.parametrize("size", [1, 3, 7, 1_000])
@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        ("<think>\n```python\nx.clear()\n```\n</think>\n\nx.append(1)", "x.append(1)"),
        ("\n<thought>hmm</thought>ok", "ok"),
        ("<think>\n\n</think>\n\n    indented", "    indented"),
        ("<think>never ends", ""),
        ("Perhaps\n```python\nx.clear()\n```\n</think>\n\nx.append(1)", "x.append(1)"),
        ("</think>\nok", "ok"),
        ("<b>bold</b>", None),
        ("<thin", None),
        ("\n  x = 1\n", None),
        ('notes.append("<think>a</think>")', None),
        ('```python\nnote = """\n</think>\n"""\n```', None),
        ("It looks like this:\n<think>\nhmm\n</think>\nand so on.", None),
    ],
)
def test_only_reasoning_at_the_start_is_left_out(sent, kept, size):
    text, shown = ReplyWithoutReasoning(), ""
    pieces = [sent[at : at + size] for at in range(0, len(sent), size)]
    for event in [*(event for piece in pieces for event in text.add(piece)), *text.end()]:
        if isinstance(event, Text):
            shown += event.text
        elif isinstance(event, Notice) and event.restart:
            shown = ""
    assert text.reply.text == shown == (sent if kept is None else kept)
