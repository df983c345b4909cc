"""Writes an experiment into the text it came from, so that comments and layout survive."""

import re
from pathlib import Path
from typing import Any

from optviz.errors import Key
from optviz.experiment import toml
from optviz.experiment.model import FORMAT, Experiment
from optviz.experiment.reading import from_text
from optviz.experiment.toml import Block, Entry, spell, spell_path
from optviz.files import replacing


def save(experiment: Experiment, path: Path) -> None:
    text = to_text(experiment)
    with replacing(path) as draft:
        draft.write_bytes(text.encode())


def to_text(experiment: Experiment) -> str:
    original = experiment.original_text
    before = from_text(original).content() if original else {}
    blocks = toml.blocks(original.replace("\r\n", "\n"))
    if "format" not in before:
        _put_format_first(blocks)
    _Edit(blocks, before, experiment.content() | {"format": FORMAT}, ()).apply()
    text = "".join(block.text() for block in blocks).lstrip("\n")
    return text.replace("\n", "\r\n") if "\r\n" in original else text


def _put_format_first(blocks: list[Block]) -> None:
    """Below the comments that head the file."""
    root, entry = blocks[0], _entry(("format",), FORMAT)
    first = root.entries[0] if root.entries else blocks[:2][-1].header
    if root.entries:
        heading, own = toml.split_at_gap(first.above)
        entry.above, first.above = (heading, own) if heading else (own, "")
    elif root.below:
        entry.above, root.below = root.below + "\n", ""
    else:
        entry.above, first.above = first.above, "\n"
    root.entries.insert(0, entry)


class _Edit:
    """Changes in `blocks` only what differs between `before` and `after`.

    The blocks are a document's, or the one block of an inline table at the key `base`.
    """

    def __init__(self, blocks: list[Block], before: Any, after: Any, base: Key) -> None:
        self.blocks, self.before, self.after, self.base = blocks, before, after, base

    def apply(self) -> None:
        lists = {b.header.key[:-1] for b in self.blocks if b.header.head.startswith("[[")}
        for key in sorted(lists):
            self._match_blocks(key)
        self._rename(self.before, self.after, ())
        for block in list(self.blocks):
            self._update(block)
        self._add(self.after, ())

    def _match_blocks(self, key: Key) -> None:
        """Let each `[[run]]` follow its run, so that comments do too."""
        old, new = _at(self.before, key), _at(self.after, key) or []
        slots = [block for block in self.blocks if block.header.key[:-1] == key]
        places, sources = [self.blocks.index(slot) for slot in slots], _match(old, new)
        wanted = [_block((*key, 0)) if i is None else slots[i] for i in sources]
        _at(self.before, key[:-1])[key[-1]] = [{} if i is None else old[i] for i in sources]
        for index, block in enumerate(wanted):
            block.header.key = (*key, index)
        if sources == list(range(len(slots))):
            return
        for block in wanted:
            block.header.above = "\n" + toml.split_at_gap(block.header.above)[1]
        for n, slot in reversed(list(enumerate(slots))):
            self.blocks[places[n] : places[n] + 1] = wanted[
                n : None if slot is slots[-1] else n + 1
            ]

    def _rename(self, old: Any, new: Any, key: Key) -> None:
        """A new name in the place of one that has gone takes over its line."""
        if not (isinstance(old, dict) and isinstance(new, dict)) or key in self._entry_keys(key):
            return  # an inline table has an edit of its own
        if not _holds_names(self.base + key):
            for part in old:
                self._rename(old[part], new.get(part), (*key, part))
            return
        for was, name in zip(list(old), new, strict=False):
            if was not in new and name not in old:
                self._rename_lines((*key, was), name)
                items = [(name if part == was else part, item) for part, item in old.items()]
                old.clear()
                old.update(items)

    def _rename_lines(self, key: Key, name: str) -> None:
        for block in self.blocks:
            for entry, parent in [
                *((e, block.header.key) for e in block.entries),
                (block.header, ()),
            ]:
                if len(parent) < len(key) and _within(parent + entry.key, key):
                    entry.key = (*key[len(parent) : -1], name, *(parent + entry.key)[len(key) :])
                    path = spell_path(entry.key)
                    entry.head = f"[{path}]" if entry is block.header else f"{path} = "

    def _update(self, block: Block) -> None:
        kept, orphaned = [], ""
        for entry in block.entries:
            key = block.header.key + entry.key
            old, new = _at(self.before, key), _at(self.after, key)
            if new is None or (_is_empty(new) and new != old):
                orphaned += entry.comments()
                continue
            entry.above, orphaned = orphaned + entry.above, ""
            _change(entry, old, new, self.base + key)
            kept.append(entry)
        block.entries, block.below = kept, orphaned + block.below
        place = self.blocks.index(block)
        old, new = _at(self.before, block.header.key), _at(self.after, block.header.key)
        if block.header.head and (new is None or (not new and old)):
            orphaned = (block.header.comments() + block.below).lstrip("\n")
            self.blocks[place] = toml.loose_comments("\n" + orphaned if orphaned else "")
        for following in self.blocks[place + 1 : place + 2] if orphaned else ():
            # Or the comments left here would become the next table's own.
            following.header.above = "\n" + following.header.above.removeprefix("\n")

    def _add(self, value: Any, key: Key) -> None:
        """Write what no entry holds yet, and put names in their order."""
        unchanged = repr(_at(self.before, key)) == repr(value)
        if unchanged or _is_empty(value) or key in self._entry_keys(key):
            return
        if not key or self._entry_keys(key) or self._blocks_within(key):
            for part, item in value.items() if isinstance(value, dict) else enumerate(value):
                self._add(item, (*key, part))
            if _holds_names(self.base + key):
                self._order(key, list(value))
        elif not self.base and len(key) == 1 and _is_tables(value):
            keys = [key] if isinstance(value, dict) else [(*key, i) for i in range(len(value))]
            self._insert([_block(k) for k in keys])
            self._add(value, key)
        else:
            block, place = self._home(key[:-1])
            short = _short(value, self.base + key)
            block.entries.insert(place, _entry(key[len(block.header.key) :], short))
            block.entries[place].indent = block.entries[max(place - 1, 0)].indent

    def _insert(self, blocks: list[Block]) -> None:
        """Before the first table that comes after them in the format."""
        names = list(self.after)
        later = names[names.index(blocks[0].header.key[0]) + 1 :]
        places = [i for i, b in enumerate(self.blocks) if i and b.header.key[0] in later]
        place = min(places, default=len(self.blocks))
        self.blocks[place:place] = blocks

    def _entry_keys(self, key: Key) -> list[Key]:
        near = (b for b in self.blocks if _within(key, b.header.key) or _within(b.header.key, key))
        keys = (block.header.key + entry.key for block in near for entry in block.entries)
        return [found for found in keys if _within(found, key)]

    def _blocks_within(self, key: Key) -> list[Block]:
        return [block for block in self.blocks if _within(block.header.key, key)]

    def _home(self, table: Key) -> tuple[Block, int]:
        """Where a new key of this table goes: under its header, or after its dotted keys."""
        for block in self.blocks:
            if block.header.key == table:
                return block, len(block.entries)
            for i in (
                reversed(range(len(block.entries))) if _within(table, block.header.key) else ()
            ):
                if _within(block.header.key + block.entries[i].key, table):
                    return block, i + 1
        block = _block(table)
        self.blocks.insert(self.blocks.index(self._blocks_within(table)[0]), block)
        return block, 0

    def _order(self, table: Key, names: list[str]) -> None:
        """Names with headers of their own are moved inline first, if the order needs it."""
        depth = len(table)
        keys = [key for key in self._entry_keys(table) if len(key) > depth]
        if list(dict.fromkeys(key[depth] for key in keys)) == names:
            return
        home, place = self._home(table)
        for block in self._blocks_within(table):
            if block is not home:
                key = block.header.key
                entry = _entry(key[len(home.header.key) :], _at(self.after, key))
                entry.above = "".join(e.comments() for e in (block.header, *block.entries))
                entry.above += block.below
                home.entries.insert(place, entry)
                self.blocks.remove(block)
        prefix = table[len(home.header.key) :]
        places = [i for i, entry in enumerate(home.entries) if _within(entry.key, prefix)]
        moved = sorted(
            (home.entries[i] for i in places), key=lambda e: names.index(str(e.key[len(prefix)]))
        )
        for place, entry in zip(places, moved, strict=True):
            home.entries[place] = entry


def _change(entry: Entry, old: Any, new: Any, key: Key) -> None:
    if repr(old) == repr(new) or old is None:  # `repr` sees the order of names
        return
    inside = entry.value[1:-1]
    if entry.value[0] == "{" and isinstance(new, dict):
        block = Block(Entry((), ""), toml.entries(inside, ",")[0])
        _Edit([block], old, new, key).apply()
        entry.above += "".join(item.above for item in block.entries) + block.below
        entry.value = f"{{ {', '.join(item.head + item.value for item in block.entries)} }}"
    elif entry.value[0] == "[" and isinstance(new, list):
        entry.value = _changed_list(inside, old, new, key)
    else:
        entry.above += Entry((), "", entry.value).comments()
        entry.value = spell(_short(new, key))


def _changed_list(inside: str, old: list[Any], new: list[Any], key: Key) -> str:
    opening, newline, rest = inside.partition("\n")
    if not re.fullmatch(r"\s*(#.*)?", opening):
        opening, rest = "", inside
    items, ending = toml.entries(rest, ",")
    indent = items[-1].indent if items and items[-1].indent else "  "
    sources, changed = _match(old, new), []
    for index, (source, value) in enumerate(zip(sources, new, strict=True)):
        item = Entry((), "", spell(value)) if source is None else items[source]
        if source is not None:
            _change(item, old[source], value, (*key, index))
        item.indent = indent
        changed.append(item)
    if not _is_tables(old):  # a run's comments go with it
        ending = "".join(item.comments() for item in items if item not in changed) + ending
    if not newline:
        return f"[{', '.join(item.value for item in changed)}]"
    return f"[{opening}\n{''.join(item.line(',') for item in changed)}{ending}]"


def _match(old: list[Any], new: list[Any]) -> list[int | None]:
    """The old item that each new one came from: the most alike, then the nearest."""
    if not _is_tables(old):
        return [i if i < len(old) else None for i in range(len(new))]
    pairs = sorted(
        (-_likeness(was, now), abs(i - j), j, i)
        for i, was in enumerate(old)
        for j, now in enumerate(new)
    )
    sources: dict[int, int] = {}
    for likeness, _, j, i in pairs:
        if j not in sources and i not in sources.values() and (likeness or len(old) == len(new)):
            sources[j] = i
    return [sources.get(j) for j in range(len(new))]


def _likeness(old: dict[str, Any], new: dict[str, Any]) -> float:
    """The share of keys that agree. What names a run counts most, and how it is drawn least."""
    weights = dict.fromkeys(old | new, 1.0) | {
        "label": 4,
        "method": 2,
        "colour": 0.1,
        "hidden": 0.1,
    }
    agreed = sum(weights[key] for key in old if old[key] == new.get(key))
    return agreed / sum(weights[key] for key in old | new)


def _at(content: Any, key: Key) -> Any:
    for part in key:
        if isinstance(content, dict):
            content = content.get(part)
        else:
            content = content[part] if content and isinstance(part, int) else None
    return content


def _within(key: Key, table: Key) -> bool:
    return key[: len(table)] == table


def _holds_names(key: Key) -> bool:
    """Whether the table's keys are the user's own names, whose order is part of the content."""
    return key in (("parameters",), ("define",)) or (len(key) == 2 and key[0] == "problem")


def _is_tables(value: Any) -> bool:
    return isinstance(value[0] if isinstance(value, list) and value else value, dict)


def _is_empty(value: Any) -> bool:
    return isinstance(value, dict | list) and not value


def _short(value: Any, key: Key) -> Any:
    """As people write it: a parameter as a bare whole number, and one formula without a list."""
    if key[0] == "parameters" and isinstance(value, dict):
        short = {part: _short(item, (*key, part)) for part, item in value.items()}
        return short["value"] if len(key) == 2 and list(short) == ["value"] else short
    if key[0] == "parameters" and isinstance(value, float) and repr(value).endswith(".0"):
        return int(value)
    is_formulas = key in (("problem", "drift"), ("problem", "mean"))
    return value[0] if is_formulas and len(value) == 1 else value


def _entry(key: Key, value: Any) -> Entry:
    return Entry(key, f"{spell_path(key)} = ", spell(value))


def _block(key: Key) -> Block:
    brackets = "[[{}]]" if isinstance(key[-1], int) else "[{}]"
    return Block(Entry(key, brackets.format(spell_path(key)), above="\n"))
