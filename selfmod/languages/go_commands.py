"""A Go program's commands, and what each tries in vain, read from the code."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, pairwise, takewhile

from selfmod.languages import go_syntax as syntax
from selfmod.languages.go_syntax import Nodes
from selfmod.languages.interface import Block

_OUTSIDE = re.compile(
    r"(os\.(Open|Read|Write|Create|Remove|Rename|Mkdir|DirFS|Getenv|LookupEnv|Environ|UserHomeDir)"
    r"|ioutil\.(ReadFile|ReadDir|WriteFile)|filepath\.(Glob|Walk)"
    r"|http\.(Get|Head|Post|NewRequest)|net\.Dial|exec\.Command)\w*"
)
_ASSIGNS = re.compile(r"[-+*/%]?=(?!=)|\+\+|--")


def commands(blocks: Sequence[Block]) -> list[str]:
    """The keys of a table of functions, and the words that `main` compares its arguments with."""
    names = [each.name.removeprefix("command ") for each in blocks if each.kind == "command"]
    main = " ".join(next((each.words for each in blocks if each.name == "main"), ()))
    for labels in re.findall(r'(?:case|= =) ((?:"[^"]+" ?)+)', main):
        names += re.findall(r'"([^"]+)"', labels)
    return list(dict.fromkeys(names))


def remarks(blocks: Sequence[Block], command: str) -> Iterator[str]:
    functions = list(_reached(blocks, command))
    changed = {name for nodes in functions for name in set(_assigned(nodes)) - _locals(nodes)}
    for block in blocks:
        if block.kind == "data" and block.name in changed:
            yield (
                f"A change that `{command}` makes to `{block.name}` is not kept: "
                "only the file holds a Go program's data. Ask for the change in words."
            )
    words = (word for nodes in functions for word in syntax.words(nodes))
    if call := next(filter(_OUTSIDE.fullmatch, words), None):
        yield (
            f"`{command}` uses `{call}`, and a Go command is denied files, variables, "
            "processes and the network. So its result may be wrong."
        )


def _reached(blocks: Sequence[Block], command: str) -> Iterator[Nodes]:
    """Its entry in the table or its branch of `main`, then the functions that this names."""
    code = {block.name: block.source for block in blocks if block.kind in ("code", "command")}
    main, entry = (syntax.parse(code.pop(name, "")) for name in ("main", f"command {command}"))
    branches = [*_branches(main, f'"{command}"'), main]
    waiting = [entry or branches[0]]
    while waiting:
        yield (nodes := waiting.pop())
        waiting += [syntax.parse(code.pop(word)) for word in syntax.words(nodes) if word in code]


def _levels(nodes: Nodes) -> Iterator[Nodes]:
    yield nodes
    for node in nodes:
        if node.inside:
            yield from _levels(node.inside)


def _branches(main: Nodes, label: str) -> Iterator[Nodes]:
    """What follows `== label`, or a `case` that lists it."""
    for nodes in _levels(main):
        texts = [node.text for node in nodes]
        for at in (at for at, text in enumerate(texts) if at and text == label):
            if texts[at - 1] == "=":
                yield [node for node in nodes[at:] if node.text == "{"][:1]
            elif "case" in texts[:at]:
                yield list(takewhile(lambda node: node.text not in ("case", "default"), nodes[at:]))


def _assigned(function: Nodes) -> Iterator[str]:
    for nodes in _levels(function):
        for at, node in enumerate(nodes):
            rest = dropwhile(
                lambda text: text[0] in "[.", (n.text for n in nodes[at + 1 : at + 12])
            )
            if _ASSIGNS.match("".join(rest)):
                yield node.text.partition(".")[0]
            elif node.text in ("delete", "clear") and nodes[at + 1 :] and nodes[at + 1].inside:
                yield nodes[at + 1].inside[0].text


def _locals(function: Nodes) -> set[str]:
    """Its parameters, and the names after `var` or before `:=`."""
    names = {part.text for node in function if node.text == "(" for part in node.inside}
    names = names if function and function[0].text == "func" else set()
    for nodes in _levels(function):
        names |= {second.text for first, second in pairwise(nodes) if first.text == "var"}
        for declared in re.findall(r"((?:\w+ , )*\w+) : =", " ".join(node.text for node in nodes)):
            names.update(declared.split(" , "))
    return names
