"""Building the SDK's client."""

import logging
import os

import anthropic
import httpx2

from selfmod.errors import SetupError
from selfmod.models.endpoint import PLACEHOLDER_KEY, Endpoint, without_secrets

SILENCE_SECONDS = 300.0
_API_VERSION = "2023-06-01"


class _OtherServer(anthropic.Anthropic):
    """Sends only these headers. The SDK would add ANTHROPIC_CUSTOM_HEADERS, secrets and all."""

    @property
    def default_headers(self) -> dict[str, str | anthropic.Omit]:
        return {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": "selfmod",
            "anthropic-version": _API_VERSION,
            "X-Api-Key": self.api_key or PLACEHOLDER_KEY,
            **self.auth_headers,
        }


def make_client(endpoint: Endpoint) -> anthropic.Anthropic:
    key = os.environ.get(endpoint.key_variable, "")
    if not (key.isascii() and key.isprintable() and key == key.strip()):
        raise SetupError(
            f"{endpoint.key_variable} holds a space, a line break or another character "
            "that no key has; copy the key again."
        )
    # Without a handler, the SDK's warnings would be printed over the chat.
    logging.getLogger("anthropic").addHandler(logging.NullHandler())
    kind = anthropic.Anthropic if endpoint.is_claude else _OtherServer
    try:
        client = kind(
            api_key=None if endpoint.is_claude else key or PLACEHOLDER_KEY,
            base_url=endpoint.url,
            max_retries=0,
            timeout=anthropic.Timeout(SILENCE_SECONDS, connect=10.0),
            # A redirect, or a proxy for a loopback address, would belie the banner.
            http_client=anthropic.DefaultHttpxClient(
                follow_redirects=False, trust_env=not endpoint.loopback
            ),
        )
    except anthropic.AnthropicError as error:
        raise unusable_credentials(error) from None
    except (httpx2.InvalidURL, ValueError, ImportError, OSError) as error:
        raise SetupError(
            f"Cannot set up a connection to {endpoint.host} ({type(error).__name__}); "
            "check the URL, the proxy variables and SSL_CERT_FILE."
        ) from None
    _ = client.messages  # loaded on first use, and a large part of the import time
    return client


def unusable_credentials(error: Exception) -> SetupError:
    reason = " ".join(without_secrets(str(error)).split()).rstrip(".")
    return SetupError(
        f"The Claude credentials cannot be used ({reason}); mend them, or set ANTHROPIC_API_KEY."
    )
