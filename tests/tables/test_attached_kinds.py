import pytest
from harness import Chat
from workbooks import xlsx

from selfmod.errors import SetupError

ROWS = [["what", "cost"], ["tea", 3], ["jam", 4]]
CARD = "BEGIN:VCARD\r\nVERSION:3.0\r\nFN:{}\r\nEND:VCARD\r\n"
EVENT = "BEGIN:VEVENT\r\nUID:{0}\r\nDTSTART:20990105T090000\r\nSUMMARY:{0}\r\nEND:VEVENT\r\n"
FILES = {
    "a.tsv": "what\tcost\ntea\t3\njam\t4\n",
    "a.json": '[{"what": "tea"}, {"what": "jam"}]',
    "a.xlsx": xlsx(ROWS),
    "a.vcf": CARD.format("tea") + CARD.format("jam"),
    "a.ics": f"BEGIN:VCALENDAR\r\n{EVENT.format('tea')}{EVENT.format('jam')}END:VCALENDAR\r\n",
    "a.md": "- tea\n- jam\n",
    "a.txt": "what;cost\ntea;3\njam;4\n",
}


@pytest.fixture
def attach(tmp_path):
    def attach(name, content):
        chat = Chat(tmp_path / "memory" / "program.py", "notes = []\n")
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        chat.session.attach(tmp_path / name)
        return chat

    return attach


@pytest.mark.parametrize("name", FILES)
def test_each_kind_is_shown_and_imported(attach, name):
    chat = attach(name, FILES[name])
    outcome = chat.say(f'import_file("{name}", into="things")')
    assert "jam" in chat.model.prompts[0].messages[-1].full_text
    assert outcome.status == "saved", outcome
    assert ["jam" in str(thing) for thing in chat.value("things")] == [False, True]


def test_every_sheet_is_shown_and_one_can_be_chosen(attach):
    chat = attach("a.xlsx", xlsx(sheets={"May": ROWS, "June": [ROWS[0], ["figs", 5]]}))
    shown = "Sheet: May\nwhat,cost\ntea,3\njam,4\nSheet: June\nwhat,cost\nfigs,5\n"
    assert chat.session.attached[0].text == shown
    chat.say('import_file("a.xlsx", "things", sheet="June")')
    assert chat.value("things") == [{"what": "figs", "cost": 5}]


def test_a_damaged_workbook_is_refused(attach):
    with pytest.raises(SetupError, match=r"Cannot attach .*damaged"):
        attach("a.xlsx", xlsx(ROWS)[:200])


def test_a_long_text_file_is_cut_only_if_it_is_a_table(attach):
    table = attach("a.txt", "what;cost\n" + "tea;3\n" * 5_000).session.attached[0]
    assert "5,000 rows" in table.presented and len(table.text) < 5_000
    letter = "Dear Ann,\n\n" + "It rained, so we stayed in.\nWe read.\n" * 1_000
    assert attach("b.txt", letter).session.attached[0].text == letter
