"""From the user's flags, environment and config to a back end."""

import os
from dataclasses import replace

from selfmod.config import Config
from selfmod.errors import SetupError
from selfmod.models.interface import Model

DEFAULT_CLAUDE = "claude-sonnet-5-6"
CHOICES = "claude-NAME, local, hf:REPO, gguf:FILE, cmd:COMMAND, or any name with --base-url URL"


class NoModel(SetupError):
    """No model was named and there are no Claude credentials."""


def choose_model(name: str | None, base_url: str | None, config: Config) -> Model:
    model = _back_end(name, base_url, config)
    model.traits = replace(model.traits, profile=config.prompt or model.traits.profile)
    return model


def _back_end(name: str | None, base_url: str | None, config: Config) -> Model:
    name = name or os.environ.get("SELFMOD_MODEL") or config.model or _default_name(base_url)
    if name == "local" or name.startswith(("hf:", "gguf:", "cmd:")):
        if base_url:
            kind = name.partition(":")[0]
            raise SetupError(
                f"A `{kind}` model is not reached by URL; drop --base-url, "
                "or give --model the name of a model on that server."
            )
        return _child_process_model(name, config.context_tokens)
    is_claude = name.startswith("claude-")
    if not base_url and (name == config.model or not is_claude):
        base_url = config.base_url
    if not base_url and not is_claude:
        raise SetupError(f"There is no model called {name!r}; the choices are {CHOICES}.")

    from selfmod.models.endpoint import claude_endpoint, other_endpoint
    from selfmod.models.messages import MessagesModel

    endpoint = other_endpoint(base_url) if base_url else claude_endpoint()
    return MessagesModel(name, endpoint, config.context_tokens)


def _default_name(base_url: str | None) -> str:
    from selfmod.models.endpoint import has_credentials

    if has_credentials():
        return DEFAULT_CLAUDE
    if base_url:
        raise SetupError("--base-url needs the name of a model on that server; add --model NAME.")
    raise NoModel(
        "No model is chosen: set ANTHROPIC_API_KEY to use Claude, "
        "or pass `--model local` to run an open model on this machine, with no key."
    )


def _child_process_model(name: str, window: int | None) -> Model:
    if name.startswith("cmd:"):
        from selfmod.models.command import CommandModel

        return CommandModel(name.removeprefix("cmd:"), window)

    from selfmod.models.embedded.model import EmbeddedModel

    return EmbeddedModel(name, window)
