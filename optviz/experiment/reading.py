"""Reads experiment files and finds the presets."""

import tomllib
from os import PathLike
from pathlib import Path

from optviz.errors import InputError, blame, suggest
from optviz.experiment.model import Experiment
from optviz.files import bundled

OPENING_PRESET = "race"
MAX_BYTES = 20_000_000


def presets() -> dict[str, Path]:
    """Each preset's file by name, in teaching order: the order of their numbered file names."""
    files = sorted(bundled("presets").glob("*.toml"))
    return {file.stem.partition("-")[2]: file for file in files}


def read(source: str | PathLike[str]) -> Experiment:
    """The experiment in a file, or the preset of that name where there is no such file."""
    path = Path(source).expanduser()
    with blame(file=path):
        try:
            if not path.is_file():
                path = presets().get(str(source).casefold(), path)
            if path.stat().st_size > MAX_BYTES:
                raise InputError(f"the file is larger than the limit of {MAX_BYTES:,} bytes")
            text = path.read_bytes().decode("utf-8-sig")
        except FileNotFoundError:
            raise InputError(f"no such file or preset{suggest(str(source), presets())}") from None
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}") from None
        except UnicodeDecodeError:
            raise InputError("this is not UTF-8 text; save it as UTF-8") from None
        return from_text(text, path)


def from_text(text: str, file: Path | None = None) -> Experiment:
    try:
        content = tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"not valid TOML: {error}") from None
    except RecursionError:
        raise InputError("tables or lists are nested past the limit") from None
    return Experiment.of(content, text, file)
