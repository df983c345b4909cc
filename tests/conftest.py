import os

# The tests need no display. Set this to `xcb` to watch them.
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
