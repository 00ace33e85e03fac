"""The config file: what it sets, and that a mistake in it is named with its cure."""

import pytest

from selfmod.config import Config, StatedPrice, price_line, read_config
from selfmod.errors import SetupError
from selfmod.paths import config_file


def config_of(text, encoding="utf-8"):
    config_file().parent.mkdir(parents=True, exist_ok=True)
    config_file().write_bytes(text.encode(encoding))
    return read_config()


def test_no_file_means_the_defaults():
    assert read_config() == Config()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_every_setting(encoding):
    text = (
        'format = 1\r\nmodel = "é"\nbase_url = "http://localhost"\n'
        'context_tokens = 8_000\nprompt = "small"\nspending_cap = 2\n'
    )
    assert config_of(text, encoding) == Config(
        model="é", base_url="http://localhost", context_tokens=8000, prompt="small", spending_cap=2
    )


def test_prices_stand_among_the_settings_or_under_a_heading():
    name = 'cmd:./é.sh "a\\b"'
    lines = [price_line(name).replace("DOLLARS", "2"), 'model = "a"', '[prices."openai:b-1.5"]']
    config = config_of("\n".join([*lines, "input = 1", "output = 0", "cached_input = 0.5"]))
    assert config.prices == {name: StatedPrice(2, 2, 2), "openai:b-1.5": StatedPrice(1, 0, 0.5)}
    assert config.model == "a"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model = 3", "`model` must be text in quotes"),
        ("base_url = 2027-01-01", "`base_url` must be text in quotes"),
        ("[model]", "`model` must be text in quotes"),
        ('context_tokens = "8000"', "`context_tokens` must be a whole number above 0"),
        ("context_tokens = 8000.0", "`context_tokens` must be a whole number"),
        ("context_tokens = true", "`context_tokens` must be a whole number"),
        ("context_tokens = 0", "`context_tokens` must be a whole number"),
        ("spending_cap = -0.5", "`spending_cap` must be a number of dollars above 0"),
        ("spending_cap = nan", "`spending_cap` must be a number of dollars"),
        ("spending_cap = true", "`spending_cap` must be a number of dollars"),
        ('prompt = "tiny"', '`prompt` must be "full" or "small"'),
        ("format = 2\nnew = 1", "format 2 is newer than this selfmod; upgrade"),
        ('modle = "a"', "`modle` is not a setting; the settings are format, model, base_url, "),
        ("prices = 3", "`prices` must have a line for each model: prices."),
        ("prices.a = 0", 'the price of `a` must be written as prices."a" = { input = '),
        ("prices.a = {input = 1}", "the price of `a` needs both `input` and `output`"),
        ("prices.a = {input = 1, ouput = 1}", "cannot have `ouput`; its parts are input, output"),
        ("prices.a = {input = 0, output = 0, cached_input = 1}", "cannot be more than `input`"),
        ("prices.qwen3.5 = {input = 0, output = 0}", 'needs quotes: prices."qwen3.5" = '),
        ('[prices]\nmodel = "a"', "`model` stands below a .prices. heading; move it above"),
        ('[prices.a]\ninput = 1\noutput = 1\nmodel = "a"', "`model` stands below"),
        *(
            (f"prices.a = {{input = 1, output = {wrong}}}", "`output` in the price of `a` must be")
            for wrong in ("-1", "nan", "inf", '"2"', "true", "[2]", "9" * 400)
        ),
        ("model = local", "Mend it as UTF-8 TOML"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(SetupError, match=rf"config\.toml: .*{message}"):
        config_of(text)
