"""A short, seeded fuzz of each parser. `make fuzz` runs a long one."""

import json
import tomllib

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from fuzz import parsers
from fuzz.parsers import SEEDS, parse
from reprogate import UsageError
from reprogate.project.config.project import load_project
from reprogate.project.files import decode

reusing_the_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
WORDS = st.sampled_from(
    [
        *(
            "",
            " ",
            "*",
            "~",
            "~nobody/x",
            "a",
            "a+b=1",
            "1.0",
            "cuda:9",
            "all",
            "x" * 300,
            "\0",
            "é",
        ),
        *("long-text", "long-text[", "dataset", "tokenizer-parity[own-rows]", "torch", "current"),
        *("python x {train}", "'", "m:f", "(", "a{99999999999}", "(" * 500, "../x", "8g"),
    ]
)
VALUES = st.recursive(
    WORDS | st.integers(-1, 2) | st.booleans(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=3,
)
KEYS = {
    "": ["devices", "scenarios", "baseline", "tokenizer", "timeout", "jobs"],
    "[targets.a]": ["command", "function", "refusal", "train", "text", "requires"],
    '[targets.b]\ncommand = "x {train}"': ["refusal", "train", "eval", "predictions", "label"],
    "[envs.a]": ["interpreter", "packages", "python", "requirements", "versions", "image"],
    "[[exclude]]": ["scenario", "target", "env", "device"],
}


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml(key)} = {toml(each)}" for key, each in value.items()) + "}"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)


@st.composite
def configs(draw):
    table = draw(st.sampled_from(list(KEYS)))
    pairs = draw(st.dictionaries(st.sampled_from(KEYS[table]), WORDS | VALUES, max_size=2))
    return "\n".join([table, *(f"{key} = {toml(value)}" for key, value in pairs.items())]).encode()


def words_in(value):
    if isinstance(value, dict):
        return [*value, *words_in(list(value.values()))]
    return [word for each in value for word in words_in(each)] if type(value) is list else [value]


def check_config(content, folder):
    """It holds just what was written, or one line names the file or something in it."""
    file = folder / "reprogate.toml"
    try:
        parsers.config(content, folder)
    except UsageError as error:
        (line,) = str(error).splitlines()
        if str(file) not in line:
            words = [w for w in words_in(tomllib.loads(decode(content))) if isinstance(w, str)]
            # A selector, id[variant], may be named whole or by the part that is wrong.
            parts = [part for word in words for part in word.removesuffix("]").split("[", 1)]
            assert any(repr(w) in line or f"scenario {w} runs" in line for w in words + parts), line
        return False
    held = load_project(file).config.model_dump(exclude_unset=True)
    assert held == tomllib.loads(decode(content))
    return True


def check_data(content, folder):
    """It has some rows, but no more than lines or records, or one line names the file."""
    try:
        described = parsers.data(content, folder)
    except UsageError as error:
        (line,) = str(error).splitlines()
        assert line.startswith(str(folder / "rows"))
        return False
    assert 1 <= int(described.split()[0]) <= max(len(content.splitlines()), content.count(b"{"))
    return True


def check_log(content, folder):
    """Each diagnosis points to lines that the log has, or one line says why it is no log."""
    try:
        diagnoses = parsers.log(content, folder)
    except UsageError as error:
        (line,) = str(error).splitlines()
        assert line.startswith(("log is binary", "log is empty"))
        return False
    for each in diagnoses:
        assert each["fault"] in parsers.catalogue().faults
        assert len(each["evidence"]) == len(each["lines"]) > 0
        assert 1 <= min(each["lines"]) <= max(each["lines"]) <= len(content.splitlines())
    return True


CHECKS = {"config": check_config, "data": check_data, "log": check_log}


@pytest.mark.parametrize("name", SEEDS)
@reusing_the_folder
@given(data=st.data())
def test_damaged_input_is_read_or_refused(name, data, tmp_path):
    seed = data.draw(st.sampled_from(SEEDS[name]))
    at, cut = data.draw(st.integers(0, len(seed))), data.draw(st.integers(0, 8))
    assert parse(name, seed, tmp_path)
    assert CHECKS[name](seed, tmp_path)
    CHECKS[name](seed[:at] + data.draw(st.binary(max_size=8)) + seed[at + cut :], tmp_path)


@settings(reusing_the_folder, max_examples=500)
@given(configs())
@example(b'jobs = 2\nscenarios = ["long-text"]\n[envs.a]\nversions = {"a" = ["1.0"]}')
def test_any_config_is_read_or_refused(tmp_path, content):
    accepted = check_config(content, tmp_path)
    if not content.strip():
        assert accepted


@pytest.mark.parametrize("pattern", ["a{99999999999}", "(" * 5000], ids=["count", "depth"])
def test_a_pattern_that_overflows_the_compiler_is_refused(pattern, tmp_path):
    content = f'[targets.a]\ncommand = "x {{train}}"\nrefusal = "{pattern}"'
    with pytest.raises(UsageError, match=r"targets\.a\.refusal: not a regular expression"):
        parsers.config(content.encode(), tmp_path)
