"""The part of the prompt that is the same for every program."""

import re
from pathlib import Path

from selfmod.models.interface import Message, Prompt
from selfmod.program.base_session import ReplyFormat


def read_prompt(name: str) -> str:
    return (Path(__file__).with_name("prompts") / f"{name}.txt").read_text(encoding="utf-8").strip()


def fixed_prompt(reply_format: ReplyFormat) -> Prompt:
    system = read_prompt("system").replace("{forms}", read_prompt(reply_format))
    texts = re.split(r"^=== \w+\n", read_prompt("examples"), flags=re.MULTILINE)[1:]
    examples = tuple(
        Message("assistant" if at % 2 else "user", text.strip())
        for at, text in enumerate(texts)
        if reply_format != "whole"
    )
    return Prompt(system, examples, fixed=len(examples))
