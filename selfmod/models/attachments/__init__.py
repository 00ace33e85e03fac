"""Files that go with a request."""

from selfmod.models.attachments.reading import TooLarge, read_attachment
from selfmod.models.attachments.seeing import require_can_see
from selfmod.models.interface import Attachment

__all__ = ["Attachment", "TooLarge", "read_attachment", "require_can_see"]
