"""Text without control characters, which would otherwise reach terminals and files."""

import re

_CONTROLS = re.compile(r"\x1b\[[\d;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def one_line(text: str) -> str:
    """Text with single spaces and no control characters."""
    if (line := text.strip()).isprintable() and "  " not in line:  # most is so already, and splitting is slow
        return line
    line = " ".join(line.split())
    return line if line.isprintable() else " ".join(without_controls(line).split())


def without_controls(text: str) -> str:
    return _CONTROLS.sub("", text)
