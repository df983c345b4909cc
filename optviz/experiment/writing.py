"""Writes an experiment into the text it came from, so that comments and layout survive."""

from collections.abc import MutableMapping
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import AoT, Array, Comment, Item, Table, Whitespace

from optviz.experiment.model import FORMAT, Experiment
from optviz.experiment.reading import from_text
from optviz.files import replacing


def save(experiment: Experiment, path: Path) -> None:
    text = to_text(experiment)
    with replacing(path) as draft:
        draft.write_bytes(text.encode())


def to_text(experiment: Experiment) -> str:
    original = experiment.original_text
    before = from_text(original).content() if original else {}
    after = {**experiment.content(), "format": FORMAT}
    document = tomlkit.parse(original.replace("\r\n", "\n"))
    _update(document, before, after, depth=0)
    text = tomlkit.dumps(document)
    return text.replace("\n", "\r\n") if "\r\n" in original else text


def _update(
    table: MutableMapping[str, Any], before: dict[str, Any], after: dict[str, Any], depth: int
) -> None:
    """Change in `table` only what differs between `before` and `after`."""
    for key in before.keys() - after.keys():
        del table[key]
    for key, value in after.items():
        old = before.get(key)
        if _same(old, value):
            continue
        if key == "run" and depth == 0 and old and value:
            _update_runs(table[key], old, value)
        elif (
            isinstance(table.get(key), dict)
            and isinstance(value, dict)
            and _keeps_order(old, value)
        ):
            _update(table[key], old or {}, value, depth + 1)
        else:
            table[key] = _item(_short(value) if depth else _shortened(key, value), depth)


def _same(old: Any, new: Any) -> bool:
    return bool(old == new) and (not isinstance(new, dict) or _keeps_order(old, new, deep=True))


def _keeps_order(old: Any, new: dict[str, Any], deep: bool = False) -> bool:
    """The order of `start` is the order of the variables, so it counts as content."""
    if deep:
        return list(old) == list(new) and all(_same(old[key], new[key]) for key in new)
    kept = [key for key in old or () if key in new]
    is_section = "start" in new or "method" in new or "value" in new
    return is_section or list(new)[: len(kept)] == kept


def _short(value: Any) -> Any:
    """A parameter with nothing but a value is written as the bare number."""
    if isinstance(value, dict) and list(value) == ["value"]:
        return (
            int(value["value"])
            if abs(value["value"]) < 1e15 and value["value"] % 1 == 0
            else value["value"]
        )
    return value


def _shortened(key: str, value: Any) -> Any:
    return {name: _short(item) for name, item in value.items()} if key == "parameters" else value


def _item(value: Any, depth: int) -> Any:
    if isinstance(value, str) and "\n" in value and "\r" not in value:
        return tomlkit.string(value, multiline=True)
    if isinstance(value, dict):
        table = tomlkit.inline_table() if depth else tomlkit.table()
        table.update({key: _item(item, depth + 1) for key, item in value.items()})
        return table
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return AoT([_item(run, 0) for run in value])
    return value


def _update_runs(tables: AoT | Array, before: list[Any], after: list[Any]) -> None:
    """Match runs by content, so that a comment stays with its run when others come and go."""
    depth = int(isinstance(tables, Array))
    keys = [[repr({**run, "colour": 0, "hidden": 0}) for run in runs] for runs in (before, after)]
    for _, i1, i2, j1, j2 in reversed(SequenceMatcher(None, *keys, autojunk=False).get_opcodes()):
        paired = min(i2 - i1, j2 - j1)
        for i in reversed(range(i1 + paired, i2)):
            _remove_run(tables, i)
        for j in reversed(range(j1 + paired, j2)):
            tables.insert(i1 + paired, _item(after[j], depth))
        for offset in range(paired):
            _update(tables[i1 + offset], before[i1 + offset], after[j1 + offset], depth=1)


def _remove_run(tables: AoT | Array, index: int) -> None:
    """The comments that end a run's table head the next one, and must outlive it."""
    trailing: list[Item] = []
    if isinstance(tables[index], Table):
        for _, item in reversed(tables[index].value.body):
            if not isinstance(item, Comment | Whitespace):
                break
            trailing.insert(0, item)
    del tables[index]
    if any(isinstance(item, Comment) for item in trailing) and len(tables):
        text = "".join(item.as_string() for item in trailing)
        if index:
            tables[index - 1].add(tomlkit.ws(text))
        else:
            tables[0].trivia.indent = text.lstrip("\n") + tables[0].trivia.indent
