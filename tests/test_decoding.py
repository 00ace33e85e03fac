import pytest

from selfmod.decoding import decode

PRICES = "".join(f"2025-01-0{day},café,£{day}.50\r\n" for day in range(1, 9))


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("utf-8", ""),
        ("utf-8", "\x1b[1mé\x1a"),
        ("utf-8", "\ufeffcafé\r\n"),
        ("utf-16-le", "\ufeffcafé"),
        ("utf-16-be", "\ufeffcafé"),
        ("utf-32-le", "\ufeffcafé"),
        ("utf-32-be", "\ufeffcafé"),
        ("utf-16-le", "item,count\nmilk,2\n"),
        ("cp1252", PRICES),
        ("cp1252", "x" * 300_000 + " crème brûlée"),
        ("cp1251", "Москва, Привет, как дела"),
        ("cp932", "品名,金額\n牛乳,200\nりんご,100\n"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_text_is_read_and_gives_the_same_bytes_back(encoding, text):
    decoded = decode(content := text.encode(encoding))
    assert decoded.text == text
    assert decoded.text.encode(decoded.encoding) == content


@pytest.mark.parametrize(
    "content", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", bytes(range(256)), b"a\0\0\0\0b"]
)
def test_a_binary_file_is_not_text(content):
    assert decode(content) is None


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (b"\xef\xbb\xbftea\ncaf\xe9", "tea\ncaf\ufffd"),
        ("\ufefftea".encode("utf-16-le")[:-1], "te\ufffd"),
        ("crème brûlée".encode() + b"\xff", "crème brûlée\ufffd"),
        ("crème".encode("cp1252"), "crème"),
    ],
)
def test_a_lenient_reading_loses_only_the_damaged_bytes(content, text):
    assert decode(content, lenient=True).body == text


def test_a_damaged_file_that_is_marked_as_utf8_is_not_read_as_a_code_page():
    assert decode("\ufeffcrème".encode() + b"\xe9") is None


def test_a_guessed_code_page_is_named_with_a_word():
    note = decode("Call Müller, today".encode("cp1252")).guess_note("a.txt")
    assert note == 'a.txt is not UTF-8, and was read as cp1252, as in "Müller".'
    assert decode("Call Müller".encode("utf-16")).guess_note() == ""
