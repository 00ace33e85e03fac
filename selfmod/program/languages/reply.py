"""A model's reply to a Markdown or Go program."""

from collections.abc import Collection

from selfmod.program.languages.interface import Language
from selfmod.source.reply import Reply, parse_reply


def read_reply(language: Language, text: str, program: str, names: Collection[str]) -> Reply:
    return parse_reply(text, names, program, language)
