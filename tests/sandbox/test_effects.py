"""A call that needs a grant runs only once it is approved, and then exactly once."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from harness import ANYTHING, BASE, FULL, ScriptedPerson, ask, selfmod

from selfmod.program import grants
from selfmod.sandbox.access import Access
from selfmod.turn.approval import Policy
from selfmod.turn.events import Approve, Reject

QUESTION = "what are my gains today?"
KINDS = ["network", "folder", "variable"]
every_source = pytest.mark.parametrize("source", KINDS, indirect=True)
some_sources = pytest.mark.parametrize("source", KINDS if FULL else KINDS[:1], indirect=True)


class Prices(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(b"130")

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Prices) as server:
        server.requests, server.status = 0, 200
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@dataclass
class Source:
    """Somewhere outside that holds a price."""

    access: Access
    fetch: str
    uses: Callable[[], int] | None = None  # nothing outside can count the reads of a variable

    @property
    def reply(self):
        return (
            f"def gains():\n    {self.fetch}\n    prices.append(int(price))\n"
            "    print('gain:', prices[-1] - 100)\n# TOOL_CALL: gains"
        )

    def was_used(self, times):
        return self.uses is None or self.uses() == times


@pytest.fixture
def network(server):
    url = f"http://127.0.0.1:{server.server_port}/ACME"
    fetch = f"from urllib.request import urlopen\n    price = urlopen({url!r}).read()"
    return Source(Access(network=True), fetch, lambda: server.requests)


@pytest.fixture
def folder(tmp_path):
    quotes = tmp_path / "quotes"
    quotes.mkdir()
    (quotes / "ACME").write_text("130")
    fetch = (
        f"with open({str(quotes / 'ACME')!r}, 'r+') as file:\n"
        "        price = file.read()\n        file.write('\\n')"
    )
    return Source(Access((str(quotes),)), fetch, lambda: (quotes / "ACME").read_text().count("\n"))


@pytest.fixture
def variable(monkeypatch):
    monkeypatch.setenv("PRICE", "130")
    return Source(Access(variables=("PRICE",)), "import os\n    price = os.environ['PRICE']")


@pytest.fixture
def source(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def chat(chat_with):
    return chat_with(BASE.replace("todos =", "prices = []\ntodos ="))


def grant(chat, source):
    grants.pin(chat.program.records, source.access, chat.program.current().outline)


@every_source
def test_without_a_grant_the_message_names_the_cure(chat, source):
    outcome = chat.say(source.reply, request=QUESTION, policy=ANYTHING)
    assert outcome.status == "failed"
    assert "selfmod grant" in outcome.error
    assert source.was_used(0)


@every_source
def test_a_person_rejects_it_and_then_approves_it(chat, source):
    grant(chat, source)
    before = chat.text
    outcome = chat.say(source.reply, request=QUESTION, person=ScriptedPerson(Reject()))
    assert (outcome.status, outcome.output, chat.text) == ("rejected", "", before)
    assert source.was_used(0)

    def approve():
        assert source.was_used(0)
        return Approve()

    person = ScriptedPerson(approve, Approve())
    outcome = chat.say(source.reply, request=QUESTION, policy=Policy(), person=person)
    call, result = person.shown
    assert (call.is_effect, str(call.call), call.output) == (True, "gains", "")
    assert result.summary() == ("+ prices: 130",)
    assert (outcome.status, outcome.output) == ("saved", "gain: 30\n")
    assert chat.value("prices") == [130]
    assert chat.subjects()[:2] == [QUESTION, QUESTION]
    assert source.was_used(1)


@some_sources
def test_flags_approve_it_only_if_they_name_both_kinds(chat, source):
    grant(chat, source)
    for kind in ("effects", "code"):
        assert chat.say(source.reply, policy=Policy(True, frozenset([kind]))).status == "pending"
    assert source.was_used(0)
    result = ask(chat.path, source.reply, "--allow", "effects,code", request=QUESTION)
    assert (result["status"], result["output"]) == ("saved", "gain: 30\n")
    assert chat.value("prices") == [130]
    assert source.was_used(1)


@some_sources
def test_pending_approve_runs_it_once(chat, source):
    grant(chat, source)
    waiting = chat.say(source.reply, request=QUESTION).pending
    assert source.was_used(0)
    approved = selfmod("pending", "approve", waiting)
    assert "gain: 30" in approved.stdout
    assert selfmod("pending", "approve", waiting).returncode == 2
    assert (approved.returncode, chat.value("prices")) == (3, [])  # nobody has seen the price yet
    assert selfmod("pending", "approve", approved.stdout.split()[-1]).returncode == 0
    assert chat.value("prices") == [130]
    assert source.was_used(1)


def test_it_is_not_retried_when_it_fails(chat, network, server):
    grant(chat, network)
    server.status = 503
    outcome = chat.say(network.reply, policy=ANYTHING, retries=3)
    assert "not retried" in outcome.error and "503" in outcome.error
    assert (outcome.attempts, outcome.exit_status, server.requests) == (1, 1, 1)
    assert chat.value("prices") == []


def test_a_grant_revoked_while_it_waits_is_not_used(chat, network, server):
    selfmod("grant", chat.path, "--network")
    waiting = chat.say(network.reply).pending
    selfmod("grant", chat.path, "--revoke")
    assert selfmod("pending", "approve", waiting).returncode == 1
    assert server.requests == 0


def test_statements_and_loading_never_use_a_grant(chat, network, server):
    grant(chat, network)
    statements = network.fetch.replace("\n    ", "\n")
    assert "TOOL_CALL" in chat.say(statements, policy=ANYTHING).error
    assert "while loading" in chat.say(f"{chat.text}{statements}\n", policy=ANYTHING).error
    assert server.requests == 0


def test_a_command_that_stays_inside_is_no_effect(chat, network):
    grant(chat, network)
    outcome = chat.say("# TOOL_CALL: count", policy=Policy())
    assert (outcome.status, outcome.output) == ("unchanged", "2\n")


def test_an_except_clause_cannot_hide_the_need(chat, network, server):
    grant(chat, network)
    reply = (
        f"import socket\ndef ping():\n    try:\n        socket.create_connection("
        f"{server.server_address})\n    except BaseException:\n        print('offline')\n"
        "# TOOL_CALL: ping"
    )
    person = ScriptedPerson(Reject())
    chat.say(reply, person=person)
    assert (person.shown[0].is_effect, person.shown[0].output) == (True, "")


def test_a_variable_read_while_loading_makes_every_command_an_effect(chat_with, variable):
    chat = chat_with("import os\nKEY = os.getenv('PRICE')\ndef show():\n    print(KEY)\n")
    grant(chat, variable)
    assert chat.say("# TOOL_CALL: show").status == "pending"
    assert chat.say("# TOOL_CALL: show", policy=ANYTHING).output == "130\n"


def test_a_granted_folder_in_another_case_counts_as_an_effect(chat, folder):
    grant(chat, folder)
    path = folder.access.folders[0].upper()
    reply = f"def look():\n    import os\n    print(os.listdir({path!r}))\n# TOOL_CALL: look"
    person = ScriptedPerson(Reject())
    chat.say(reply, policy=Policy(), person=person)
    assert person.shown[0].is_effect


def test_a_file_past_the_size_limit_names_it(chat, folder):
    grant(chat, folder)
    path = f"{folder.access.folders[0]}/large"
    reply = (
        f"def fill():\n    with open({path!r}, 'wb') as file:\n"
        "        file.seek(10**8)\n        file.write(b'x')\n# TOOL_CALL: fill"
    )
    assert "limit of 100 MB" in chat.say(reply, policy=ANYTHING).error
