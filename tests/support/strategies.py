"""Generated programs, written in many styles, and generated edits to them."""

import copy
from dataclasses import dataclass

from hypothesis import strategies as st
from in_memory import MODULE, execute

from selfmod.program.confined.wire import encode
from selfmod.source.values import decode

PRELUDE = """# Instructions.
import datetime
import zoneinfo
from dataclasses import dataclass
from decimal import Decimal

@dataclass
class Row:
    a: object
    b: object = None

"""
NAMES = ("first", "second", "third")


@dataclass
class Row:
    a: object
    b: object = None


texts = st.text("ab é#,:=[]{}()'\"\\\n`\u2028\ud800", max_size=6) | st.text(max_size=4)
keys = texts | st.integers(2, 99) | st.dates() | st.tuples(st.integers(2, 9), texts)
scalars = st.one_of(
    keys,
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False, allow_infinity=False),
    st.binary(max_size=3),
    st.decimals(allow_nan=False, places=2),
    st.datetimes().map(lambda moment: moment.replace(fold=0)),
    st.timedeltas(),
)
values = st.recursive(
    scalars | st.sets(keys, max_size=4) | st.frozensets(keys, max_size=2),
    lambda inner: st.one_of(
        st.lists(inner, max_size=5),
        st.lists(inner, max_size=3).map(tuple),
        st.dictionaries(keys, inner, max_size=4),
        st.builds(Row, inner, inner),
    ),
    max_leaves=12,
)
collections = st.lists(values, max_size=5) | st.dictionaries(keys, values, max_size=4) | values


def written(value, random):
    """Source for a value, with any spacing, comments and trailing commas."""

    def gap():
        return random.choice(["", " ", " ", "\n    ", "\n\t", f"  # c{random.random()} ,]'\n  "])

    def bracketed(opening, parts, closing, needs_comma=False):
        inner = ",".join(gap() + part + (gap() if random.random() < 0.1 else "") for part in parts)
        comma = "," if parts and (needs_comma or random.random() < 0.5) else ""
        return f"{opening}{inner}{comma}{gap()}{closing}"

    def sources(items):
        return [written(item, random) for item in items]

    match value:
        case list():
            return bracketed("[", sources(value), "]")
        case tuple():
            return bracketed("(", sources(value), ")", len(value) == 1)
        case set() if value:
            return bracketed("{", sources(sorted(value, key=repr)), "}")
        case dict():
            pairs = zip(sources(value), sources(value.values()), strict=True)
            return bracketed("{", [f"{key}:{gap()}{item}" for key, item in pairs], "}")
        case Row(a, b):
            a, b = sources([a, b])
            forms = [[a, b], [a, f"b = {b}"], [f"b={b}", f"a={a}"], *([[a]] * (b == "None"))]
            return bracketed("Row(", random.choice(forms), ")")
    return f"({value!r})" if random.random() < 0.05 else repr(value)


@st.composite
def programs(draw):
    """The data, and the source of each name's statement."""
    random = draw(st.randoms(use_true_random=True))
    data = {name: draw(collections) for name in NAMES}
    statements = {
        name: f"# about {name}\n{name} = {written(value, random)}  # beside {name}\n"
        for name, value in data.items()
    }
    return data, statements


def program_text(statements):
    return PRELUDE + "\n".join(statements.values()) + "\ndef command():\n    return 1\n"


def _holders(value):
    if isinstance(value, list | dict | set | Row):
        yield value
    if isinstance(value, dict | Row):
        value = list((value if isinstance(value, dict) else vars(value)).values())
    for item in value if isinstance(value, list | tuple) else ():
        yield from _holders(item)


@st.composite
def edited(draw, data):
    """The data after a few changes at any depth, names included."""
    data = copy.deepcopy(data)
    in_hand = []
    for _ in range(draw(st.integers(1, 4))):
        holders = list(_holders(data))
        holder = holders[draw(st.integers(0, len(holders) - 1))]
        action = draw(st.sampled_from(["add", "add", "remove", "set", "reorder"]))
        new = in_hand.pop() if in_hand and draw(st.booleans()) else draw(values)
        if isinstance(holder, Row):
            setattr(holder, draw(st.sampled_from("ab")), new)
        elif isinstance(holder, set):
            if action == "add" or not holder:
                holder.add(draw(keys))
            else:
                holder.remove(min(holder, key=repr))
        elif action == "add" or not holder:
            if isinstance(holder, list):
                holder.insert(draw(st.integers(0, len(holder))), new)
            else:
                holder[draw(st.just("fourth") if holder is data else keys)] = new
        else:
            slot = draw(
                st.sampled_from(range(len(holder)) if isinstance(holder, list) else list(holder))
            )
            if action == "set":
                holder[slot] = new
            elif action == "remove":
                in_hand.append(holder.pop(slot))
            elif isinstance(holder, list):
                holder.append(holder.pop(slot))
            else:
                holder[slot] = holder.pop(slot)
    return data


def as_data(namespace, module=__name__):
    names = [name for name in namespace if name in (*NAMES, "fourth")]
    return {name: decode(encode(namespace[name], module)) for name in names}


def loaded(text):
    return as_data(execute(text), MODULE)


def plain(value):
    """A description by type and value that owes nothing to selfmod's own encoding."""
    if isinstance(value, set | frozenset):
        return type(value).__name__, sorted(map(repr, value))
    if isinstance(value, list | tuple):
        return type(value).__name__, [plain(item) for item in value]
    if isinstance(value, dict):
        return "dict", [(repr(key), plain(item)) for key, item in value.items()]
    return ("Row", plain(vars(value))) if type(value).__name__ == "Row" else repr(value)
