"""File names that every system takes, so that a folder made here can be copied anywhere."""

import re
import unicodedata

MAX_BYTES = 200  # leaves room for a take's number and a suffix within the usual 255
MAX_DEPTH = 8  # folders
_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f]')
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d\xb9\xb2\xb3])(?= *(\.|$))", re.I)


def portable(name: str) -> str:
    """The nearest name that Windows allows and no system hides."""
    replaced = _FORBIDDEN.sub("_", unicodedata.normalize("NFC", name)).lstrip(". ")
    short = replaced.encode(errors="ignore")[:MAX_BYTES].decode(errors="ignore").rstrip(". ")
    device = _DEVICE.match(short)
    return f"{device[0]}_{short[device.end() :]}" if device else short or "_"


def parts_of(source: str, typed: str) -> list[str]:
    """The folders and the name in `typed`, a relative path that is the value of the input `source`."""
    parts = re.split(r"\s*[/\\]\s*", unicodedata.normalize("NFC", typed).strip())
    if len(parts) > MAX_DEPTH + 1 or any(part != portable(part) for part in parts):
        raise ValueError(
            f'`{source}` is {typed[:300]!r}. Use a short plain name, or folder/name, with none of <>:"|?* '
            "and no dot at either end."
        )
    return parts
