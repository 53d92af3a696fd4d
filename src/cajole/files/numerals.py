"""Numbers as spreadsheets show them: `1,234.5`, `1.234,5`, `€ 12`, `(7)`."""

import re
from collections.abc import Iterable

from cajole.errors import InputError
from cajole.games.exact import MOST_MAGNITUDE, fraction

_PLAIN = re.compile(r"-?[0-9]{1,100}(?:\.[0-9]{1,100})?")
_DECORATION = re.compile(r"^([-+(]?)\s*[$€£¥]\s*|\s?[$€£¥](?=\)?$)")
_SPACED_THOUSANDS = re.compile(r"(?<=[0-9])[ '\u2019\u00a0\u202f](?=[0-9]{3}(?![0-9]))")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9][0-9]{{0,2}}(?:\{mark}[0-9]{{3}})+") for mark in ".,"}
_OTHER = {".": ",", ",": "."}


def decimal_mark(cells: Iterable[str], separator: str) -> str | None:
    """The decimal mark that some cell shows beyond doubt: `0,5` does, while `1,234` may be a thousand."""
    for cell in cells:
        text = _bare(cell)
        mark = max(".,", key=text.rfind)
        if mark in text:
            if text.count(mark) > 1:
                return _OTHER[mark]
            if not _GROUPED[mark].fullmatch(text):
                return mark
    # Only where the decimal mark is a comma do spreadsheets separate cells by semicolons.
    return None if separator == ";" else "."


def numeral(cell: str, mark: str | None) -> str:
    """The number in a cell as plain text, given the table's decimal mark if that is known."""
    if mark == "." and _PLAIN.fullmatch(cell):
        return cell
    text = _bare(cell)
    if not text:
        raise InputError("the cell is empty. Give a number.")
    if mark is None:
        if "." in text or "," in text:
            raise InputError(f"{cell!r} may have decimals or thousands. Add a fourth decimal, or drop the separator.")
        mark = "."
    units, found, decimals = text.partition(mark)
    if _GROUPED[_OTHER[mark]].fullmatch(units):
        units = units.replace(_OTHER[mark], "")
    if _OTHER[mark] in units and not found:
        raise InputError(f"{cell[:30]!r} does not use this table's decimal mark, {mark!r}. Use one mark throughout.")
    text = f"{units}.{decimals}" if found else units
    if abs(fraction(text)) > MOST_MAGNITUDE:
        raise InputError(f"{cell[:30]!r} is past the limit of {MOST_MAGNITUDE:g}.")
    return text


def _bare(cell: str) -> str:
    text = _SPACED_THOUSANDS.sub("", _DECORATION.sub(r"\1", cell.strip().replace("\u2212", "-")))
    return f"-{text[1:-1]}" if text.startswith("(") and text.endswith(")") else text
