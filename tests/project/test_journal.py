import pytest

from reprogate.project.journal import Journal


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "reprogate"


def journal(inputs=b"inputs"):
    return Journal("kind", inputs, dict[str, bool])


def saved():
    first = journal()
    first.entries["a"] = True
    first.save()
    return first


def test_only_the_same_inputs_get_the_entries_until_they_are_discarded(cache):
    first = saved()
    assert (journal().entries, journal(b"other").entries) == ({"a": True}, {})
    first.discard()
    assert list(cache.glob("kind/*")) == []


@pytest.mark.parametrize("content", [b'{"a": tr', b'["a"]', b"\xff"])
def test_a_damaged_one_is_empty(cache, content):
    saved()
    (file,) = cache.glob("kind/*")
    file.write_bytes(content)
    assert journal().entries == {}


def test_one_that_cannot_be_written_still_works_in_memory(cache):
    cache.write_text("a file where its folder should be")
    assert (saved().entries, journal().entries) == ({"a": True}, {})
