"""Cuts valid TOML into entries that join up to the same text, and spells new keys and values."""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from optviz.errors import Key

_PIECE = re.compile(
    r'"""(?:\\.|[^\\])*?"{3,5}'
    r"|'''.*?'{3,5}"
    r'|"(?:\\.|[^"\\])*"'
    r"|'[^']*'"
    r"|#[^\n]*|[ \t]+|[\w.+-]+|.",
    re.DOTALL,
)


@dataclass(eq=False)
class Entry:
    """`key = value`, an array's item (which has no key) or a header (which has no value)."""

    key: Key
    head: str  # as typed, up to the value
    value: str = ""
    above: str = ""  # comment lines and empty lines
    indent: str = ""
    beside: str = ""  # a comment after it

    def line(self, comma: str = "") -> str:
        return f"{self.above}{self.indent}{self.head}{self.value}{comma}{self.beside}\n"

    def comments(self) -> str:
        """All its comments, as whole lines."""
        inside = [piece for piece in _PIECE.findall(self.value + self.beside) if piece[0] == "#"]
        above = self.above if "#" in self.above else ""
        return above + "".join(f"{self.indent}{comment}\n" for comment in inside)


@dataclass(eq=False)
class Block:
    """The entries under one header, whose key has an index for each `[[list]]`."""

    header: Entry
    entries: list[Entry] = field(default_factory=list)
    below: str = ""  # comment lines

    def text(self) -> str:
        header = self.header.line() if self.header.head else ""
        return header + "".join(entry.line() for entry in self.entries) + self.below


def blocks(text: str) -> list[Block]:
    """A document's blocks. The first has no header, and holds the top-level keys."""
    found = [Block(Entry((), ""))]
    counts: dict[Key, int] = {}
    lines, rest = entries(text, "\n")
    for entry in lines:
        if entry.head:
            found[-1].entries.append(entry)
            continue
        entry.head, entry.value, entry.key = entry.value, "", _key(entry.value.strip("[]"))
        if entry.head.startswith("[["):
            counts[entry.key] = counts.get(entry.key, -1) + 1
            entry.key += (counts[entry.key],)
        loose, attached = split_at_gap(entry.above)
        gap = "".join(loose.splitlines(keepends=True)[-1:])
        _end_block(found, loose.removesuffix(gap))
        entry.above = gap + attached
        found.append(Block(entry))
    _end_block(found, rest)
    return found


def _end_block(found: list[Block], lines: str) -> None:
    """Comments that touch a block are its own. Those after an empty line belong to none."""
    found[-1].below, *loose = re.split(r"(?m)^(?=[ \t]*\n)", lines, maxsplit=1)
    found += map(loose_comments, loose)


def loose_comments(lines: str) -> Block:
    return Block(Entry(("#",), ""), below=lines)


def split_at_gap(lines: str) -> tuple[str, str]:
    """The lines up to the last empty one, and the comments that follow it."""
    cut = max((gap.end() for gap in re.finditer(r"(?m)^[ \t]*\n", lines)), default=0)
    return lines[:cut], lines[cut:]


def entries(text: str, separator: str) -> tuple[list[Entry], str]:
    """A document's lines, or what is between a pair of brackets; and the comments that are left."""
    found: list[Entry] = []
    gaps = []
    for gap, pieces in _statements(text, separator):
        gaps.append(gap)
        if pieces:
            cut = pieces.index("=") + 1 if "=" in pieces and pieces[0] not in "[{" else 0
            cut += cut > 0 and pieces[cut].isspace()
            head = "".join(pieces[:cut])
            key = _key(head.rstrip(" \t=")) if head else ()
            found.append(Entry(key, head, "".join(pieces[cut:])))
    for i, entry in enumerate(found):
        entry.above, newline, entry.indent = gaps[i].rpartition("\n")
        entry.above += newline
        entry.beside, newline, gaps[i + 1] = gaps[i + 1].partition("\n")
        entry.beside *= bool(newline or entry.beside.strip())
    return found, gaps[-1].rstrip(" \t") + "\n" * bool(gaps[-1].rpartition("\n")[2].strip())


def _statements(text: str, separator: str) -> Iterator[tuple[str, list[str]]]:
    """Each statement's pieces with the spaces and comments before it, then those after the last."""
    before, gap, depth, ended = "", "", 0, False
    pieces: list[str] = []
    for piece in _PIECE.findall(text):
        if not depth and (piece == separator or piece[0] in " \t\n#"):
            gap += piece * (piece != ",")
            ended |= piece == separator
            continue
        if ended and pieces:
            yield before, pieces
            pieces = []
        if pieces:
            pieces += [gap] * bool(gap)
        else:
            before = gap
        pieces.append(piece)
        depth += (piece in "[{") - (piece in "]}")
        gap, ended = "", False
    if pieces:
        yield before, pieces
    yield gap, []


def _key(typed: str) -> Key:
    table, parts = tomllib.loads(f"{typed} = 0"), []
    while table:
        ((part, table),) = table.items()
        parts.append(part)
    return tuple(parts)


def spell_path(key: Key) -> str:
    names = (part for part in key if isinstance(part, str))
    return ".".join(
        name if re.fullmatch("[A-Za-z0-9_-]+", name) else _quoted(name) for name in names
    )


def spell(value: Any) -> str:
    match value:
        case bool():
            return str(value).lower()
        case str():
            return _string(value)
        case list():
            return f"[{', '.join(map(spell, value))}]"
        case dict():
            pairs = (f"{spell_path((key,))} = {spell(item)}" for key, item in value.items())
            return f"{{ {', '.join(pairs)} }}" if value else "{}"
    return str(value)


def _string(text: str) -> str:
    """Literal quotes keep the backslashes of TeX readable."""
    literal = "\\" in text and text.replace("\n", "").isprintable()
    if "\n" not in text:
        return f"'{text}'" if literal and "'" not in text else _quoted(text)
    if literal and "'''" not in text and not text.endswith("'"):
        return f"'''\n{text}'''"
    return '"""\n' + "\n".join(_quoted(line)[1:-1] for line in text.split("\n")) + '"""'


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")
