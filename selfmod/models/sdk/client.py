"""Building the SDK's client."""

import logging
import os
from collections.abc import Callable
from functools import partial

import anthropic
import httpx2

from selfmod.errors import SetupError
from selfmod.models.endpoint import PLACEHOLDER_KEY, Endpoint, without_secrets

SILENCE_SECONDS = 300.0


def make_client(endpoint: Endpoint) -> anthropic.Anthropic:
    key = os.environ.get(endpoint.key_variable, "")
    if not (key.isascii() and key.isprintable() and key == key.strip()):
        raise SetupError(
            f"{endpoint.key_variable} holds a space, a line break or another character "
            "that no key has; copy the key again."
        )
    # Without a handler, the SDK's warnings would be printed over the chat.
    logging.getLogger("anthropic").addHandler(logging.NullHandler())
    own_key = None if endpoint.is_claude else key or PLACEHOLDER_KEY
    hooks: list[Callable[..., None]] = [partial(_replace_headers, own_key)] if own_key else []
    try:
        client = anthropic.Anthropic(
            api_key=own_key,
            base_url=endpoint.url,
            max_retries=0,
            timeout=anthropic.Timeout(SILENCE_SECONDS, connect=10.0),
            # A redirect, or a proxy for a loopback address, would belie the banner.
            http_client=anthropic.DefaultHttpxClient(
                follow_redirects=False,
                trust_env=not endpoint.loopback,
                event_hooks={"request": hooks},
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


def _replace_headers(key: str, request: httpx2.Request) -> None:
    """The SDK adds ANTHROPIC_CUSTOM_HEADERS to every request, and has no switch to stop it."""
    request.headers = httpx2.Headers(
        {
            "Host": request.url.netloc.decode(),
            "Content-Length": str(len(request.read())),
            "Content-Type": "application/json",
            "User-Agent": "selfmod",
            "anthropic-version": "2023-06-01",
            "Authorization": f"Bearer {key}",
            "X-Api-Key": key,
        }
    )


def unusable_credentials(error: Exception) -> SetupError:
    reason = " ".join(without_secrets(str(error)).split()).rstrip(".")
    return SetupError(
        f"The Claude credentials cannot be used ({reason}); mend them, or set ANTHROPIC_API_KEY."
    )
