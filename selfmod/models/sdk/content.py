"""A prompt as the Messages API's blocks."""

import base64
from typing import Any, cast

from anthropic.types import ContentBlockParam, MessageParam, TextBlockParam

from selfmod.models.interface import Attachment, Message, Prompt
from selfmod.models.limits import encodable


def system_content(prompt: Prompt, is_claude: bool) -> str | list[TextBlockParam]:
    block = _text_block(prompt.system, cached=prompt.fixed == 0)
    return [block] if is_claude else block["text"]


def message_params(prompt: Prompt, is_claude: bool) -> list[MessageParam]:
    breakpoints = _breakpoints(prompt) if is_claude else set()
    params: list[MessageParam] = []
    for number, message in enumerate(prompt.messages, 1):
        content = _content(message, is_claude, cached=number in breakpoints)
        if message.role == "user":
            params.append({"role": "user", "content": content})
        else:
            params.append({"role": "assistant", "content": content})
    return params


def _breakpoints(prompt: Prompt) -> set[int]:
    last = len(prompt.messages)
    # The cache is searched only 20 blocks back, and images can put the last request beyond that.
    earlier = [last - 2] if prompt.messages[-1].media else []
    return {prompt.fixed, *earlier, last}


def _content(message: Message, is_claude: bool, cached: bool) -> str | list[ContentBlockParam]:
    text = _text_block(message.full_text, cached)
    if not is_claude and not message.media:
        return text["text"]
    return [*(block for each in message.media for block in _media_blocks(each)), text]


def _text_block(text: str, cached: bool = False) -> TextBlockParam:
    text = encodable(text) if text.strip() else "(empty)"  # the API rejects blank text
    block: TextBlockParam = {"type": "text", "text": text}
    if cached:
        block["cache_control"] = {"type": "ephemeral"}
    return block


def _media_blocks(attachment: Attachment) -> list[ContentBlockParam]:
    data = base64.b64encode(attachment.content).decode()
    block: dict[str, Any] = {
        "type": "image" if attachment.kind == "image" else "document",
        "source": {"type": "base64", "media_type": attachment.media_type, "data": data},
    }
    return [_text_block(attachment.presented), cast(ContentBlockParam, block)]
