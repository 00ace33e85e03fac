"""Faults that Python accepts without a word."""

import ast
import builtins
import re
from collections import Counter
from collections.abc import Collection, Iterator
from decimal import Decimal

from selfmod.source import scan, syntax
from selfmod.source.outline import Outline
from selfmod.source.storable import storage_faults

_DATE_OR_PHONE = re.compile(r"\d+(-\d+){2,}|\d{3}-\d{4}|\d{4}-\d\d|\d+/\d+/\d+")
_BACKSLASHED = re.compile(r"[^\s\\]\\+[A-Za-z0-9]+|\\+[A-Za-z0-9]{2,}")


def literal_faults(code: str, request: str = "", lists: Collection[str] = ()) -> list[str]:
    """Literals that do not hold what they seem to."""
    tree, positions = syntax.parse(code), syntax.Positions(code)

    def written(node: ast.expr) -> str:
        return code[positions.start(node) : positions.end(node)]

    prints = [node for node in ast.walk(tree) if syntax.called_name(node) == "print"]
    printed = {part for node in prints for part in ast.walk(node)}
    faults = [*_swallowed_backslashes(code, request)]
    for node in ast.walk(tree):
        if isinstance(node, ast.Dict):
            faults += _repeated_keys(node)
        if isinstance(node, ast.List | ast.Set | ast.Tuple):
            is_tuple = isinstance(node, ast.Tuple)
            for item in node.elts:
                before = code[max(positions.start(item) - 200, 0) : positions.start(item)].rstrip()
                bracketed = before.endswith("(") and (item is not node.elts[0] or not is_tuple)
                if _is_joined(item, written(item)) and not bracketed:
                    faults.append(f"A comma is missing in {written(item)}, so Python joins them.")
        if any(getattr(item, "value", None) is ... for item in _stored(node)):
            faults.append(
                "`...` does not stand for existing data. Write statements that add what is new."
            )
        if isinstance(node, ast.BinOp | ast.Constant) and node not in printed:
            faults += _lossy_number(node, written(node))
        if isinstance(node, ast.For) and (name := _unbound_item(node)):
            faults.append(
                f"`del {name}` removes nothing from the data. Keep the other items instead, "
                "as in `things = [each for each in things if ...]`."
            )
        if _spreads_text(node, lists):
            faults.append("That adds each letter by itself. Use append for one item.")
        if syntax.called_name(node) == "Decimal" and isinstance(node, ast.Call):
            faults += [
                f'Decimal({written(each)}) is not exact. Write Decimal("{written(each)}").'
                for each in node.args
                if isinstance(each, ast.Constant) and isinstance(each.value, float)
                if Decimal(each.value) != Decimal(repr(each.value))
            ]
    return list(dict.fromkeys(faults))


def _stored(node: ast.AST) -> list[ast.expr]:
    """The expressions that this node puts into data."""
    match node:
        case ast.List(elts=items) | ast.Set(elts=items) | ast.Dict(values=items):
            return items
        case ast.Assign(value=value) | ast.keyword(value=value):
            return [value]
        case ast.Call(func=ast.Attribute(attr="append" | "add" | "insert"), args=items):
            return items
    return []


def _unbound_item(loop: ast.For) -> str | None:
    """The loop's own variable, if it is deleted as though that took the item out."""
    deletions = (node for node in ast.walk(loop) if isinstance(node, ast.Delete))
    names = {each.id for node in deletions for each in node.targets if isinstance(each, ast.Name)}
    return loop.target.id if isinstance(loop.target, ast.Name) and loop.target.id in names else None


def _spreads_text(node: ast.AST, lists: Collection[str]) -> bool:
    match node:
        case ast.Call(ast.Attribute(attr="extend"), [ast.Constant(str(text))]):
            return len(text) > 1
        case ast.AugAssign(ast.Name(name), ast.Add(), ast.Constant(str(text))):
            return len(text) > 1 and name in lists
    return False


def _lossy_number(node: ast.BinOp | ast.Constant, text: str) -> Iterator[str]:
    if isinstance(node, ast.BinOp):
        if _DATE_OR_PHONE.fullmatch(text):
            yield f"{text} is arithmetic in Python. Put it in quotes, or use date(...) for a date."
    elif isinstance(node.value, float) and not _is_exact(text, node.value):
        yield f'{text} does not fit in a float. Write Decimal("{text}").'


def _is_exact(text: str, value: float) -> bool:
    try:
        return Decimal(text) == Decimal(repr(value))
    except ArithmeticError:  # inside an f-string, where positions are unreliable before 3.12
        return True


def _is_joined(node: ast.expr, text: str) -> bool:
    """Adjacent strings, unless they plainly continue one text."""
    if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
        return False
    parts = [part for part in scan.STRING_OR_COMMENT.findall(text) if part[0] != "#"]
    return len(parts) > 1 and not parts[0].rstrip("\"'").endswith((" ", "\\n"))


def _repeated_keys(node: ast.Dict) -> Iterator[str]:
    seen: dict[object, str] = {}
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            continue
        identity = key.value if isinstance(key, ast.Constant) else (ast.dump(key),)
        if identity in seen and seen[identity] != ast.dump(value):
            yield f"The key {ast.unparse(key)} is in one dict twice, so its first value is lost."
        seen[identity] = ast.dump(value)


def _swallowed_backslashes(code: str, request: str) -> Iterator[str]:
    """The user wrote C:\\new, and the reply copied it into a string where \\n is a newline."""
    words = set(_BACKSLASHED.findall(request))
    for found in scan.STRING_OR_COMMENT.finditer(code) if words else ():
        prefix = re.search(r"[a-zA-Z]*\Z", code[max(found.start() - 2, 0) : found.start()])
        if found[0][0] == "#" or (prefix and "r" in prefix[0].lower()):
            continue
        for word in words:
            if word in found[0] and word not in _read_string(found[0]):
                yield f"Python reads the backslashes in {found[0]} as escapes. Write r{found[0]}."


def _read_string(token: str) -> str:
    try:
        match syntax.parse(token).body:
            case [ast.Expr(ast.Constant(value=str(text)))]:
                return text
    except SyntaxError:
        pass
    return token


def structure_faults(outline: Outline) -> list[str]:
    """What a compiler for a stricter language would refuse."""
    faults = [
        f"`{name}` is used but not defined. Define or import it." for name in _undefined(outline)
    ]
    names = Counter(
        node.name if isinstance(node, syntax.Definition) else _plain_binding(node)
        for node in outline.tree.body
    )
    faults += [
        f"`{name}` is defined {times} times, and only the last counts. Define it once."
        for name, times in names.items()
        if name and name != "_" and times > 1
    ]
    imports = {name for node in outline.tree.body for name in syntax.imported(node)}
    faults += [
        f"`{name}` hides a name of Python's that the program uses. Choose another name."
        for name, statement in outline.named.items()
        if (hasattr(builtins, name) or name in imports) and name in outline.free_names
        if statement.kind != "computed" and not name.startswith("__")
    ]
    faults += storage_faults(outline)
    if guard := outline.named.get("__main__"):
        faults += [
            f'`{each.name}` must stand above `if __name__ == "__main__":`.'
            for each in outline.of_kind("data", "function", "class")
            if each.start > guard.start
        ]
    return faults


def _plain_binding(node: ast.stmt) -> str | None:
    name = syntax.assigned_name(node)
    return None if not name or name in syntax.mentioned([syntax.assigned_value(node)]) else name


def _undefined(outline: Outline) -> list[str]:
    from pyflakes import checker, messages

    found = checker.Checker(syntax.parse(outline.skeleton)).messages
    kinds = messages.UndefinedName, messages.UndefinedLocal
    return list(dict.fromkeys(each.message_args[0] for each in found if isinstance(each, kinds)))
