"""Text as it looks, so that labels which nobody could tell apart are one label."""

import re
import unicodedata

_SPACES = [0xA0, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000]
_HYPHENS = [0x2010, 0x2011]
# The soft hyphen, spaces without width, and the marks of writing direction.
_UNSEEN = [0xAD, 0x200B, 0x2060, 0xFEFF, 0x61C, 0x200E, 0x200F, *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_LOOKS = dict.fromkeys(_SPACES, " ") | dict.fromkeys(_HYPHENS, "-") | dict.fromkeys(_UNSEEN)
# Joiners shape Persian, the Indic scripts and emoji. After Latin, Greek or Cyrillic, or at an end, they do nothing.
_IDLE_JOINERS = re.compile(r"(?<![^\0-\u052f])[\u200c\u200d]+|[\u200c\u200d]+\s*$")


def tidy(text: str) -> str:
    """Without padding or unseen characters, with plain spaces and line ends, and with accents composed."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _IDLE_JOINERS.sub("", text.translate(_LOOKS)))
    return text.strip().replace("\r\n", "\n")
