"""A short, seeded fuzz of each parser. `make fuzz` runs a long one."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fuzz.parsers import SEEDS, parse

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


@pytest.mark.parametrize("name", SEEDS)
@reusing_the_folder
@given(data=st.data())
def test_damaged_input_is_read_or_refused(name, data, tmp_path):
    seed = data.draw(st.sampled_from(SEEDS[name]))
    at, cut = data.draw(st.integers(0, len(seed))), data.draw(st.integers(0, 8))
    assert parse(name, seed, tmp_path)
    parse(name, seed[:at] + data.draw(st.binary(max_size=8)) + seed[at + cut :], tmp_path)


@settings(reusing_the_folder, max_examples=500)
@given(configs())
def test_any_config_is_read_or_refused(tmp_path, content):
    assert parse("config", content, tmp_path) or content.strip()


@pytest.mark.parametrize("pattern", ["a{99999999999}", "(" * 5000], ids=["count", "depth"])
def test_a_pattern_that_overflows_the_compiler_is_refused(pattern, tmp_path):
    content = f'[targets.a]\ncommand = "x {{train}}"\nrefusal = "{pattern}"'
    assert not parse("config", content.encode(), tmp_path)
