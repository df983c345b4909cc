"""The window: the only package that uses Qt."""

import os

# pyqtgraph and qtawesome would take PyQt if it were installed too.
os.environ.setdefault("PYQTGRAPH_QT_LIB", "PySide6")
os.environ.setdefault("QT_API", "pyside6")
