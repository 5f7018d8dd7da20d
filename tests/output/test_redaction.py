import pytest

from reprogate.output.privacy.private_rows import PrivateRows
from reprogate.runtime.redaction import redact

TEXTS = [
    "Dear Ms Okonkwo,\nyour biopsy result came back on Tuesday",
    "write to jo.okonkwo@clinic.example about case AB123456",
    "call me",
    "检查结果已经出来了请尽快回电",
]
ROWS = PrivateRows(TEXTS, ["oncology", "None", "1"])


@pytest.mark.parametrize(
    "message",
    [
        f"could not convert {TEXTS[0]!r}",
        "3    Dear Ms Okonkwo,\\nyour biopsy result ca...",
        "KeyError: 'okonkwo'",
        "bad address jo.okonkwo@clinic.example",
        "no record of AB123456",
        "too short: call me",
        "unknown class oncology",
        "cannot encode 检查结果已经出来了",
        "tokens ['your', 'biopsy', 'result']",
    ],
)
def test_data_is_hidden(message):
    hidden = ROWS.hide(message).lower()
    assert "<data>" in hidden
    for private in ("okonkwo", "biopsy", "ab123456", "call me", "oncology", "检查"):
        assert private not in hidden


@pytest.mark.parametrize(
    "message",
    ["Target 4294967295 is out of bounds.", "lost class 'None'", "your result came up: 1"],
)
def test_the_error_itself_stays(message):
    assert ROWS.hide(message) == message


def test_secrets_are_hidden(monkeypatch):
    environ = {"HF_TOKEN": "hf_abcdef", "TOKENIZERS_PARALLELISM": "false!", "CACHE_KEY": "postgres"}
    for name, value in environ.items():
        monkeypatch.setenv(name, value)
    text = "hf_abcdef false! /home/me postgres://me:pw@db/x"
    assert redact(text) == "<secret> false! /home/me postgres://<secret>@db/x"


@pytest.mark.parametrize(
    ("option", "shown"),
    [
        ("home", "~/x /srv/adam /home/bo/y ada --api-key k1"),
        ("user", "/srv/USER/x /srv/adam /home/USER/y USER --api-key k1"),
    ],
)
def test_each_option_hides_its_own_part(monkeypatch, option, shown):
    monkeypatch.setenv("HOME", "/srv/ada")
    monkeypatch.setenv("LOGNAME", "ada")
    assert redact("/srv/ada/x /srv/adam /home/bo/y ada --api-key k1", **{option: True}) == shown
