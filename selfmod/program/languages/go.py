"""Go: the comments at the head are instructions, and variables bound to literals are data."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import dropwhile, pairwise, takewhile
from typing import Literal

from selfmod.errors import BadReply
from selfmod.program.languages import go_syntax as syntax
from selfmod.program.languages.go_syntax import Nodes
from selfmod.program.languages.go_toolchain import build, run
from selfmod.program.languages.interface import Block, BlockItem, line_items
from selfmod.source.values import Value

__all__ = ["build", "run"]  # the parts of `Language` that the toolchain provides
COMMENT = "// "
RUNS = True

_OUTSIDE = re.compile(
    r"(os\.(Open|Read|Write|Create|Remove|Rename|Mkdir|DirFS|Getenv|LookupEnv|Environ|UserHomeDir)"
    r"|ioutil\.(ReadFile|ReadDir|WriteFile)|filepath\.(Glob|Walk)"
    r"|http\.(Get|Head|Post|NewRequest)|net\.Dial|exec\.Command)\w*"
)
_ASSIGNS = re.compile(r"[-+*/%]?=(?!=)|\+\+|--")
_REST_OF_LINE = re.compile(r"[ \t]*(//[^\n]*|/\*[^\n]*?\*/[ \t]*)?\n|")
_HARMLESS_CALL = re.compile(
    r"time\.(Date|Duration|Month)|u?int\d*|float\d+|string|byte|rune|make|\W"
)


def blocks(text: str) -> list[Block]:
    """The file cut into its header, and a block for each declaration and command."""
    return _Reader(text if text.endswith("\n") else text + "\n").read()


class _Reader:
    """Cuts a file into blocks, from top to bottom."""

    def __init__(self, text: str) -> None:
        self._text, self._done = text, 0
        self._blocks: list[Block] = []
        self._names: Counter[str] = Counter()
        self._types = set(re.findall(r"^type (\w+)", text, re.MULTILINE))

    def read(self) -> list[Block]:
        text = self._text
        package, *declarations = list(syntax.statements(syntax.parse(text), text)) or [[]]
        if list(syntax.words(package)) != ["package", "main"]:
            raise BadReply("A Go program starts with `package main`.")
        first = declarations[0][0].start if declarations else len(text)
        header = self._take(len(text[:first].rstrip()))
        words = syntax.comments(header)
        self._blocks.append(Block("instructions", "", header, words, items=line_items(header)))
        for nodes in declarations:
            self._declaration(nodes[0].text, nodes[1:] or nodes)
        self._add(Block("glue", "comments", self._take(len(text))))
        return self._blocks

    def _take(self, end: int) -> str:
        """The text from where the last block ended to `end`, with the comment beside that."""
        rest = _REST_OF_LINE.match(self._text, end)
        start, self._done = self._done, rest.end() if rest else end
        return self._text[start : self._done]

    def _add(self, block: Block) -> None:
        self._names[block.name] += 1
        name = block.name + (f"#{times}" if (times := self._names[block.name]) > 1 else "")
        self._blocks.append(replace(block, name=name, comments=syntax.comments(block.source)))

    def _declaration(self, keyword: str, nodes: Nodes) -> None:
        first, words = nodes[0], tuple(syntax.words(nodes))
        if keyword == "import":
            source = self._take(nodes[-1].end)
            paths = tuple(word for word in words if word[0] in '"`')
            self._add(Block("import", "import", source, paths, items=line_items(source)))
        elif keyword == "const" and "iota" in words:  # each value depends on its position
            name = (first.inside or nodes)[0].text
            self._add(Block("class", name, self._take(nodes[-1].end), words))
        elif keyword != "func" and first.text == "(":
            self._add(Block("glue", f"{keyword} (", self._take(first.start + 1)))
            for inner in syntax.statements(first.inside, self._text):
                self._declaration(keyword, inner)
            self._add(Block("glue", f"{keyword} )", self._take(nodes[-1].end)))
        elif keyword in ("var", "const"):
            self._variable([node for node in nodes if node.text != ";"], words)
        else:
            receiver = [node.text for node in first.inside if node.text.isidentifier()]
            name = f"{receiver[-1]}.{nodes[1].text}" if receiver and nodes[1:] else first.text
            kind: Literal["class", "code"] = "class" if keyword == "type" else "code"
            self._add(
                Block(kind, name, self._take(nodes[-1].end), words, acts_by_itself=name == "init")
            )

    def _variable(self, nodes: Nodes, words: tuple[str, ...]) -> None:
        """Adds a variable: as data if it is bound to a literal, and otherwise as code."""
        name = nodes[0].text
        equals = next((at for at, node in enumerate(nodes) if node.text == "="), len(nodes))
        value, declared = nodes[equals + 1 :], tuple(syntax.words(nodes[1:equals]))
        is_literal = bool(value) and value[-1].text == "{"
        own_type = tuple(syntax.words(value[:-1])) if is_literal else declared
        acts = _calls(value, self._types)
        if is_literal and "".join(own_type).startswith("map[string]func"):
            self._commands(name, nodes)
        elif "func" in words or acts or (nodes[1:] and nodes[1].text == ","):
            self._add(Block("code", name, self._take(nodes[-1].end), words, acts_by_itself=acts))
        elif is_literal:
            self._collection(name, value, own_type)
        elif value and (value[0].text != "make" or "," in (node.text for node in value[-1].inside)):
            held = syntax.value_of(value, self._text)
            self._add(Block("data", name, self._take(nodes[-1].end), own_type, value=held))
        else:
            own_type = tuple(syntax.words(value[-1].inside)) if value else declared
            self._add(
                Block("data", name, self._take(nodes[-1].end), own_type, value=_zero(own_type))
            )

    def _commands(self, name: str, nodes: Nodes) -> None:
        """Adds a table of functions, each entry of which is a command of its own."""
        table = nodes[-1]
        self._add(Block("code", name, self._take(table.start + 1), tuple(syntax.words(nodes[:-1]))))
        for key, value, end in syntax.entries(table.inside):
            command = syntax.value_of(key, self._text).text
            words, acts = tuple(syntax.words(value)), value[0].text != "func"
            self._add(
                Block("command", f"command {command}", self._take(end), words, acts_by_itself=acts)
            )
        self._add(Block("glue", f"{name} }}", self._take(table.end)))

    def _collection(self, name: str, nodes: Nodes, own_type: tuple[str, ...]) -> None:
        """Adds a slice, map or struct, with each item written on a line of its own."""
        text, start, literal = self._text, self._done, nodes[-1]
        value = syntax.value_of(nodes, text)
        head = self._take(literal.start + 1).rstrip() + "\n"
        margin = "\t" * text.count("\t", text.rfind("\n", 0, literal.start), literal.start)
        items = []
        for at, (_, entry, end) in enumerate(syntax.entries(literal.inside)):
            before, after = text[self._done : entry[-1].end], self._take(end)
            beside = after[len(before) :].strip().removeprefix(",").strip()
            indented = before if before[0] in "\n\t" else f"{margin}\t{before.lstrip()}"
            line = f"{indented}, {beside}".rstrip()
            items.append(
                BlockItem(line + "\n", value.items[at], value.key_at(at), syntax.comments(line))
            )
        tail = re.sub(r"\A *(?=})", margin, self._take(literal.end))
        whole = Block("data", name, text[start : self._done], own_type, value=value)
        self._add(replace(whole, head=head, items=tuple(items), tail=tail))


def _zero(own_type: tuple[str, ...]) -> Value:
    """The value of a variable that is declared without one."""
    kind = "dict" if own_type[:1] == ("map",) else "list" if own_type[:2] == ("[", "]") else ""
    return Value(kind) if kind else Value("source", "its zero value")


def _calls(nodes: Nodes, types: set[str]) -> bool:
    """Whether working out the expression calls a function. The body of one is not run."""
    if nodes and nodes[0].text == "func":
        return nodes[-1].text == "("
    callees = (first.text for first, second in pairwise(nodes) if second.text == "(")
    if any(
        callee in "([{" or not (callee in types or _HARMLESS_CALL.fullmatch(callee))
        for callee in callees
    ):
        return True
    return any(_calls(node.inside, types) for node in nodes)


def directive_spans(text: str) -> Iterator[tuple[int, int]]:
    """The spans of the comments."""
    return (found.span() for found in syntax.TOKEN.finditer(text) if found["comment"])


def file_in(reply: str, program: str) -> tuple[int, int] | None:
    """The span from the comments above `package` to the last line that looks like code."""
    opening = re.search(
        r"^(//.*\n|/\*(?s:.*?)\*/\s*\n|[ \t]*\n)*package \w+[ \t]*(//.*)?$", reply, re.MULTILINE
    )
    opening = opening or re.search(r"^(var|func|type) .*[={(]", reply, re.MULTILINE)
    if not opening:
        return None
    code_lines = re.finditer(
        r"^([\s})`]|//|(package|import|var|const|type|func)\b).*", reply, re.MULTILINE
    )
    return opening.start(), max(line.end() for line in code_lines if line[0].strip())


def commands(blocks: Sequence[Block]) -> list[str]:
    """The keys of a table of functions, and the words that `main` compares its arguments with."""
    names = [block.name.removeprefix("command ") for block in blocks if block.kind == "command"]
    main = " ".join(next((block.words for block in blocks if block.name == "main"), ()))
    for labels in re.findall(r'(?:case|= =) ((?:"[^"]+" ?)+)', main):
        names += re.findall(r'"([^"]+)"', labels)
    return list(dict.fromkeys(names))


def remarks(blocks: Sequence[Block], command: str) -> Iterator[str]:
    """Notes on a command that changes data, which is not kept, or that reaches outside."""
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
    """A command's entry in the table or its branch of `main`, then the functions that it names."""
    code = {block.name: block.source for block in blocks if block.kind in ("code", "command")}
    main, entry = (syntax.parse(code.pop(name, "")) for name in ("main", f"command {command}"))
    branches = [*_branches(main, f'"{command}"'), main]
    waiting = [entry or branches[0]]
    while waiting:
        yield (nodes := waiting.pop())
        waiting += [syntax.parse(code.pop(word)) for word in syntax.words(nodes) if word in code]


def _levels(nodes: Nodes) -> Iterator[Nodes]:
    """These nodes, and those inside each pair of brackets at any depth."""
    yield nodes
    for node in nodes:
        if node.inside:
            yield from _levels(node.inside)


def _branches(main: Nodes, label: str) -> Iterator[Nodes]:
    """The code that follows `== label`, or a `case` that lists it."""
    for nodes in _levels(main):
        texts = [node.text for node in nodes]
        for at in (at for at, text in enumerate(texts) if at and text == label):
            if texts[at - 1] == "=":
                yield [node for node in nodes[at:] if node.text == "{"][:1]
            elif "case" in texts[:at]:
                yield list(takewhile(lambda node: node.text not in ("case", "default"), nodes[at:]))


def _assigned(function: Nodes) -> Iterator[str]:
    """The names that a function assigns to or deletes from."""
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
    """A function's parameters, and the names after `var` or before `:=`."""
    names = {part.text for node in function if node.text == "(" for part in node.inside}
    names = names if function and function[0].text == "func" else set()
    for nodes in _levels(function):
        names |= {second.text for first, second in pairwise(nodes) if first.text == "var"}
        for declared in re.findall(r"((?:\w+ , )*\w+) : =", " ".join(node.text for node in nodes)):
            names.update(declared.split(" , "))
    return names
