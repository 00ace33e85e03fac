"""Asking the person which model to use, and for its key: a newcomer's first screen.

At any question, Ctrl-D raises EOFError and Ctrl-C raises KeyboardInterrupt.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.util import find_spec

from prompt_toolkit import prompt

from selfmod.app.config_writing import remember_model
from selfmod.app.session import find_model, try_model
from selfmod.app.typed_keys import SERVER_KEY, drop_key, hold_key, is_typed
from selfmod.errors import MissingExtra, SelfmodError, SetupError, explain
from selfmod.models.choose import DEFAULT_CLAUDE
from selfmod.models.endpoint import OPENAI_URL, MissingKey, is_openai_host
from selfmod.models.interface import Model, ModelInfo
from selfmod.paths import config_file, from_home
from selfmod.ui.terminal.display import Frontend

_WAYS = (
    (
        "Claude",
        "Needs an API key, and costs roughly a cent a request.\nYour memory is sent to Anthropic.",
    ),
    (
        "Another provider\nor server",
        "OpenAI, OpenRouter, Ollama, LM Studio or any URL.\n"
        "Paid, unless you run it. Your memory is sent there.",
    ),
    (
        "Embedded model",
        "Free, and your memory stays on this machine. It is a\n"
        "small 3B model, the weakest choice. Needs 4 GB of RAM.",
    ),
)
_PROVIDERS = (  # each with its terms and its URL
    ("OpenAI", "Paid, with a key. Your memory is sent to OpenAI.", OPENAI_URL),
    (
        "OpenRouter",
        "Mostly paid, with a key. Your memory is sent to OpenRouter,\n"
        "and on to whoever runs the model.",
        "https://openrouter.ai/api/v1",
    ),
    (
        "Ollama",
        "Free, and your memory stays here, unless it is a cloud model.",
        "http://localhost:11434/v1",
    ),
    ("LM Studio", "Free, and your memory stays here.", "http://localhost:1234/v1"),
    ("Any URL", "Any other server that speaks OpenAI's chat completions.", ""),
)
# They need a SERVER_KEY. A server joins them once it has taken a typed one.
_hosts_with_keys = {"openrouter.ai"}
_OPENAI_KEY = "OPENAI_API_KEY"


@dataclass(frozen=True)
class ChosenModel:
    """A model that is ready for use, with the name and the URL that it was asked for by."""

    model: Model
    name: str | None
    base_url: str | None


@dataclass(frozen=True)
class _Key:
    """Where a model's key belongs."""

    variable: str
    host: str
    is_missing: bool


class _GaveUp(SetupError):
    """The person would rather not go on with this model."""


class ModelChooser:
    """Gets a model ready with a person's help. `require_fit` raises if it is not to be used."""

    def __init__(self, front: Frontend, require_fit: Callable[[ModelInfo], None]) -> None:
        self._front, self._screen, self._require_fit = front, front.screen, require_fit

    def first_start(self) -> ChosenModel:
        """Offer the ways to get a model until one works, and remember that one."""
        ways = self._claude, self._provider, lambda: self.named("local", None)
        self._screen.say("Welcome to selfmod. Which model should it use?", "bold")
        while True:
            try:
                way = self._pick(_WAYS, f"Enter for {len(ways)}")
                chosen = ways[-1 if way is None else way]()
            except _GaveUp:
                pass
            except (SelfmodError, OSError) as error:
                self._screen.say(explain(error), "error")
            else:
                self._remember(chosen)
                return chosen
            drop_key(SERVER_KEY)
            drop_key(_OPENAI_KEY)

    def named(self, name: str | None, url: str | None) -> ChosenModel:
        """The model of that name, after asking for a missing key or for leave to download."""
        return self.with_typed_key(name, url) or self._ready(name, url, self._offer_download)

    def with_typed_key(self, name: str | None, url: str | None) -> ChosenModel | None:
        """The model, once the person has typed a key that works. None if it lacks no key."""
        key = _key_of(name, url)
        if key.is_missing:
            self._screen.say(f"This model needs a key, and {key.variable} is not set.", "note")
            if key.variable == "ANTHROPIC_API_KEY" and os.environ.get("ANTHROPIC_BASE_URL"):
                self._screen.say(
                    "ANTHROPIC_BASE_URL is set, so the key and your memory go to that server.",
                    "warning",
                )
        while key.is_missing:
            self._ask_key(key)
            try:
                return self._tried(name, url, key)
            except BaseException as error:
                drop_key(key.variable)
                if key.variable not in str(error):
                    raise
                self._screen.say(str(error), "error")
        return None

    def _claude(self) -> ChosenModel:
        self._screen.say("Claude's keys are made at https://platform.claude.com", "faint")
        return self.named(DEFAULT_CLAUDE, None)

    def _provider(self) -> ChosenModel:
        if not find_spec("openai"):
            raise MissingExtra("Another provider or server", "openai")
        if (number := self._pick(_PROVIDERS, "Enter to go back")) is None:
            raise _GaveUp
        label, _, preset = _PROVIDERS[number]
        url, name, failure = preset, "", ""
        while True:
            url = preset or self._ask("Its URL: ", url)
            name = self._ask(
                f"The model's name, as {label if preset else 'the server'} lists it: ", name
            )
            model = f"openai:{name.removeprefix('openai:')}"
            try:
                key = _key_of(model, url)
                may_need_one = not preset and not os.environ.get(key.variable)
                if key.is_missing or may_need_one or key.variable in failure:
                    self._ask_key(key)
                return self._tried(model, url, key)
            except _GaveUp:
                raise
            except SelfmodError as error:
                self._screen.say(failure := str(error), "error")
            if not self._agrees("Try again?"):
                raise _GaveUp

    def _tried(self, name: str | None, url: str | None, key: _Key) -> ChosenModel:
        """The model, once it has answered a tiny request."""
        display = self._front.display
        chosen = self._ready(name, url, lambda model: display.quietly(try_model(model), "Trying"))
        self._screen.say("The model answers.", "added")
        if is_typed(key.variable):
            if key.variable == SERVER_KEY:
                _hosts_with_keys.add(key.host)
            self._screen.say(
                "selfmod never stores a key. For next time, add this to your shell's profile:\n"
                f"  export {key.variable}=your-key",
                "faint",
            )
        return chosen

    def _ready(
        self, name: str | None, url: str | None, prepare: Callable[[Model], object]
    ) -> ChosenModel:
        with ExitStack() as on_failure:
            model = find_model(name, url)
            on_failure.callback(model.close)
            prepare(model)
            self._require_fit(model.info)
            on_failure.pop_all()
        return ChosenModel(model, name, url)

    def _offer_download(self, model: Model) -> None:
        if notice := model.download_notice():
            self._screen.say(notice, "note")
            if not self._agrees("Download it?"):
                raise _GaveUp("Nothing was downloaded, and the model is unchanged.")
        self._front.prepare(model)

    def _remember(self, chosen: ChosenModel) -> None:
        assert chosen.name
        try:
            remember_model(chosen.name, chosen.base_url)
        except (SelfmodError, OSError) as error:
            self._screen.say(f"This choice is for this chat only. {explain(error)}\n", "warning")
        else:
            self._screen.say(
                f"Your choice is saved in {from_home(config_file())}.\n"
                "Edit that file to change it, or type /model to switch for one chat.\n",
                "faint",
            )

    def _pick(self, choices: Sequence[tuple[str, ...]], on_enter: str) -> int | None:
        """The index of the choice that the person makes, or None for Enter."""
        numbers = [str(number) for number in range(1, len(choices) + 1)]
        rows = [[f" {at}.", *choice[:2]] for at, choice in enumerate(choices, 1)]
        self._screen.say("")
        self._screen.table([["", "", ""], *rows])
        self._screen.say("")
        while answer := prompt(f"Which? [1-{len(choices)}, or {on_enter}] ").strip():
            if (number := answer.rstrip(".)")) in numbers:
                return numbers.index(number)
            self._screen.say("Type the number of a choice.", "faint")
        return None

    def _ask(self, question: str, earlier: str) -> str:
        if answer := prompt(question, default=earlier).strip():
            return answer
        raise _GaveUp

    def _agrees(self, question: str) -> bool:
        while True:
            answer = prompt(f"{question} [Y/n] ").strip().lower()
            if answer in ("", "y", "yes", "n", "no"):
                return not answer.startswith("n")
            self._screen.say("Type y or n.", "faint")

    def _ask_key(self, key: _Key) -> None:
        otherwise = "to keep the last" if os.environ.get(key.variable) else "if there is none"
        hint = f"hidden; Enter {'to cancel' if key.is_missing else otherwise}"
        typed = prompt(f"Paste the key ({hint}): ", is_password=True).strip()
        if typed:
            hold_key(key.variable, typed, key.host)
        elif key.is_missing:
            raise _GaveUp(
                f"The model needs a key. Set {key.variable}, or name another model, "
                "as in `selfmod --model local`."
            )


def _key_of(name: str | None, url: str | None) -> _Key:
    try:
        host = find_model(name, url).info.destination
    except MissingKey as error:
        return _Key(error.variable, "", is_missing=True)
    if is_openai_host(host):
        return _Key(_OPENAI_KEY, host, is_missing=False)
    return _Key(SERVER_KEY, host, host in _hosts_with_keys and not os.environ.get(SERVER_KEY))
