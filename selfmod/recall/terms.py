"""Text to the terms that are indexed and searched, in any script.

FTS5's own tokenizer takes a Chinese sentence for one word and splits a Hindi word at its vowels.
So text is split here, and FTS5 only stems the terms.
"""

import re
import unicodedata
from functools import cache, lru_cache
from itertools import pairwise

MOST_QUERY_TERMS = 64
_HAN = "\u3005\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af"
_KANA = "\u3041-\u30ff"
_HANGUL = "\uac00-\ud7a3"
_SOUTHEAST_ASIAN = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese and Khmer
_UNSPACED = f"{_HAN}{_KANA}{_HANGUL}{_SOUTHEAST_ASIAN}"
# Compiled only when they are needed, because ranges this wide are slow to compile.
_RUNS = f"([{_HAN}{_KANA}]+|[{_HANGUL}]+|[{_SOUTHEAST_ASIAN}]+)|([^ {_UNSPACED}]+)"
_ONE_HAN, _ONE_HANGUL = f"[{_HAN}]", f"[{_HANGUL}]"
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_ASCII_TERMS = bytes(  # a table: lower case, and spaces for punctuation
    byte if byte == 0 or byte > 127 else ord(chr(byte).lower() if chr(byte).isalnum() else " ")
    for byte in range(256)
)
_LEADING_ZEROS = re.compile(" 0+(?=[^ ])")
_HIRAGANA = re.compile("[\u3041-\u309f]+")
# Accents, and the vowel points that Hebrew and Arabic are mostly written without.
_OPTIONAL_MARK = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u065f\u0670]")
_PLAIN_LETTERS = dict(zip("øłđðħ\u0131æœþ", [*"olddhi", "ae", "oe", "th"], strict=True))
_NAME = re.compile(r"(?<=[\w,] )[A-Z][a-z]+|\b[A-Z]{2,}\b")  # as in "ask Will" and "the US"
# Another language's word is here only if it means nothing in English: so not `van`, or `die`.
_STOP_WORDS = frozenset(
    """a about all also am an and any are as at be been being but by can could d did do does don for
    from had has have he her hers him his how i if in into is it its just ll m me many much my no
    not now of off on or our out re s she should so some t than that the their them then there these
    they this those to too up us ve was we were what when where which who whom whose why will with
    would you your add change delete list please remove tell
    das dem der ein eine einen habe ich ist mein meine meinem meinen meiner und wann welche welcher
    welches wer wie wo au aux ce dans de des du et je la le les mes ou qu quand que quel quelle qui
    un une cual cuando del donde el en es las los mi mis por quien una che di il qual meu minha een
    het mijn
    в где и как когда кто мои моя мне меня на у что я
    我 你 他 她 它 们 的 了 是 在 有 吗 呢 吧 什 么 哪 谁 这 那 个 和 要 私 何
    我的 我们 什么 怎么 哪里 是什 多少 私の 私は 何で""".split()  # noqa: SIM905, RUF001
)


def plain(text: str) -> str:
    """The text without case, accents or variant forms, and with spaces for its punctuation."""
    if text.isascii():
        return " ".join(_ASCII_WORD.findall(text.lower()))
    apart = unicodedata.normalize("NFKD", unicodedata.normalize("NFKC", text).casefold())
    return unicodedata.normalize("NFC", "".join(map(_plain_character, apart)))


@cache
def _plain_character(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Nd":
        return str(unicodedata.digit(character))
    if _OPTIONAL_MARK.match(character) or category == "Cf" or "\ufe00" <= character <= "\ufe0f":
        return " " if character == "\u200b" else ""  # with which Thai and Khmer may part words
    if category[0] in "LMN":
        return _PLAIN_LETTERS.get(character, character)
    return f" {character} " if category == "So" else " "


def terms(text: str) -> list[str]:
    """The text's terms, in order: words, and pairs of characters where a script has no spaces."""
    text = plain(text)
    if text.isascii():
        return [word.lstrip("0") or "0" for word in text.split()]
    found: list[str] = []
    for run, word in re.findall(_RUNS, text):
        found += _pieces(run) if run else [word.lstrip("0") or "0"]
    return found


def term_lines(texts: list[str]) -> str:
    """A line for each text, with its terms between spaces: " tea 3 ". Far quicker than `terms`."""
    text = " \0 ".join(texts)
    if text.count("\0") >= len(texts):
        text = " \0 ".join(text.replace("\0", " ") for text in texts)
    content = f" {text} ".encode(errors="surrogatepass").translate(_ASCII_TERMS)
    text = content.decode(errors="surrogatepass")
    if not text.isascii():
        words = text.split(" ")
        split = {word: _split(word) for word in set(words) if not word.isascii()}
        text = " ".join(map(split.get, words, words))
    while "  " in text:
        text = text.replace("  ", " ")
    return _LEADING_ZEROS.sub(" ", text).replace("\0", "\n")


@lru_cache(maxsize=10_000)
def _split(word: str) -> str:
    return " ".join(terms(word))


def _pieces(run: str) -> list[str]:
    """The terms of a run in which the words cannot be told apart."""
    letters: list[str] = []
    for character in run:
        if letters and unicodedata.category(character)[0] == "M":
            letters[-1] += character
        else:
            letters.append(character)
    pairs = [first + second for first, second in pairwise(letters)]
    if re.match(_ONE_HANGUL, run):  # a word with its endings, and the word may be one syllable
        return [run[0], *pairs]
    return [*re.findall(_ONE_HAN, run), *pairs] or letters


def query_terms(text: str) -> list[str]:
    """The terms that are worth searching for, each once."""
    names = set() if text.isupper() else {name.lower() for name in _NAME.findall(text)}
    found = [
        term for term in dict.fromkeys(terms(text)) if term in names or term not in _STOP_WORDS
    ]
    # Beside other Japanese, hiragana is mostly grammar.
    telling = [term for term in found if not _HIRAGANA.fullmatch(term)]
    return (telling or found)[:MOST_QUERY_TERMS]
