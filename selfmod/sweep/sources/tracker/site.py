"""Where a tracker is, and who may be given its token."""

import re
from dataclasses import dataclass, field
from urllib.parse import SplitResult, urlsplit

from selfmod.errors import SetupError
from selfmod.models import endpoint

_NAME = re.compile(r"(?!\.\.?$)[\w.-]+", re.ASCII)
_PRINTABLE = re.compile(r"[!-~]*")
_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Site:
    name: str  # "GitHub" or "Gitea"
    api: str
    repository: str  # OWNER/REPO
    variable: str  # from which the token came
    token: str = field(repr=False)
    headers: tuple[tuple[str, str], ...]
    size_word: str  # the parameter that asks for a page's size
    page_size: int

    def __post_init__(self) -> None:
        if not _PRINTABLE.fullmatch(self.token):
            raise SetupError(f"{self.variable} holds a character that no token has. Set it again.")
        if self.token and urlsplit(self.api).scheme != "https" and not self.is_loopback:
            raise SetupError(
                f"{self.variable} would travel to {self.host} unencrypted. Use an https:// URL."
            )

    @property
    def host(self) -> str:
        return urlsplit(self.api).netloc

    @property
    def is_loopback(self) -> bool:
        return endpoint.is_loopback(urlsplit(self.api).hostname or "")

    def url(self, path: str = "") -> str:
        return f"{self.api}/repos/{self.repository}{path}"

    def owns(self, url: str) -> bool:
        try:
            parts = urlsplit(url)
            is_plain = bool(_PRINTABLE.fullmatch(url)) and "@" not in parts.netloc
            return is_plain and _origin(parts) == _origin(urlsplit(self.api))
        except ValueError:
            return False

    def quote(self, said: object) -> str:
        """Others' words, fit for an error message."""
        text = str(said).replace(self.token, "(the token)") if self.token else str(said)
        return " ".join("".join(c if c.isprintable() else " " for c in text[:200]).split())


def is_repository(text: str) -> bool:
    names = text.split("/")
    return len(names) == 2 and all(map(_NAME.fullmatch, names))


def plain_url(url: str, what: str, variable: str) -> str:
    """No message repeats the URL, since a wrong one may hold a secret."""
    wrong = SetupError(f"{what} must be a URL that starts with https:// and has no ? or #.")
    try:
        parts = urlsplit(url)
        scheme, host, _ = _origin(parts)
    except ValueError:
        raise wrong from None
    if "@" in url:
        raise SetupError(
            f"{what} holds a user's name or password. Take it out, and put a token in {variable}."
        )
    if scheme not in _PORTS or not host or not _PRINTABLE.fullmatch(url) or set(url) & set("?#\\"):
        raise wrong
    return url.rstrip("/")


def _origin(parts: SplitResult) -> tuple[str, str | None, int | None]:
    return parts.scheme, parts.hostname, parts.port or _PORTS.get(parts.scheme)
