"""Where optviz's own files are, and how users' files are written."""

import os
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from optviz.errors import InputError, blame


def bundled(name: str) -> Path:
    """`presets` or `assets`: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


def user_path(given: str | os.PathLike[str]) -> Path:
    """With `~` expanded. `Path.expanduser` would raise on a name such as Word's `~$draft`."""
    if "\0" in os.fspath(given):
        raise InputError("a file's name cannot hold a null character")
    return Path(os.path.expanduser(given))  # noqa: PTH111


def format_of(path: Path, formats: Collection[str]) -> str:
    """The format that the suffix picks, checked before any work is spent on the file."""
    suffix = path.suffix.lower().lstrip(".")
    with _writing(path):
        if suffix not in formats:
            raise InputError(f"the name must end in {' or '.join(f'.{f}' for f in formats)}")
        if not path.parent.is_dir():
            raise InputError(f"there is no folder {path.parent}")
        _refuse_unwritable(path)
    return suffix


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write. It takes the place of `path` only once it is whole and on disk."""
    with _writing(path):
        target = Path(os.path.realpath(path))  # write through a link, not over it
        _refuse_unwritable(target)
        draft = target.with_name(f".optviz-{secrets.token_hex(4)}{path.suffix}")
        draft.touch(exist_ok=False)
        try:
            if target.is_file():
                shutil.copymode(target, draft)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _refuse_unwritable(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise InputError("cannot be written: it is a folder or a device")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError("cannot be written: the file is read-only")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    with blame(file=path):
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot be written: {error.strerror or error}") from error
