"""`selfmod mcp` as a process, with the mcp package's own client."""

import asyncio
import os
import sys
from contextlib import asynccontextmanager

import pytest
from harness import ADD_EGGS, BASE, WITH_EGGS, git
from in_process import cli
from mcp import Client, MCPError, StdioServerParameters, types

from selfmod.state.records import Records
from selfmod.turn import pending

WIPE = 'groceries = ["eggs"]'


@asynccontextmanager
async def connect(program, *flags, **options):
    arguments = ["-m", "selfmod", "mcp", str(program), *flags]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    me = types.Implementation(name="test\nclient", version="1")
    async with asyncio.timeout(180), Client(server, client_info=me, **options) as client:
        yield client


async def edit(client, code, **more):
    return await client.call_tool("edit", {"request": "add eggs", "code": code, **more})


async def tool_names(client):
    return [tool.name for tool in (await client.list_tools()).tools]


def test_a_client_with_yes(program):
    async def talk():
        async with connect(program, "--yes") as client:
            assert await tool_names(client) == ["read", "edit", "recall", "count"]
            refused = await edit(client, WIPE)
            assert refused.is_error
            assert "groceries.append(item)" in refused.content[0].text

            saved = (await edit(client, ADD_EGGS)).structured_content
            assert saved["changes"][0] == '+ groceries: "eggs"'
            assert saved["commit"] == git(program.parent, "rev-parse", "HEAD").strip()
            assert program.read_text() == WITH_EGGS
            message = git(program.parent, "log", "-1", "--format=%B")
            assert message.startswith("add eggs\n")
            assert "Selfmod-Kind: mcp\nSelfmod-Model: mcp:test client\n" in message

            both = await asyncio.gather(*(edit(client, f"todos.append('{n}')") for n in "ab"))
            assert [result.structured_content["status"] for result in both] == ["saved"] * 2
            todos = await client.read_resource("selfmod://data/todos")
            assert sorted(eval(todos.contents[0].text)) == ["a", "b", "call dentist"]
            with pytest.raises(MCPError, match="no data named `nothing`"):
                await client.read_resource("selfmod://data/nothing")

            watched = {
                "tools_list_changed": True,
                "resource_subscriptions": [todos.contents[0].uri],
            }
            async with client.listen(**watched) as events:
                program.write_text("def hello():\n    print('hi')\n" + program.read_text())
                seen = {type(await anext(events)).__name__ for _ in range(2)}
            assert seen == {"ToolsListChanged", "ResourceUpdated"}
            assert (await client.call_tool("hello")).structured_content["output"] == "hi\n"

    asyncio.run(talk())


def test_an_older_client_with_no_flags(program):
    async def talk():
        changed = asyncio.Event()

        async def notice(message):
            if isinstance(message, types.ToolListChangedNotification):
                changed.set()

        async with connect(program, mode="legacy", message_handler=notice) as client:
            waiting = (await edit(client, ADD_EGGS)).structured_content
            assert (waiting["status"], program.read_text()) == ("pending", BASE)
            assert (await edit(client, ADD_EGGS, yes=True)).is_error
            assert (await client.call_tool("pending", {"approve": waiting["pending"]})).is_error
            assert pending.identifiers() == [waiting["pending"]]

            assert cli("pending", "approve", waiting["pending"]).status == 0
            assert "mcp:test client" in git(program.parent, "log", "-1")
            await changed.wait()
            assert (await client.call_tool("count")).structured_content["output"] == "3\n"

            Records(program.resolve()).approve_additions(True)
            assert (await edit(client, "cars = ['Kia']")).structured_content["status"] == "saved"
            listed = [resource.name for resource in (await client.list_resources()).resources]
            assert listed == ["program.py", "groceries", "todos", "cars"]

            program.write_text("# selfmod: local-only\n" + program.read_text())
            assert await tool_names(client) == ["read", "edit", "recall"]
            for result in (await client.call_tool("read"), await edit(client, "print(cars)")):
                assert result.is_error
                assert "local-only" in result.content[0].text
            with pytest.raises(MCPError, match="local-only"):
                await client.read_resource("selfmod://program")

    asyncio.run(talk())


def test_it_does_not_start_for_a_local_only_program_or_without_the_package(program, monkeypatch):
    monkeypatch.delitem(sys.modules, "selfmod.ui.mcp.server", raising=False)
    monkeypatch.setitem(sys.modules, "mcp", None)
    lacking = cli("mcp", program)
    program.write_text("# selfmod: local-only\n" + BASE)
    for done, cause in ((lacking, "pip install"), (cli("mcp", program), "local-only")):
        assert (done.status, done.out) == (2, "")
        assert cause in done.err
