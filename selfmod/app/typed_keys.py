"""Keys that a person typed in, which last only as long as this process.

They are put where the back ends look for them, in `os.environ`, but not in the environment that a
child process inherits by default.
"""

import os

from selfmod.subprocesses import before_typed_keys

SERVER_KEY = "SELFMOD_API_KEY"  # goes to any server, unlike a provider's own variable
_server = ""  # that the SERVER_KEY was typed for


def hold_key(variable: str, key: str, host: str) -> None:
    """Use a key that was typed for `host`, in place of any that is set."""
    global _server
    before_typed_keys.setdefault(variable, os.environ.get(variable, ""))
    os.environ[variable] = key
    os.unsetenv(variable)
    if variable == SERVER_KEY:
        _server = host


def is_typed(variable: str) -> bool:
    return variable in before_typed_keys


def drop_key(variable: str) -> None:
    """Forget the variable's typed key, if it has one."""
    if (before := before_typed_keys.pop(variable, None)) is not None:
        os.environ.pop(variable, None)
        if before:
            os.environ[variable] = before


def drop_other_servers_key(host: str) -> None:
    """Forget a typed key that `host` would get, though it was typed for another."""
    if host != _server:
        drop_key(SERVER_KEY)
