"""Random use of several copies of one program, against a plain model of what the person did.

RANDOM_USE="FIRST LAST STEPS" runs the seeds from FIRST to LAST instead of the usual few.
"""

import os
import random
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import count

import pytest
from harness import ANYTHING, FULL, Chat, answering, git, load
from in_process import ALLOW_ALL, cli, head

from selfmod.history.sync import sync
from selfmod.turn.approval import Policy
from selfmod.turn.events import follow

FIRST, LAST, STEPS = map(int, os.environ.get("RANDOM_USE", "1 4 30" if FULL else "1 2 25").split())
LISTS = "due", "paid"
# Around each size at which a refusal, a summary, the guard or the file's outline abridges.
SIZES = 1, 7, 9, 29, 31, 49, 51, 99, 101, 199, 201
SOURCE = 'due = []\npaid = []\ndrinks = []\nowed = {"ann": 100, "bob": 100}\n'


@dataclass(frozen=True)
class Item:
    """A word, or with an amount a record. Equal ones are told apart by their serial numbers."""

    place: str
    what: str
    amount: int | None = None

    @property
    def value(self):
        return self.what if self.amount is None else {"what": self.what, "amount": self.amount}


@dataclass
class Model:
    items: dict[int, Item] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=lambda: {"ann": 100, "bob": 100})
    order: dict[str, list[str]] = field(default_factory=dict)  # as last seen in the file

    def copy(self):
        return Model(dict(self.items), dict(self.counts), dict(self.order))

    def facts(self):
        listed = Counter((item.place, repr(item.value)) for item in self.items.values())
        return listed, {name: number for name, number in self.counts.items() if number}


def facts_in(data):
    listed = Counter((name, repr(value)) for name in LISTS for value in data[name])
    counts = data["owed"] | Counter(drink["what"] for drink in data["drinks"])
    return listed, {name: number for name, number in counts.items() if number}


def merged(base, mine, theirs, winner):
    """Both sides' changes, and whether any needs a question. Changes to numbers add up."""
    result, has_conflict = Model(counts={}), False
    for name in base.counts | mine.counts | theirs.counts:
        old, my, their = (side.counts.get(name, 0) for side in (base, mine, theirs))
        result.counts[name] = my + their - old
    for serial in mine.items | theirs.items:
        old, my, their = (side.items.get(serial) for side in (base, mine, theirs))
        item = their if my == old else my
        if old not in (my, their):
            item = my if winner == "mine" else their
            if old and my and their:
                places = {my.place, their.place} - {old.place} or {old.place}
                amount = old.amount and my.amount + their.amount - old.amount
                item = replace(old, place=places.pop(), amount=amount)
            else:
                has_conflict |= my != their
        if item:
            result.items[serial] = item
    return result, has_conflict


def assert_order(base, mine, theirs, result):
    """An order that only one side changed stands. Equal items have no order to speak of."""
    sides = base, mine, theirs, result
    twins = {item.what for side in sides for item, n in whats(side).items() if n > 1}
    for name in LISTS:
        shared = {
            item.what
            for serial, item in base.items.items()
            if all(serial in side.items and side.items[serial].place == name for side in sides)
        }
        old, my, their, now = (
            [what for what in side.order[name] if what in shared - twins] for side in sides
        )
        assert now == (their if my == old else my)


def whats(model):
    return Counter(Item("", item.what) for item in model.items.values())


def what_of(value):
    return value if isinstance(value, str) else value["what"]


class Person:
    """Keeps both changes where that is offered, and otherwise one side's."""

    def __init__(self, side):
        self.side, self.asked = side, []

    def chooses(self, clash):
        self.asked.append(clash)
        return "both" if clash.both else self.side


@dataclass(eq=False)
class Version:
    commit: str
    before: Model
    after: Model
    target: "Version | None" = None  # of an undo
    is_undone: bool = False


class Copy:
    def __init__(self, world, chat, number):
        self.world, self.random, self.chat = world, world.random, chat
        self.drink = f"coffee {number}"  # all add it, and only this copy removes one
        self.model = Model(order={name: [] for name in LISTS})
        self.synced = self.model.copy()
        self.versions, self.waiting, self.is_latest_own = [], [], False

    def check(self):
        data = load(self.chat.path.read_bytes())
        (found, numbers), (wanted, counts) = facts_in(data), self.model.facts()
        assert (dict(found - wanted), dict(wanted - found), numbers) == ({}, {}, counts)
        self.model.order = {name: list(map(what_of, data[name])) for name in LISTS}

    def saved(self, before, target=None):
        self.check()
        self.versions.append(Version(head(self.chat.path), before, self.model.copy(), target))
        self.is_latest_own = True

    def edit(self, make):
        reply, apply = make()
        before, expected = self.model.copy(), load(self.chat.path.read_bytes())
        exec(reply, expected)
        outcome = self.chat.say(reply, request="do it", policy=ANYTHING)
        assert outcome.status in ("saved", "unchanged"), outcome
        assert all(self.chat.value(name) == expected[name] for name in LISTS)
        apply(self.model)
        self.saved(before) if outcome.commit else self.check()
        return outcome.status

    def defer(self):
        reply, apply = self.random.choice([self.add, self.twin, self.remove, self.arithmetic])()
        for _ in range(self.random.choice([1, 2])):
            if pending := self.chat.say(reply, request="later", policy=Policy()).pending:
                self.waiting.append((pending, apply))
        self.check()

    def approve(self):
        if not self.waiting:
            return "none"
        pending, apply = self.waiting.pop(self.random.randrange(len(self.waiting)))
        before, start = self.model.copy(), head(self.chat.path)
        ran = cli("pending", "approve", pending)
        if ran.status == 3:
            self.waiting.append((ran.out.split()[-1], apply))
        else:
            assert ran.status == 0, ran.said
            apply(self.model)
        self.saved(before) if head(self.chat.path) != start else self.check()
        return "asked" if ran.status else "done"

    def undo(self):
        standing = [version for version in self.versions if not version.is_undone]
        if not standing:
            return "none"
        version = self.random.choice([standing[-1], self.random.choice(self.versions)])
        is_latest = self.is_latest_own and version is self.versions[-1]
        drinks = {name for name in version.after.counts if name.startswith("coffee")}
        if not is_latest and any(
            version.before.counts.get(name) != version.after.counts[name] for name in drinks
        ):
            return "none"  # which of several equal drinks is left is more than a file can tell
        before, start = self.model.copy(), head(self.chat.path)
        named = [] if is_latest and not version.target else [version.commit]
        ran = cli("undo", self.chat.path, *named, *ALLOW_ALL)
        if ran.status:
            assert "Later work depends on" in ran.err and not is_latest, ran.said
        elif not version.is_undone:
            self.model, has_conflict = merged(version.after, version.before, before, "mine")
            assert not has_conflict, ran.said
        if head(self.chat.path) == start:
            self.check()
            return "asked" if ran.status else "unchanged"
        self.saved(before, version)
        assert_order(version.after, version.before, before, self.model)
        link, is_undone = version, True
        while link:
            link.is_undone, link, is_undone = is_undone, link.target, not is_undone
        return "done"

    def sync(self):
        person, mine, theirs = (
            Person(self.random.choice(["mine", "theirs"])),
            self.model,
            self.world.remote,
        )
        synced = follow(sync(self.chat.program, None, ANYTHING, person), answering(person))
        assert synced.outcome.exit_status == 0
        self.model, has_conflict = merged(self.synced, mine, theirs, person.side)
        assert person.asked or not has_conflict
        self.check()
        if not any(clash.label.startswith("the order") for clash in person.asked):
            assert_order(self.synced, mine, theirs, self.model)
        self.synced, self.world.remote = self.model.copy(), self.model.copy()
        self.is_latest_own = False
        return "asked" if person.asked else "done"

    def adding(self, items):
        def apply(model):
            model.items |= {next(self.world.serials): item for item in items}

        self.world.added += items[-2:]
        return f"{items[0].place}.extend({[item.value for item in items]})", apply

    def add(self):
        place, amount = self.random.choice(LISTS), self.random.choice([None, 5])
        size = self.random.choice([1, 1, 1, self.random.choice(SIZES)])
        names = (f"bill {next(self.world.serials)}" for _ in range(size))
        return self.adding([Item(place, name, amount) for name in names])

    def twin(self):
        """Of an item that is here, that was, or that another copy has."""
        return self.adding([self.random.choice(self.world.added[-6:])])

    def chosen(self):
        """Mostly one that another copy may choose too. Its equals share its fate."""
        items = [item for _, item in sorted(self.model.items.items())] or self.world.added
        item = self.random.choice([items[0], items[-1], self.random.choice(items)])
        found = f"[found for found in {item.place} if found == {item.value!r}]"
        return item, f"for entry in {found}:\n    "

    def changing(self, item, change):
        def apply(model):
            changed = {
                serial: change if old == item else old for serial, old in model.items.items()
            }
            model.items = {serial: new for serial, new in changed.items() if new}

        return apply

    def remove(self):
        item, loop = self.chosen()
        return f"{loop}{item.place}.remove(entry)", self.changing(item, None)

    def move(self):
        item, loop = self.chosen()
        target = LISTS[item.place == LISTS[0]]
        reply = f"{loop}{target}.append({item.place}.pop({item.place}.index(entry)))"
        return reply, self.changing(item, replace(item, place=target))

    def clear(self):
        name = self.random.choice(LISTS)

        def apply(model):
            model.items = {n: item for n, item in model.items.items() if item.place != name}

        return f"{name}.clear()", apply

    def reorder(self):
        how = self.random.choice(["{0}.reverse()", "{0}.sort(key=str)", "{0}[:3] = {0}[:3][::-1]"])
        return how.format(self.random.choice(LISTS)), lambda model: None

    def counting(self, name, step):
        return lambda model: model.counts.update({name: model.counts.get(name, 0) + step})

    def arithmetic(self):
        name, step = self.random.choice(["ann", "bob"]), self.random.choice([-20, -20, 7])
        return f"owed[{name!r}] += {step}", self.counting(name, step)

    def amend(self):
        item, loop = self.chosen()
        if item.amount is None:
            return self.arithmetic()
        more = replace(item, amount=item.amount + 2)
        return f'{loop}entry["amount"] += 2', self.changing(item, more)

    def drink_one(self):
        if self.model.counts.get(self.drink) and self.random.random() < 0.4:
            return f"drinks.remove({{'what': {self.drink!r}}})", self.counting(self.drink, -1)
        name = self.random.choice(["coffee 0", "coffee 1"])
        return f"drinks.append({{'what': {name!r}}})", self.counting(name, 1)


class World:
    def __init__(self, seed, folder):
        self.random, self.serials = random.Random(seed), count()
        self.added = [Item("due", "eggs")]
        git(folder, "init", "--bare", "remote.git")
        paths = [folder / str(number) / "program.py" for number in range(2 + seed % 2)]
        Chat(paths[0], SOURCE)
        for path in paths:
            assert cli("sync", path, folder / "remote.git", *ALLOW_ALL).status == 0
        self.copies = [Copy(self, Chat(path), number) for number, path in enumerate(paths)]
        self.remote = self.copies[0].model.copy()

    def step(self):
        copy = self.random.choice(self.copies)
        edits = {"add": 4, "twin": 3, "remove": 3, "move": 4, "clear": 1, "reorder": 2}
        edits |= {"arithmetic": 2, "amend": 2, "drink_one": 2}
        weights = edits | {"defer": 2, "approve": 3, "undo": 6, "sync": 7}
        [name] = self.random.choices(list(weights), list(weights.values()))
        action = getattr(copy, name)
        return name, copy.edit(action) if name in edits else action()


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_the_data_is_what_the_person_made_it_or_they_were_asked(seed, tmp_path):
    world = World(seed, tmp_path)
    done = Counter(world.step() for _ in range(STEPS))
    for copy in world.copies * 2:
        copy.sync()
    assert len({copy.chat.text for copy in world.copies}) == 1
    print(f"seed {seed}:", *(f"{name} {result} {times};" for (name, result), times in done.items()))
