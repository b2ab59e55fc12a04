"""The examples in the README and the API page run as they stand."""

import re
import shlex

import pytest

from whyrec import Explanation
from whyrec.cli import main
from whyrec.locations import get_app_root


def read_code_blocks(page, language):
    text = (get_app_root() / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", ["README.md", "docs/api.md", "docs/your-model.md"])
def test_python_examples(page, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for block in read_code_blocks(page, "python"):
        exec(block, namespace)
    explanations = [value for value in namespace.values() if isinstance(value, Explanation)]
    assert explanations
    for explanation in explanations:
        total = explanation.base + explanation.contributions["effect"].sum()
        assert total == pytest.approx(explanation.output, abs=1e-4)


@pytest.mark.parametrize("page", ["README.md", "docs/cli.md"])
def test_command_examples(page, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = [line for block in read_code_blocks(page, "sh") for line in block.splitlines()]
    commands = [
        shlex.split(line, comments=True)[1:] for line in lines if line.startswith("whyrec ")
    ]
    commands = [command for command in commands if command[0] != "app"]
    assert len(commands) >= 3 and all(main(command) == 0 for command in commands)


def test_doc_links_resolve():
    for page in (get_app_root() / "README.md", *(get_app_root() / "docs").glob("*.md")):
        prose = re.sub(r"`.*?`", "", page.read_text("utf-8"))
        for target in re.findall(r"\]\((?!http)([^)#]+)", prose):
            assert (page.parent / target).exists(), (page.name, target)


def test_comparison_examples(home):
    namespace = {}
    for block in read_code_blocks("docs/comparing.md", "python"):
        exec(block, namespace)
    assert "interest" in set(namespace["segment"].reasons["kind"])


def test_list_examples(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for block in read_code_blocks("docs/lists.md", "python"):
        exec(block, namespace)
    assert "policy" in set(namespace["fixed"].explain("7", "129005").reasons["kind"])
    assert "would not have listed" in namespace["served_audit"].findings[0]
