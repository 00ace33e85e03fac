"""Whether a model can take these attachments in one request."""

from collections.abc import Sequence

from selfmod.errors import SetupError
from selfmod.models.attachments import limits
from selfmod.models.attachments.limits import megabytes
from selfmod.models.attachments.local_only import require_may_send
from selfmod.models.interface import Attachment, ModelInfo


def require_can_see(traits: ModelInfo, attachments: Sequence[Attachment]) -> None:
    for each in attachments:
        require_may_send(each.name, each.text, traits)
        if each.kind not in traits.sees:
            instead = "its text, or images of its pages" if "image" in traits.sees else "its text"
            raise SetupError(
                f"{traits.name} cannot see {each.kind}s, and {each.name} is one. "
                f"Attach {instead} instead, or use Claude."
            )
    _require_few_enough(traits, attachments)
    needed = sum(each.tokens for each in attachments)
    room = traits.prompt_room
    if needed > room:
        raise SetupError(
            f"What is attached may need {needed:,} tokens, and {traits.name} has room for "
            f"{room:,}. Attach less, or use a larger model."
        )


def _require_few_enough(traits: ModelInfo, attachments: Sequence[Attachment]) -> None:
    images = [each for each in attachments if each.kind == "image"]
    most = limits.most_pages(traits.context_tokens)
    pages = sum(each.pages for each in attachments)
    for number, things in ((len(images), "images"), (pages, "PDF pages")):
        if number > most:
            raise SetupError(
                f"{number:,} {things} are attached, and {traits.name} takes {most} in one "
                "request. Attach fewer at a time."
            )
    large = [each for each in images if each.edge > limits.MAX_EDGE_AMONG_MANY]
    if large and len(images) > limits.MANY_IMAGES:
        raise SetupError(
            f"Among more than {limits.MANY_IMAGES} images, none may pass "
            f"{limits.MAX_EDGE_AMONG_MANY:,} pixels a side, and {large[0].name} does. "
            "Attach fewer at a time, or scale them down."
        )
    size = sum(len(each.content) for each in attachments)
    if size > limits.MAX_REQUEST_BYTES:
        raise SetupError(
            f"The attachments come to {megabytes(size)}, and the limit for a request is "
            f"{megabytes(limits.MAX_REQUEST_BYTES)}. Attach fewer at a time."
        )
