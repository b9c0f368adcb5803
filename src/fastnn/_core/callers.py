"""Pointing a warning at the user's own line."""

import sys
from types import FrameType


def caller_level() -> int:
    """The `stacklevel` of the nearest frame outside fastnn, however many wrappers lie between."""
    frame: FrameType | None = sys._getframe(1)
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("fastnn."):
        frame, level = frame.f_back, level + 1
    return level
