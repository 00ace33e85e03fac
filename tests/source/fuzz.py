"""Coverage-guided fuzzing, by hand: pip install atheris, then

python tests/source/fuzz.py reply|write-back -max_total_time=180 [CORPUS_FOLDER]
"""

import ast
import copy
import sys
import warnings
from contextlib import suppress

import atheris

with atheris.instrument_imports(include=["selfmod"]):
    from selfmod.errors import BadReply
    from selfmod.program.confined.wire import Unstorable, encode
    from selfmod.source.edit.statements import Edit, is_rewrite
    from selfmod.source.edit.writeback import write_back
    from selfmod.source.reply import parse_reply
    from selfmod.source.syntax import lint
    from selfmod.source.syntax.outline import Outline
    from selfmod.source.values import decode
    from selfmod.turn.changes import ChangeSet

BASE = Outline(
    '# Mine.\nimport sys\nxs = [1]\ndef f():\n    pass\nif __name__ == "__main__":\n    f()\n'
)


def reply(raw):
    """Everything that is done with a reply before any of it runs."""
    with suppress(BadReply):
        code = parse_reply(raw.decode(errors="surrogateescape"), BASE.named, BASE.text).code
        try:
            outline = Outline(code)
        except SyntaxError:
            return
        lint.literal_faults(code, r"C:\new")
        is_rewrite(outline, BASE)
        lint.structure_faults(Edit.plan(outline, BASE, {"f"}).placed())


def change(value, choices):
    choice = next(choices, 0)
    slots = list(value) if isinstance(value, dict | set) else range(len(value))
    slot = slots[choice // 8 % len(slots)] if slots else None
    if isinstance(value, tuple):
        return tuple(change(list(value), choices))
    if isinstance(value, set):
        return value ^ {slot if choice % 2 and slots else "new"}
    if not slots or choice % 4 == 0:
        return {**value, "new": [1]} if isinstance(value, dict) else [*value, {"new": 1}]
    if choice % 4 == 1:
        del value[slot]
    elif choice % 4 == 2:
        nested = isinstance(value[slot], list | dict | set | tuple)
        value[slot] = change(value[slot], choices) if nested else "other"
    else:
        value = dict(reversed(value.items())) if isinstance(value, dict) else value[::-1]
    return value


def data(value):
    return {"xs": decode(encode(value, "")), "after": decode("1")}


def writes_back(raw):
    """Any literal, however it is written: the first bytes choose the change."""
    text = f"xs = {raw[4:].decode(errors='ignore')}\nafter = 1\n".replace("\r", "")
    try:
        first, _ = ast.parse(text).body
        old = ast.literal_eval(first.value)
        before = data(old)
    except (SyntaxError, ValueError, TypeError, AttributeError, MemoryError, Unstorable):
        return
    outline = Outline(text)
    if "xs" not in outline.data or not isinstance(old, list | dict | set | tuple):
        return
    after = data(change(copy.deepcopy(old), iter(raw[:4])))
    written = write_back(outline, before, after)
    namespace = {}
    exec(written.text, namespace)
    assert data(namespace["xs"]) == after, written.text
    assert written.text.endswith("\nafter = 1\n")
    ChangeSet.between(outline, before, written, after).summary()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    atheris.Setup(
        sys.argv[:1] + sys.argv[2:], {"reply": reply, "write-back": writes_back}[sys.argv[1]]
    )
    atheris.Fuzz()
