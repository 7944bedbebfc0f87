"""This machine's fonts for the scripts that Matplotlib's own lacks, such as Japanese."""

from contextlib import suppress
from functools import cache

from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, findSystemFonts, fontManager, get_font
from matplotlib.text import Text

_USUAL = "DejaVu Sans"


def add_fonts(figure: Figure) -> None:
    for text in figure.findobj(Text):
        families = dict.fromkeys(map(_family_with, text.get_text().replace("\n", "")))
        if further := [family for family in families if family != _USUAL]:
            text.set_fontfamily([_USUAL, *further])


@cache
def _family_with(character: str) -> str:
    if get_font(findfont(_USUAL)).get_char_index(ord(character)):
        return _USUAL
    for path in _installed():
        # Matplotlib cannot use some fonts, such as those of bitmaps.
        with suppress(OSError, RuntimeError):
            if get_font(path).get_char_index(ord(character)):
                return _registered(path)
    return _USUAL


@cache
def _installed() -> list[str]:
    """Plain faces first. Matplotlib's own list lacks fonts installed since its first use."""
    return sorted(findSystemFonts(), key=lambda path: ("Sans" not in path, "Bold" in path, path))


@cache
def _registered(path: str) -> str:
    fontManager.addfont(path)
    return get_font(path).family_name
