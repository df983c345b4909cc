"""The files that were last opened or saved."""

from pathlib import Path

from optviz.gui.style import settings

_MOST = 8


def recent_files() -> list[Path]:
    remembered = settings().value("recent", [], type=list)
    return [Path(name) for name in remembered if isinstance(name, str) and Path(name).is_file()]  # type: ignore[attr-defined]


def remember(path: Path) -> None:
    files = dict.fromkeys([path.resolve(), *recent_files()])
    settings().setValue("recent", [str(file) for file in files][:_MOST])
