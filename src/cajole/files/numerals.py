"""Numbers as spreadsheets show them: `1,234.5`, `1.234,5`, `€ 12`, and `(7)` or `7-` for -7."""

import re
from collections.abc import Iterable

from cajole.errors import InputError
from cajole.games.exact import MOST_MAGNITUDE, fraction

_PLAIN = re.compile(r"-?[0-9]{1,100}(?:\.[0-9]{1,100})?")
_NUMBER_LIKE = re.compile(r"[-+]?[.,]?[0-9][0-9.,]*(?:[eE][-+]?[0-9]+|/[0-9]+)?")
_DECORATION = re.compile(r"^([-+(]?)\s*[$€£¥]\s*|\s?[$€£¥](?=\)?$)")
_SPACED_THOUSANDS = re.compile(r"(?<=[0-9])[ '\u2019\u00a0\u202f](?=[0-9]{3}(?![0-9]))")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9][0-9]{{0,2}}(?:\{mark}[0-9]{{3}})+") for mark in ".,"}
_OTHER = {".": ",", ",": "."}


def looks_like_number(cell: str) -> bool:
    """Whether a cell is written as a number, under either decimal mark."""
    return bool(_NUMBER_LIKE.fullmatch(_bare(cell)))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that some cell shows beyond doubt: `0,5` does, while `1,234` may be a thousand."""
    for cell in cells:
        if ("." in cell or "," in cell) and looks_like_number(cell):
            text = _bare(cell)
            last_mark = max(".,", key=text.rfind)
            if text.count(last_mark) == 1 and not _GROUPED[last_mark].fullmatch(text):
                return last_mark
            if text.count(last_mark) > 1 and _GROUPED[last_mark].fullmatch(text):
                return _OTHER[last_mark]
    return None


def numeral(cell: str, mark: str | None) -> str:
    """The number in a cell as plain text such as `-1234.5` or `7/2`, with no digit lost.

    Args:
        cell: The text, with any currency sign and separators of thousands.
        mark: The table's decimal mark, or None if nothing shows it.

    Raises:
        InputError: The cell is no number, or reads as two.
    """
    if mark == "." and _PLAIN.fullmatch(cell):
        return cell
    text = _bare(cell)
    if not text:
        raise InputError("the cell is empty. Give a number.")
    if not _NUMBER_LIKE.fullmatch(text):
        raise InputError(f"expected a number such as 2, -0.5, 1e3 or 7/2, got {cell[:30]!r}.")
    if mark is None:
        if any(grouped.fullmatch(text) for grouped in _GROUPED.values()):
            whole = re.sub("[.,]", "", text)
            raise InputError(
                f"{cell!r} may have decimals or thousands, and no other cell shows which. "
                f"Write {text}0 if it has decimals, or else {whole}."
            )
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


def as_float(plain: str) -> float:
    """The value of what `numeral` returns."""
    return float(fraction(plain)) if "/" in plain else float(plain)


def _bare(cell: str) -> str:
    text = _SPACED_THOUSANDS.sub("", _DECORATION.sub(r"\1", cell.strip().replace("\u2212", "-")))
    if text.startswith("(") and text.endswith(")"):
        return f"-{text[1:-1]}"
    return f"-{text[:-1]}" if text.endswith("-") else text
