"""The manual's examples run."""

import re
import shlex
from pathlib import Path

import pytest

import optviz
from optviz.cli import main
from optviz.experiment.model import ProblemSpec
from optviz.experiment.reading import from_text
from optviz.experiment.run import Run
from optviz.experiment.view import View

ROOT = Path(__file__).parents[1]
MANUAL = "\n".join(
    page.read_text("utf-8") for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
)


def examples(language):
    found = re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)
    return pytest.mark.parametrize("example", found, ids=range(len(found)))


@examples("python")
def test_python_examples_write_their_files(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(example, {})
    assert {file.name for file in tmp_path.iterdir()} == set(re.findall(r'"(\w+\.\w+)"', example))


@examples("toml")
def test_experiment_examples_run(example):
    experiment = from_text(example)
    assert len(optviz.run(experiment).runs) == len(experiment.run)


@pytest.mark.parametrize("line", re.findall(r"(?m)^optviz (presets$|run [a-z].*)", MANUAL))
def test_commands_succeed(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(shlex.split(line)) == 0


@pytest.mark.parametrize("section", [ProblemSpec, Run, View])
def test_every_key_is_described(section):
    assert [key for key in section.model_fields if not re.search(rf"`{key}\b", MANUAL)] == []
