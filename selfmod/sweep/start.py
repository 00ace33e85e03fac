"""Laying out a sweep's folder. What is there already is kept."""

import json
import os
import re
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.program.records import Records
from selfmod.sweep.records import RecordStore
from selfmod.sweep.settings import NAME, Settings, text_of
from selfmod.sweep.sources.choose import choose_source, program_of, spelled_out
from selfmod.sweep.tokens import TrackerTokens

_LAYOUT = Path(__file__).with_name("layout")


def start(root: Path, written: str, checkout: str | None, tokens: TrackerTokens) -> list[str]:
    """Returns the files that it made."""
    source = spelled_out(written)
    reader = choose_source(source, tokens).reader()
    if source == f"folder:{root}":
        raise SetupError("The sweep's own files would be items. Give it a folder of its own.")
    if (program := program_of(source)) and (fault := reader.listing().fault):
        raise SetupError(fault)
    if checkout is None and program and program.stem == "program":
        checkout = str(program.parent)  # the rest of the program is the evidence
    checkout = os.path.realpath(os.path.expanduser(checkout)) if checkout else ""
    if checkout and not os.path.isdir(checkout):
        raise SetupError(f"There is no folder {checkout}.")
    shelf = RecordStore(root)
    has_records = shelf.names(shelf.open) or shelf.names(shelf.closed)
    if has_records and (old := Settings.read(root).source) != source:
        raise SetupError(f"Its records are of {old}. If that has moved, first mend {root / NAME}.")
    made = _copy_layout(root)
    text = text_of(root / NAME)
    for key, value in (("checkout", checkout), ("source", source)):
        line = f"{key} = {json.dumps(value, ensure_ascii=False)}"
        before, *after = re.split(rf"(?m)^{key}\s*=.*", text, maxsplit=1)
        text = f"{before}{line}{after[0]}" if after else f"{line}\n{text}"
    (root / NAME).write_text(text, encoding="utf-8")
    Records(root).write("sweep", source=source, checkout=checkout)
    return made


def _copy_layout(root: Path) -> list[str]:
    made = []
    for name in ("items", "closed", "prompts"):
        (root / name).mkdir(parents=True, exist_ok=True)
    for file in sorted(filter(Path.is_file, _LAYOUT.rglob("*"))):
        if not os.path.lexists(target := root / file.relative_to(_LAYOUT)):
            target.write_bytes(file.read_bytes())
            made.append(str(file.relative_to(_LAYOUT)))
    return made
