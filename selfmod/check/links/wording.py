"""What the words around a path say of it, in English, Chinese and a little Japanese."""

import re
from functools import cache, cached_property

from selfmod.check.links.roles import DATE
from selfmod.check.markdown.document import Document
from selfmod.check.markdown.references import Reference

_CUES = {  # § stands for the path
    "example": r"(?:\be\.g\b|\bfor (?:example|instance)|\bexamples?\s*[:(]|\bsuch as|\blike|\bsay,"
    r"|例如|比如|範例|示例|例[:\uff1a]|如)(?:\W|\b(?:or|and|an?|the|in)\b)*$"
    r"|\bfor example,|\be\.g\.[^()]*$|\bexamples?\**:",
    "maybe": r"\b(?:if|when|unless|once|whether)\b[^,;§]{0,80}+§[^;]{0,40}?"
    r"(?:exists?|present|available|missing|absent|found|there)\b"
    r"|\b(?:if|when|where|unless) "
    r"(?:(?:it|they|one|that|any|the (?:file|folder|directory)s?)\b\S* )?"
    r"(?:is |are |already )?(?:not )?"
    r"(?:exists?|present|available|found|missing|absent|there\b(?! is))"
    r"|\bif (?:there is|[\w ]{1,20} ha(?:s|ve))\b(?: an?\W*§| one)|\bif any\W*$|\(if any|\bany\W*§"
    r"|^\W*optional|\boptional(?:ly)?(?: read| load| file)?[^\w\[]*§|\(optional|\bgit-?ignored?\b"
    r"|§.{0,20}\b(?:is optional|ignored|not yet|planned|tbd)\b"
    r"|\b(?:may|might|does|do|did)(?: not|n.t) (?:yet )?exist|\bcoming soon"
    r"|\bor (?:equivalent|similar)|存在|如有|若有|如果有|可[选選]|待[创創建]"
    r"|§ ?(?:のよう|があれば)",
    "makes": r"\b(?:creat(?:e|es|ed|ing)|writ(?:e|es|ing|ten)|sav(?:e|es|ed|ing)|generate[sd]?"
    r"|outputs?|append\w*|produce[sd]?|emits?|store[sd]?|export(?:s|ed)?|dump|log(?:s|ged)?|records?"
    r"|add|copy|move|rename|mkdir|touch|archive[sd]?|persist\w*|download|scaffold|capture|put|new"
    r"|maintain|track)\b|[写寫]|生成|[创創]建|建立|保存|存[到入至]|[输輸]出|[记記][录錄]|[产產][生出]"
    r"|新增|追加|[归歸][档檔]|[复複][制製]",
    "made": r"^\W*(?:\w+ ){0,3}(?:auto-?)?(?:created|generated|written)|\b(?:create|you write)\b"
    r"|^\W*[をに](?:新規|作成|生成|保存|出力|追記|記録)",
    "reads": r"\b(?:re-?read|read|see|load|follow|consult|refer|run|per|according to|described"
    r"|defined|documented|details|use|using|from|delegate|format|template|rules|steps|guide)\b"
    r"|[读讀]|[见見]|[参參]考|[运執执]行",
    "points": r"(?:\b(?:read|see|load|follow|consult|refer to|per|(?:described|defined) in)"
    r"(?: (?:also|the|first))?|[读讀]取?|[见見]|[参參]考)\W*$",
    "past": r"\b(?:was|were|formerly|previously|used to|no longer|removed|deleted|renamed|moved"
    r"|replace[sd]|deprecated|retired|legacy|obsolete|old|supersede[sd]|migrated|merged|missing"
    r"|instead of|rather than|former)\b|已[删刪移废廢]|[旧舊]|不再|不要",
    "denied": r"\b(?:no|not|(?:never|don.t|do not) (?:use|create|recreate|in)|delete|remove)\W*$"
    r"|\bnot an?(?: \w+)?\W*$",
    "foreign": r"\b(?:that|their|other|another|target|user's|client's|upstream|each|any|site)"
    r" (?:repo|repository|project|codebase)",
    "project": r"\bproject(?:'s)?\W*$|\bproject root",
}
_ANOTHER_FOLDER = re.compile(
    r"(?<![\w/.:])(?:~|\$HOME|/Users/[\w.-]+|/home/[\w.-]+|/root|/opt|/srv|/var/www)/(?!\.)\w"
    r"|\bgit clone "
)
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)(?<!\d)[.!?]\**\s|。")
_PATHS = re.compile(r"`[^`]*+`|(?<!\S)[^\s/]*+/\S*")
_LIST_ITEM = re.compile(r"\s*+(?:[-*+|]|\d+[.)])\s")
_OPEN_TASK = re.compile(r"\s*+[-*+] \[ \] ")
_JUDGED_SAMPLE = re.compile(r"\W*+(?:good|bad|wrong|right|(?:in)?correct|avoid)\**:", re.I)
_SENTENCE = 300
_SECTION = 1500
_NEAR = 40


class Wording:
    """The words around a reference: its sentence, the lead-in of its list, and its heading."""

    def __init__(self, document: Document, reference: Reference) -> None:
        text, start, end = document.visible, reference.start, reference.end
        self._text, self._start = document.text, start
        *self._above, self._line = text[max(start - _SECTION, 0) : start].split("\n")
        line, wrapped = self._line, self._above[-1] if self._above else ""
        if not _LIST_ITEM.match(line) and wrapped.strip() and wrapped[0] not in "#|":
            line = f"{wrapped} {line}"
        self._rest = text[end : end + _SENTENCE].partition("\n")[0]
        self._before = _words(_SENTENCE_END.split(line[-_SENTENCE:])[-1])
        self._after = _words(_SENTENCE_END.split(self._rest)[0].lstrip("`"))
        headings = (above for above in reversed(self._above) if above.startswith("#"))
        self._heading = next(headings, "")

    @cached_property
    def _lead(self) -> str:
        if not _LIST_ITEM.match(self._line):
            return ""
        indent = len(self._line) - len(self._line.lstrip())
        for line in reversed(self._above):
            is_sibling = _LIST_ITEM.match(line) and len(line) - len(line.lstrip()) >= indent
            if line.strip() and not is_sibling:
                introduces = line.rstrip(" *").endswith((":", "\uff1a"))
                return _words(_SENTENCE_END.split(line[-_SENTENCE:])[-1]) if introduces else ""
        return ""

    def is_example(self) -> bool:
        if _JUDGED_SAMPLE.match(self._line):
            return True
        if self.is_pointer():
            return False
        return _says("example", self._before, self._lead) or "example" in self._heading.lower()

    def is_optional(self) -> bool:
        return _says("maybe", f"{self._lead} {self._before}§{self._after}")

    def is_of_the_past(self) -> bool:
        if DATE.search(self._heading) or DATE.search(_words(self._line[:_NEAR])):
            return True
        if self.is_pointer():
            return _says("past", self._before[-_NEAR // 2 :].rpartition(",")[2])
        near = self._before[-2 * _NEAR :], self._after[:_NEAR]
        return _says("past", *near) or _says("denied", self._before)

    def is_output(self) -> bool:
        """Whether the file is to be made. The nearest verb decides: in "read A, write B", B is."""
        if self.is_pointer():
            return False
        if _says("made", self._after[: 2 * _NEAR]):
            return True
        is_task = bool(_OPEN_TASK.match(self._line))  # with no verb, it names what is to be made
        for passage in (self._before, self._lead, "" if is_task else self._heading.lower()):
            made, read = _last("makes", passage), _last("reads", passage)
            if made != read:
                return made > read
        return is_task

    def is_input(self) -> bool:
        return _says("reads", self._before[-_NEAR:], self._lead)

    def is_pointer(self) -> bool:
        """Whether it comes just after "read", "see" or the like."""
        return _says("points", self._before[-_NEAR:])

    def names_another_project(self) -> bool:
        return _says("foreign", self._before, self._after, self._lead)

    def may_be_of_a_project(self) -> bool:
        """Whether its section names a folder elsewhere, or speaks of a project in general."""
        if _says("project", self._before):
            return True
        earlier = self._text[max(self._start - _SECTION, 0) : self._start]
        section = earlier.rpartition(f"{self._heading}\n")[2] if self._heading else earlier
        return bool(_ANOTHER_FOLDER.search(section + self._rest))


def _words(passage: str) -> str:
    return _PATHS.sub(" ", passage.rstrip("`")).lower().replace("\xa0", " ")


@cache
def _cue(name: str) -> re.Pattern[str]:
    """A cue's pattern. It is compiled late, as most writes have no missing path to explain."""
    return re.compile(_CUES[name])


def _says(cue: str, *passages: str) -> bool:
    return any(map(_cue(cue).search, passages))


def _last(cue: str, passage: str) -> int:
    return max((found.end() for found in _cue(cue).finditer(passage)), default=-1)
