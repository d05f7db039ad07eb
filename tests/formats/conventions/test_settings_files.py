"""Reading one file of settings."""

import math
from pathlib import Path

import pytest

from tbbridge import Reporter, storage
from tbbridge.formats.conventions.settings import read_settings
from tbbridge.formats.inputs import Context


def read(text, name="a.yaml", encoding="utf-8"):
    Path(name).write_text(text, encoding)
    reporter = Reporter()
    return read_settings(storage.file_at(name), Context(reporter, {})), [each.message for each in reporter.notices]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-3", 0.001),
        ("'1e-3'", "1e-3"),
        ("10_000", 10000),
        ("20240131_0915", "20240131_0915"),
        ("2024-01-31", "2024-01-31"),
        ("007", "007"),
        ("-.inf", -math.inf),
        ("True", True),
        ("", "null"),
        ("!!python/tuple [1, b]", '[1, "b"]'),
        ("!!python/name:torch.nn.ReLU ''", "!!python/name:torch.nn.ReLU"),
        ("!!python/object/apply:os.mkdir [made]", '!!python/object/apply:os.mkdir ["made"]'),
    ],
)
def test_values(text, value):
    settings, messages = read(f"on: {text}")
    assert (repr(settings), messages) == (repr({"on": value}), [])
    assert not Path("made").exists()


def test_objects_aliases_and_merges():
    text = (
        "a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}\nc: &c !!python/object:m.Net {parent: *c}\nd: !Dict {dictitems: {z: 4}}"
    )
    assert read(text)[0] == {
        "a.x": 1,
        "a.y": 2,
        "b.x": 1,
        "b.y": 3,
        "d.z": 4,
        "c._tag_": "!!python/object:m.Net",
        "c.parent": "*c",
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings(encoding):
    assert read("name: 模型", encoding=encoding) == ({"name": "模型"}, [])


def test_only_a_whole_file_of_wrapped_values_is_unwrapped():
    assert read("a: {value: {b: 1}, desc: null}")[0] == {"a.b": 1}
    assert read("a: {value: 1}\nb: 2")[0] == {"a.value": 1, "b": 2}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
REFUSED = {
    "values": ("a.yaml", BOMB),
    "levels deep": ("a.yaml", "a:\n " + "- " * 100_000),
    "too deeply": ("a.json", "[" * 100_000),
    "larger than": ("a.yaml", "a: " + "x" * 1_000_000),
    "too long": ("a.json", '{"' + "k" * 100_000 + '": {' + ",".join(f'"{n}": 1' for n in range(9000)) + "}}"),
    "YAML in line 2": ("a.yaml", "a: 1\nb: c: d"),
    "JSON in line 2": ("a.json", '{\n"a": '),
    "forbids": ("a.yaml", "a: \0\1"),
    "no names": ("a.yaml", "- 1"),
    "several": ("a.yaml", "a: 1\n---\na: 2"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals(cause):
    name, text = REFUSED[cause]
    settings, (message,) = read(text, name)
    assert not settings
    assert cause in message
