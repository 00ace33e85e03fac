"""Choosing a back end by the user's flags, environment and config. `_back_end` lists them."""

import os
from dataclasses import replace
from importlib.util import find_spec

from selfmod.config import Config
from selfmod.errors import MissingExtra, SetupError
from selfmod.models.interface import Model
from selfmod.models.prices import Price

DEFAULT_CLAUDE = "claude-sonnet-5-6"
CHOICES = (
    "claude-NAME, openai:NAME, local, hf:REPO, gguf:FILE, cmd:COMMAND, "
    "or any name with --base-url URL"
)


class NoModel(SetupError):
    """No model was named and there are no Claude credentials."""


def choose_model(name: str | None, base_url: str | None, config: Config) -> Model:
    """The model named by `--model`, SELFMOD_MODEL or the config, in that order, or else Claude."""
    name = name or os.environ.get("SELFMOD_MODEL") or config.model or _default_name(base_url)
    model = _back_end(name, base_url, config)
    model.info = replace(model.info, profile=config.prompt or model.info.profile)
    if name in config.prices and not is_embedded(name):
        model.info = replace(model.info, price=Price.stated(config.prices[name]))
    return model


def is_embedded(name: str) -> bool:
    """Whether selfmod runs the model of this name itself."""
    return name == "local" or name.startswith(("hf:", "gguf:"))


def _back_end(name: str, base_url: str | None, config: Config) -> Model:
    """The back end that a name's prefix selects. To add one, add a branch, and a word to CHOICES.

    Each branch imports its own class, so that a run loads only the back end that it uses.
    """
    if name.startswith("cmd:"):
        from selfmod.models.command import CommandModel

        _require_no_url(name, base_url)
        return CommandModel(name.removeprefix("cmd:"), config.context_tokens)

    if is_embedded(name):
        from selfmod.models.embedded.model import EmbeddedModel

        _require_no_url(name, base_url)
        return EmbeddedModel(name, config.context_tokens)

    from selfmod.models.endpoint import claude_endpoint, completions_endpoint, messages_endpoint
    from selfmod.models.server.model import ServerModel

    if name.startswith("openai:"):
        if not (name := name.removeprefix("openai:").strip()):
            raise SetupError("`openai:` needs the model's name after it, as its server spells it.")
        if not find_spec("openai"):
            raise MissingExtra("An `openai:` model", "openai")
        endpoint = completions_endpoint(base_url or config.base_url)
        return ServerModel(name, endpoint, config.context_tokens)

    # The config's server gets no Claude but the one that the config names. If it is there for an
    # `openai:` model, it gets no other name either: a slip such as `Local` must not reach it.
    is_claude = name.startswith("claude-")
    is_for_config = name == config.model or not (
        is_claude or (config.model or "").startswith("openai:")
    )
    url = base_url or (config.base_url if is_for_config else None)
    if is_claude or url:
        endpoint = messages_endpoint(url) if url else claude_endpoint()
        return ServerModel(name, endpoint, config.context_tokens)

    raise SetupError(f"There is no model called {name!r}; the choices are {CHOICES}.")


def _require_no_url(name: str, base_url: str | None) -> None:
    if base_url:
        raise SetupError(
            f"A `{name.partition(':')[0]}` model is not reached by URL; drop --base-url, "
            "or give --model the name of a model on that server."
        )


def _default_name(base_url: str | None) -> str:
    from selfmod.models.endpoint import has_credentials

    if has_credentials():
        return DEFAULT_CLAUDE
    if base_url:
        raise SetupError("--base-url needs the name of a model on that server; add --model NAME.")
    raise NoModel(
        "No model is chosen. Do one of these:\n"
        "  set ANTHROPIC_API_KEY, to use Claude\n"
        "  pass `--model openai:NAME`, with `--base-url URL` unless it is OpenAI's\n"
        "  pass `--model local`, to run an open model on this machine, with no key\n"
        "Or run `selfmod` in a terminal, and choose there."
    )
