"""Both themes keep the contrast of WCAG 2.2, level AA."""

import re

import pytest

from acceptance.environment import ASSETS

COLOURS = ASSETS / "static" / "style" / "colours.css"
LIGHT, DARK = (
    dict(re.findall(r"--([\w-]+): #([0-9a-f]{6})\b", theme))
    for theme in COLOURS.read_text().split("@media")
)
TONES = ("pass", "fail", "doubt", "awaited")
SURFACES = ("paper", "wash", "shade", "link-wash", "marked", *(f"{tone}-wash" for tone in TONES))
TEXT_ON_SURFACE = [
    *((text, surface) for text in ("ink", "soft", "link", "brand", *TONES) for surface in SURFACES),
    *(("on-fill", fill) for fill in ("brand", "soft", *TONES)),
    ("on-bar", "bar"),
    ("on-bar", "bar-hover"),
]


def luminance(colour):
    shares = (byte / 255 for byte in bytes.fromhex(colour))
    red, green, blue = (s / 12.92 if s <= 0.04045 else ((s + 0.055) / 1.055) ** 2.4 for s in shares)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def too_faint(theme, pairs, least):
    def contrast(pair):
        darker, lighter = sorted(luminance(theme[name]) for name in pair)
        return (lighter + 0.05) / (darker + 0.05)

    return [pair for pair in pairs if contrast(pair) < least]


@pytest.mark.parametrize("theme", [LIGHT, DARK], ids=["light", "dark"])
def test_text_and_outlines_stand_out_from_what_is_under_them(theme):
    outlines = [(line, surface) for line in ("edge", "focus") for surface in ("paper", "wash")]

    assert too_faint(theme, TEXT_ON_SURFACE, 4.5) == []
    assert too_faint(theme, outlines, 3) == []


def test_no_sheet_has_a_colour_that_the_dark_theme_cannot_change():
    # The report is paper.
    sheets = set(ASSETS.glob("static/**/*.css")) - {COLOURS, ASSETS / "static" / "report.css"}
    own_colour = re.compile(r"(?:#[0-9a-f]{3,8}\b|rgba?\()[^{}]*[;}]")

    assert LIGHT.keys() == DARK.keys()
    assert [sheet.name for sheet in sheets if own_colour.search(sheet.read_text())] == []
