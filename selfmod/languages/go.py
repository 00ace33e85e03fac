"""Go: the comments at the head are instructions, and variables bound to literals are data."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from selfmod.errors import Unusable
from selfmod.languages import go_syntax as syntax
from selfmod.languages.go_syntax import Nodes
from selfmod.languages.go_toolchain import build, run
from selfmod.languages.interface import Block, Item, line_items
from selfmod.source.values import Value

__all__ = ["build", "run"]
NAME, COMMENT, RUNS = "go", "// ", True
_REST_OF_LINE = re.compile(r"[ \t]*(//[^\n]*|/\*[^\n]*?\*/[ \t]*)?\n|")
_HARMLESS_CALL = re.compile(r"time\.(Date|Duration|Month)|u?int\d*|float\d+|string|make|\W")


def blocks(text: str) -> list[Block]:
    return _Reader(text if text.endswith("\n") else text + "\n").read()


class _Reader:
    def __init__(self, text: str) -> None:
        self._text, self._done = text, 0
        self._blocks: list[Block] = []

    def read(self) -> list[Block]:
        text = self._text
        package, *declarations = list(syntax.statements(syntax.parse(text), text)) or [[]]
        if list(syntax.words(package)) != ["package", "main"]:
            raise Unusable("A Go program starts with `package main`.")
        first = declarations[0][0].start if declarations else len(text)
        header = self._take(len(text[:first].rstrip()))
        words = syntax.comments(header)
        self._blocks.append(Block("instructions", "", header, words, items=line_items(header)))
        for nodes in declarations:
            self._declaration(nodes[0].text, nodes[1:] or nodes)
        self._add(Block("glue", "comments", self._take(len(text))))
        return self._blocks

    def _take(self, end: int) -> str:
        """From where the last block ended, with the comment beside this one's end."""
        rest = _REST_OF_LINE.match(self._text, end)
        start, self._done = self._done, rest.end() if rest else end
        return self._text[start : self._done]

    def _add(self, block: Block) -> None:
        taken = sum(each.name.partition("#")[0] == block.name for each in self._blocks)
        name = f"{block.name}#{taken + 1}" if taken else block.name
        self._blocks.append(replace(block, name=name, comments=syntax.comments(block.source)))

    def _declaration(self, keyword: str, nodes: Nodes) -> None:
        first, words = nodes[0], tuple(syntax.words(nodes))
        if keyword == "import":
            source = self._take(nodes[-1].end)
            paths = tuple(word for word in words if word[0] in '"`')
            self._add(Block("import", "import", source, paths, items=line_items(source)))
        elif keyword != "func" and first.text == "(":
            self._add(Block("glue", f"{keyword} (", self._take(first.start + 1)))
            for inner in syntax.statements(first.inside, self._text):
                self._declaration(keyword, inner)
            self._add(Block("glue", f"{keyword} )", self._take(nodes[-1].end)))
        elif keyword in ("var", "const"):
            self._variable([each for each in nodes if each.text != ";"], words)
        else:
            is_method = first.text == "(" and first.inside and len(nodes) > 1
            name = f"{first.inside[-1].text}.{nodes[1].text}" if is_method else first.text
            source, acts = self._take(nodes[-1].end), name == "init"
            self._add(
                Block(
                    "class" if keyword == "type" else "code",
                    name,
                    source,
                    words,
                    acts_by_itself=acts,
                )
            )

    def _variable(self, nodes: Nodes, words: tuple[str, ...]) -> None:
        name = nodes[0].text
        equals = next((at for at, each in enumerate(nodes) if each.text == "="), len(nodes))
        value, declared = nodes[equals + 1 :], "".join(syntax.words(nodes[1:equals]))
        is_literal = bool(value) and value[-1].text == "{"
        if is_literal and "".join(syntax.words(value[:-1])).startswith("map[string]func"):
            self._commands(name, nodes)
        elif "func" in words or _calls(value) or (nodes[1:] and nodes[1].text == ","):
            source = self._take(nodes[-1].end)
            self._add(Block("code", name, source, words, acts_by_itself=_calls(value)))
        elif is_literal:
            self._collection(name, value)
        else:
            kind = "dict" if "map" in words else "list" if "[" in words else ""
            held = (
                Value(kind)
                if kind
                else syntax.value_of(value, self._text)
                if value
                else Value("source", f"({declared})")
            )
            self._add(Block("data", name, self._take(nodes[-1].end), value=held))

    def _commands(self, name: str, nodes: Nodes) -> None:
        """Each entry of a table of functions is a command of its own."""
        table = nodes[-1]
        self._add(Block("code", name, self._take(table.start + 1), tuple(syntax.words(nodes[:-1]))))
        for key, value, end in syntax.entries(table.inside):
            command = syntax.value_of(key, self._text).text
            words, acts = tuple(syntax.words(value)), value[0].text != "func" and _calls(value)
            self._add(
                Block("command", f"command {command}", self._take(end), words, acts_by_itself=acts)
            )
        self._add(Block("glue", f"{name} }}", self._take(table.end)))

    def _collection(self, name: str, nodes: Nodes) -> None:
        text, start, literal = self._text, self._done, nodes[-1]
        value = syntax.value_of(nodes, text)
        head = self._take(literal.start + 1).rstrip() + "\n"
        items = []
        for at, (_, entry, end) in enumerate(syntax.entries(literal.inside)):
            before, after = text[self._done : entry[-1].end], self._take(end)
            beside = after[len(before) :].strip().removeprefix(",").strip()
            indented = before if before[0] in "\n\t" else "\t" + before.lstrip()
            line = f"{indented}, {beside}".rstrip()
            items.append(Item(line + "\n", value.items[at], value.keys[at] if value.keys else None))
        tail = self._take(literal.end).lstrip(" ")
        source = text[start : self._done]
        self._add(
            Block("data", name, source, value=value, head=head, items=tuple(items), tail=tail)
        )


def _calls(nodes: Nodes) -> bool:
    """Whether working it out calls a function. The body of one is not run."""
    if nodes and nodes[0].text == "func":
        return nodes[-1].text == "("
    return any(
        (node.text == "(" and at > 0 and not _is_harmless(nodes[at - 1].text))
        or _calls(node.inside)
        for at, node in enumerate(nodes)
    )


def _is_harmless(callee: str) -> bool:
    return bool(_HARMLESS_CALL.fullmatch(callee)) and callee not in "([{"


def asides(text: str) -> Iterator[tuple[int, int]]:
    return (found.span() for found in syntax.TOKEN.finditer(text) if found["comment"])


def file_in(reply: str, program: str) -> tuple[int, int] | None:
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
    names = [each.name.removeprefix("command ") for each in blocks if each.kind == "command"]
    main = " ".join(next((each.words for each in blocks if each.name == "main"), ()))
    for labels in re.findall(r'(?:case|= =) ((?:"[^"]+" ?)+)', main):
        names += re.findall(r'"([^"]+)"', labels)
    return list(dict.fromkeys(names))
