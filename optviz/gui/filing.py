"""Opening and saving experiments. Whatever goes wrong, the work in the window stays."""

from collections.abc import Callable, Mapping
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from optviz.errors import InputError, blame
from optviz.experiment.model import Experiment
from optviz.experiment.reading import from_text, read
from optviz.experiment.writing import save
from optviz.gui.context import Context
from optviz.gui.dialogs import Button, ask
from optviz.gui.recent import recent_files, remember
from optviz.solving.solver import Solver

_EXPERIMENTS = {"Experiments (*.toml)": "toml"}
_BLANK = """\
format = 1

[problem]
objective = "x^2 + 4y^2"
start = { x = 2, y = 1 }

[[run]]
label = "GD"
method = "gd"
"""


def choose_destination(
    parent: QWidget, title: str, stem: str, kinds: Mapping[str, str]
) -> tuple[Path, str] | None:
    """A path to write and the kind of file chosen, whose suffix it gets unless one was typed."""
    folder = next((file.parent for file in recent_files()), Path.cwd())
    dialog = QFileDialog(parent, title, str(folder), acceptMode=QFileDialog.AcceptMode.AcceptSave)
    dialog.setNameFilters(list(kinds))
    dialog.setDefaultSuffix(next(iter(kinds.values())))
    dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(kinds[kind]))
    dialog.selectFile(stem)
    chosen = (
        (Path(dialog.selectedFiles()[0]), dialog.selectedNameFilter()) if dialog.exec() else None
    )
    dialog.deleteLater()
    return chosen


class Filing:
    def __init__(
        self,
        window: QWidget,
        context: Context,
        as_shown: Callable[[Experiment], Experiment],
        say: Callable[[str], None],
    ) -> None:
        self._window, self._context, self._as_shown, self._say = window, context, as_shown, say
        self._document = context.document
        if self._document.path:
            remember(self._document.path)

    @property
    def stem(self) -> str:
        """A name to offer for files made from this experiment."""
        if self._document.path:
            return self._document.path.stem
        preset = self._document.experiment.file
        return preset.stem.partition("-")[2] if preset else "experiment"

    def new(self) -> None:
        if self.may_discard():
            self._document.open(from_text(_BLANK))

    def choose_and_open(self) -> None:
        folder = next((file.parent for file in recent_files()), Path.cwd())
        kinds = ";;".join([*_EXPERIMENTS, "All files (*)"])
        if name := QFileDialog.getOpenFileName(self._window, "Open", str(folder), kinds)[0]:
            self.open(Path(name))

    def open(self, path: Path) -> None:
        try:
            experiment = read(path)
            with blame(file=path):
                Solver(experiment)
        except InputError as error:
            ask(self._window, f"{path.name} cannot be opened.", str(error))
            return
        if self.may_discard():
            # Saving just now may have rewritten this very file.
            self._document.open(read(path) if path == self._document.path else experiment)
            if self._document.path:
                remember(path)

    def save(self) -> bool:
        return self._save_to(self._document.path) if self._document.path else self.save_as()

    def save_as(self) -> bool:
        chosen = choose_destination(self._window, "Save as", self.stem, _EXPERIMENTS)
        return chosen is not None and self._save_to(chosen[0])

    def _save_to(self, path: Path) -> bool:
        experiment = self._document.experiment
        try:
            Solver(experiment)
        except InputError as error:
            ask(
                self._window,
                "Mend or undo this first, or the file would not open again.",
                str(error),
            )
            return False
        try:
            save(self._as_shown(experiment), path)
        except InputError as error:
            ask(self._window, "The experiment was not saved.", str(error))
            return False
        self._document.mark_saved(experiment, path)
        remember(path)
        self._say(f"Saved {path.name}")
        return True

    def may_discard(self) -> bool:
        """Whether the work in the window is safe, or the user has let it go."""
        if not self._document.is_modified:
            return True
        buttons = Button.Save | Button.Discard | Button.Cancel
        answer = ask(self._window, "Save your changes to this experiment?", buttons=buttons)
        return answer == Button.Discard or (answer == Button.Save and self.save())
