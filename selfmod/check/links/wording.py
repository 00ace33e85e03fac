"""What the words next to a path say of it, in English, Chinese and a little Japanese.

A cue counts only where it is about the path itself. The same word elsewhere in the sentence says
nothing: "use the old template in `a.md`" still needs `a.md`.
"""

import re
from functools import cache

from selfmod.check.links.roles import DATE
from selfmod.check.markdown.document import Document
from selfmod.check.markdown.references import Reference

_CUES = {  # § stands for the path, and ¶ for any other
    "example": r"(?:\be\.g\b|\bfor (?:example|instance)|\bexamples?\**[:(]|\bsuch as|\blike(?!,)"
    r"|例如|比如|範例|示例|例|如)(?:\W|\b(?:or|and|an?|the|in)\b)*§|\be\.g\.[^()]*§|§ ?のよう"
    r"|^\W*(?:good|bad|wrong|right|(?:in)?correct|examples?)\**:",
    "optional": r"\b(?:if|when|unless|once|whether)\b[^,;§]{0,40}+§\W*"
    r"(?:(?:is|are|does|not|doesn.t|already|still|file) )*"
    r"(?:exists?|present|available|missing|absent|found)\b"
    r"|§[^§¶;]{0,30}\b(?:if|when|where) (?:(?:it|they|one)\S* )?(?:is |are )?(?:not )?"
    r"(?:exists?|present|available|missing|absent|any)\b|\bif there is an?\W*§|\bany\W*§"
    r"|\bif (?:present|available|they exist)\W*§|\boptional(?:ly)?(?: \w+)?\W*§"
    r"|§.{0,20}\b(?:optional|git-?ignored|not yet|planned|tbd)\b"
    r"|存在|如有|若有|如果有|可[选選]|待[创創建]|§ ?があれば",
    "gone": r"§[\W¶]*(?:(?:and|files?|is|are|was|were|has|have|been|now)\W+)*"
    r"(?:removed|deleted|renamed|moved|deprecated|retired|no longer|(?:does|do)(?: not|n.t) exist"
    r"|已[删刪移废廢迁遷])|(?:\b(?:no|not(?: an?(?: \w+)?)?"
    r"|(?:never|don.t|do not) (?:use|(?:re)?create)|deleted?"
    r"|removed?|formerly|previously|replace[sd]|supersedes|instead of|rather than"
    r"|(?:moved|renamed|migrated) from)|已[删刪]除?|不再|不要)(?:\W|\b(?:or|and)\b)*§",
    "created": r"(?:\b(?:creates?|writes?|generates?|produces?|scaffold|add|mkdir(?: -p)?|touch"
    r"|tee)(?: (?:an?|the|new|file|script|folder|directory))*|[创創]建|建立|新[增建]|生成)"
    r"(?:\W|\band\b)*§|\s>>? ?[\"']?§|\b(?:cp|mv) (?:-\w+ )?\S+ §"
    r"|§\W*(?:(?:is|are|will be|you) )?(?:auto-?)?(?:created|generated|write|create it)\b"
    r"|§\W*[をに](?:新規|作成|生成)",
    "written": r"\b(?:creat|writ|sav|generat|output|append|stor|export|dump|log|record|add|cop[iy]"
    r"|mov|archiv|persist|download|captur|put|track|cach)(?:e?s|e|g?ed|ten|ing)?\b"
    r"(?:(?!\b(?:in|is|are|from|using|with|per|according|\w+ed in)\b)[^,;§])*"
    r"(?:\b(?:to|in|into|at|as|under)\b|→)(?:\W|\b(?:the|an?|or|and|file)\b)*§"
    r"|(?:\b(?:outputs?|logs?|state|cache|writes|saves?)(?: \w+)?\W*[:|]|\s-o|--out[\w-]*)\W*§"
    r"|(?:[写寫]|保存|存[到入至]|[输輸]出|[记記][录錄]|[产產][生出]|追加|[归歸][档檔])[^§¶]{0,12}§"
    r"|§\W*[をに](?:保存|出力|追記|記録)",
    "used": r"(?:\b(?:read|see|load|follow|consult|refer to|per|(?:described|defined) in|run|use"
    r"|python3?|bash|node)(?: (?:also|the|first))?|[读讀]取?|[见見]|[参參]考|[运執执]行)[^\w¶]*§",
    "foreign": r"\b(?:that|their|other|another|target|upstream|each|any) (?:repo|project|codebase)"
    r"|\bproject(?:'s| root)?(?:\W|\b(?:as|and|any)\b)*§",
}
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)(?<!\d)[.!?]\**\s|。")
_OTHER_PATH = re.compile(r"`[^`\s]*+`|(?<![\w./~-])[\w.~-]*+/[\w./-]*+", re.ASCII)
_OWN_START = re.compile(r"(?<![\w./~${}-])[\w./~${}-]*+\Z", re.ASCII)
_LIST_ITEM = re.compile(r"\s*+(?:[-*+|]|\d+[.)])\s")
_SENTENCE = 200
_SECTION = 1500
_NEAR = 40


class Wording:
    """The words around a reference: its sentence, the lead-in of its list, and its heading."""

    def __init__(self, document: Document, reference: Reference) -> None:
        start, end = reference.start, reference.end
        text = document.text if document.visible[start].isspace() else document.visible
        *above, self._line = text[max(start - _SECTION, 0) : start].split("\n")
        line, wrapped = self._line, above[-1] if above else ""
        if not _LIST_ITEM.match(line) and wrapped[:1].isalpha():
            line = f"{wrapped} {line}"
        before = _OWN_START.sub("", _SENTENCE_END.split(line[-_SENTENCE:])[-1])
        after = _SENTENCE_END.split(text[end : end + _SENTENCE].partition("\n")[0])[0]
        before, after = _words(before.rstrip("`")), _words(after.lstrip("`"))
        self._passages = [f"{before}§{after}"]
        if lead := _lead_in(above, self._line):
            self._passages.append(f"{lead} {before}§")
        headings = document.visible[max(start - _SECTION, 0) : start].rpartition("\n#")
        self._heading = headings[2].partition("\n")[0].lower() if headings[1] else ""

    def says(self, cue: str) -> bool:
        return any(map(_cue(cue).search, self._passages))

    def is_example(self) -> bool:
        return self.says("example") or ("example" in self._heading and not self.says("used"))

    def is_of_the_past(self) -> bool:
        """Whether it is in a dated entry or a finished task, or is said to be gone."""
        is_entry = DATE.search(self._heading) or DATE.search(_words(self._line[:_NEAR]))
        return bool(is_entry) or "[x] " in self._line[:_NEAR] or self.says("gone")


def _lead_in(above: list[str], item: str) -> str:
    """The sentence that introduces a list with a colon."""
    if not _LIST_ITEM.match(item):
        return ""
    indent = len(item) - len(item.lstrip())
    for line in reversed(above):
        is_sibling = _LIST_ITEM.match(line) and len(line) - len(line.lstrip()) >= indent
        if line.strip() and not is_sibling:
            introduces = line.rstrip(" *").endswith((":", "\uff1a"))
            return _words(_SENTENCE_END.split(line[-_SENTENCE:])[-1]) if introduces else ""
    return ""


def _words(passage: str) -> str:
    return _OTHER_PATH.sub("¶", passage.replace("§", " ")).lower().replace("\xa0", " ")


@cache
def _cue(name: str) -> re.Pattern[str]:
    """A cue's pattern. It is compiled late, as most writes have no missing path to explain."""
    return re.compile(_CUES[name])
