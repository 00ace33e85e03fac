"""What one line of the boot order says: which files it reads, and whether that holds in a chat."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from selfmod.check.boot.days import with_note_paths
from selfmod.check.paths import dated, paths_in, without_paths

# A step with any other condition is taken "now": a rule left out does more harm than one too many.
Timing = Literal["now", "on demand", "not in a chat"]

START = re.compile(
    r"(?i)\bboot|\bstart(?:ing)?[- ]?up\b|\binit(?:iali[sz]ation)?\b|\b(?:load|read)(?:ing)? order"
    r"|\b(?:every|each|new) (?:new )?(?:session|conversation)|session (?:start|begin)"
    r"|\bwak(?:e|ing)\b|\b(?:on|at)(?: the| every)? start|before (?:doing )?anything"
    r"|[启啟][动動]|每次(?:会话|對話|对话| ?session)|[会會][话話][开開]始"
)
MAIN_SESSION = re.compile(
    r"(?i)\b(?:main|direct|private|all)\W(?:\w+ )?(?:session|chat|conversation)"
    r"|\bDMs?\b|\b1:1|主 ?(?:[会會][话話]|session)"
)
_OTHER_OCCASION = re.compile(
    r"(?i)\b(?:group|cron|isolated|sub[- ]?agent|heartbeat|compaction|end|ending)s?\b|群聊"
    r"|shared (?:context|session|chat)"
)
_ON_DEMAND = re.compile(
    r"(?i)on[ -]demand|(?:as|when|if) (?:needed|relevant|required|necessary)|按需|需要[时時]"
)
_NOT_AT_START = re.compile(
    r"(?i)(?:never|not|n't) (?:load|read) ([^;,]*?) (?:at|on) (?:boot|(?:session )?start)"
)
OPTIONAL = re.compile(
    r"(?i)\b(?:if|when|only|unless|optional|create it|not exist|where present)|如果|若|如有"
)

READS = re.compile(r"(?i)\b(?:read|load|open|also reads|also loads)\b|[读讀]|[載载]入|加[载載]")
_LOOKS = re.compile(rf"{READS.pattern}|\b(?:reads|loads|check|review|scan|skim)\b|查看|[检檢]查")
FORBIDS = re.compile(
    r"(?i)\b(?:never|do not|not|don't)\b(?! (?:skip|forget|reply|respond|answer|proceed))"
    r"|(?<!never )(?<!not )(?<!n't )\bskip\b|\b(?:unless|except)\b|不要"
)
_WORK = "run|execute|write|append|update|create|delete|save|log|see|edit"
_OTHER_WORK = re.compile(rf"{FORBIDS.pattern}|\b(?:{_WORK})\b")

_FULL_WIDTH = {0xFF08: " (", 0xFF09: ")", 0xFF0C: ", ", 0x3001: ", ", 0xFF1A: ": ", 0x3002: ". "}
_LIMIT = re.compile(r"(?i)\bonly\b|^\W*(?:if|when) [^,]*$")  # not "if it is stale, ignore it"
_OCCASION = re.compile(r"(?i)\b(?:in|on|for|if|after|during) .*|^.*only|^.*:")
_OPENING_OF_PATH = re.compile(r"(?:\[[^\[\]]*\]\(<?)?[`\[./]{0,4}$")
_ASIDE = re.compile(r"(?<![\]$])\([^()]*\)")
_CLAUSE_END = re.compile(
    r"\s(?:[-\u2013#]|--)\s|\u2014|(?<!\be\.g)[.;]\**\s"  # a dash, or a sentence's end
    r"|\s(?:\u2192|->)\s(?!\S+(?:\.md|/))"  # an arrow, unless it leads to the next file
    r"|(?<=\))(?=(?:,| and| \+) `)"  # `a.md` (a remark), `b.md`
    rf"|(?:,| and| then) (?=(?:{_WORK}) )"  # read `a.md` and update `b.md`
)


@dataclass(frozen=True)
class BootClause:
    """A clause that names files. `lead` has the words before them, and `words` has all."""

    paths: list[str]
    lead: str
    words: str
    remarks: list[str] = field(default_factory=list)  # in brackets, or in the clauses that follow

    @property
    def timing(self) -> Timing:
        remarks = [remark for remark in self.remarks if not _OTHER_WORK.search(remark)]
        if any(map(_ON_DEMAND.search, [self.words, *remarks])):
            return "on demand"
        occasions = [*filter(_LIMIT.search, remarks), *_OCCASION.findall(self.lead)]
        return "not in a chat" if any(map(is_for_another_occasion, occasions)) else "now"


def reading_clauses(text: str, is_listed: bool) -> Iterator[BootClause]:
    """The clauses that order files to be read. In a list of steps, the first needs no verb."""
    reads = False
    for clause in _clauses(text):
        sentence = clause.lead.rpartition(";")[2]
        order = re.split(r"[,:]", sentence.rstrip(":* "))[-1]
        is_bare = len(re.findall(r"[^\W\d][\w'\u2019]*", order)) <= 3
        reads = not _OTHER_WORK.search(order) and bool(
            READS.search(sentence)
            or any(READS.match(remark) and START.search(remark) for remark in clause.remarks)
            or (is_listed and (is_bare or _LOOKS.search(clause.lead)))
            or (reads and re.search(r"(?i)(?:^,|\band|\bthen|\+)[\s*]*$", clause.lead))
        )
        is_listed = False
        if reads:
            yield clause


def timing_below(label: str) -> Timing:
    """When the steps below a heading or a label are taken."""
    label = re.split(r"(?i)\b(?:everything else|the rest)\b", label)[0].strip("* ")
    if _ON_DEMAND.search(label) or FORBIDS.match(label):
        return "on demand"
    return "not in a chat" if is_for_another_occasion(label) else "now"


def kept_out(text: str) -> list[str]:
    """The paths that the text says not to load at the start."""
    return paths_in(" ".join(map(with_note_paths, _NOT_AT_START.findall(text))))


def is_other_work(label: str) -> bool:
    """Whether it is about doing something with files other than reading them."""
    leads_to_steps = READS.search(label) or re.search(r"(?i)\b(?:steps|sequence)\b", label)
    return bool(re.search(rf"(?i)\b(?:{_WORK})\b", label)) and not leads_to_steps


def is_for_another_occasion(words: str) -> bool:
    """Whether it is not for the start of a chat, which is what OpenClaw calls a main session."""
    is_for_both = START.search(words) and re.search(r"(?i)\b(?:and|or)\b|[&/+]", words)
    is_excepted = is_for_both or MAIN_SESSION.search(words) or FORBIDS.search(words)
    return bool(_OTHER_OCCASION.search(words) and not is_excepted)


def _clauses(text: str) -> list[BootClause]:
    clauses: list[BootClause] = []
    opening = ""
    for piece in _pieces(with_note_paths(text.translate(_FULL_WIDTH))):
        if paths := paths_in(_ASIDE.sub(" ", piece)):
            asides = [aside[1:-1] for aside in _ASIDE.findall(opening + piece)]
            said = dated(_ASIDE.sub(" ", opening + piece))
            lead = _OPENING_OF_PATH.sub("", said.partition(paths[0].split()[0])[0])
            clauses.append(BootClause(paths, without_paths(lead), without_paths(said), asides))
            opening = ""
        elif clauses:
            asides = [aside[1:-1] for aside in _ASIDE.findall(piece)]
            clauses[-1].remarks.extend(filter(START.search, asides))
            clauses[-1].remarks.append(without_paths(piece))
        else:
            opening += f"{piece}; "
    return clauses


def _pieces(text: str) -> Iterator[str]:
    """The text, cut at the ends of its clauses. A path in brackets counts only if it is alone."""
    is_alone = not paths_in(_ASIDE.sub(" ", text))
    for aside in filter(paths_in, _ASIDE.findall(text)):
        text = text.replace(aside, f" {aside[1:-1]} " if is_alone else "()")
    masked, start = _ASIDE.sub(lambda aside: ")".rjust(len(aside[0]), "_"), text), 0
    for end in _CLAUSE_END.finditer(masked):
        yield text[start : end.start()]
        start = end.end()
    yield text[start:]
