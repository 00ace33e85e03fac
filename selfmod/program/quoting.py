"""The verbs that give a step the user's own text, so that a model need not retype a long note."""

import re
from collections.abc import Sequence
from functools import partial

from selfmod.errors import BadReply
from selfmod.models import local_only
from selfmod.models.attachments import whole_text
from selfmod.models.interface import Attachment
from selfmod.program.verbs import Verb
from selfmod.program.version import LoadedVersion
from selfmod.source.edit.layout import is_local_only
from selfmod.turn.session import Turn


def verbs(turn: Turn, version: LoadedVersion) -> dict[str, Verb]:
    return {
        "request_text": partial(request_text, turn.request),
        "attachment_text": partial(attachment_text, turn.attachments, version),
    }


def request_text(request: str, after: str = "") -> str:
    """The request, or what follows the first place where it has the words `after`."""
    pattern = r"\s+".join(map(re.escape, after.split()))
    found = re.search(pattern, request, re.IGNORECASE)
    if not (found and (text := request[found.end() :].strip())):
        raise BadReply(f"The request has no text after `{after}`. Leave that out to get all of it.")
    return text


def attachment_text(
    attachments: Sequence[Attachment], version: LoadedVersion, name: str = ""
) -> str:
    """The text of the latest attachment that has this name, or of the only one."""
    by_name = {file.name: file for file in attachments}
    if not by_name:
        raise BadReply("No file is attached.")
    file = by_name.get(name.rpartition("/")[2]) if name or len(by_name) > 1 else attachments[-1]
    if file is None:
        raise BadReply(f"Give the name of an attached file: {', '.join(by_name)}.")
    if not file.text:
        raise BadReply(f"{file.name} is no text file. Write out what is to be kept of it.")
    require_may_store(file, version)
    return whole_text(file)


def require_may_store(file: Attachment, version: LoadedVersion) -> None:
    if local_only.is_local_only(file.text) and not is_local_only(version.outline):
        raise BadReply(
            f"{file.name} is marked local-only and the program is not, so a copy could be sent "
            "elsewhere later. Store none of it, and tell the user so."
        )
