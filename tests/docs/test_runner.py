import pytest

from tests.docs.runner import Page, blocks_in


def test_commands_are_found_however_they_are_written():
    page = (
        "```sh\npip install tbbridge\n# tbbridge no\ntbbridge a \\\n  b\nx | .venv/bin/tbbridge c\n```\n"
        "- item\n  ```console\n  $ python -m tbbridge d\n  tbbridge 0.1\n  ```\n```text\ntbbridge SOURCE\n```\n"
        "\n    tbbridge ls e\n\nSee `tbbridge ls`, `tbbridge ls SOURCE` and `tbbridge ls f`.\n"
    )
    assert [[(command.text, *command.shown_output) for command in block] for block in blocks_in(page)] == [
        [("tbbridge a b",), ("x | .venv/bin/tbbridge c",)],
        [("python -m tbbridge d", "tbbridge 0.1")],
        [("tbbridge ls e",)],
        [("tbbridge ls f",)],
    ]


def test_a_command_without_a_check_of_its_own_is_noticed(tmp_path):
    (tmp_path / "page.md").write_text("```\ntbbridge ls a\ntbbridge ls b\ntbbridge formats\n```\n")
    page = Page(tmp_path / "page.md")
    for text in ("ls", "undo"):
        page.check(text)(print)
    assert page.unpaired() == ["ls", "tbbridge formats", "undo"]


def test_output_that_a_page_shows_must_be_real(tmp_path):
    (tmp_path / "page.md").write_text("```\n$ tbbridge --version\ntbbridge 0.0.0\n```\n")
    page = Page(tmp_path / "page.md")
    page.check("--version")(print)
    with pytest.raises(AssertionError, match=r"0\.0\.0"):
        page.run(page.blocks[0])
