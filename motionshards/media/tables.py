"""Tables of numbers in text files, as programs, spreadsheets and people write them."""

import csv
import dataclasses
import itertools
import re

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.schema import limits
from motionshards.schema.arrays import Array
from motionshards.storage.text import read_text

_NUMBER = re.compile(r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]{1,3})?|nan|inf(inity)?)", re.IGNORECASE)
_PLAINER = str.maketrans({"−": "-", "\ufeff": None, "\u200b": None, "\x1a": None, "[": " ", "]": " "})
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_ONE_OR_TWO = re.compile(r"[-+]?[0-9]+(,[0-9]+)?")
_MOST_HEADING_LINES = 20


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def names_time(heading: str) -> bool:
    return "time" in heading or "stamp" in heading or heading == "t"


def names_counter(heading: str) -> bool:
    return bool(re.search(r"frame|index|\bid\b", heading))


@dataclasses.dataclass(frozen=True)
class Table:
    uri: str
    heading: list[str]
    """A name for each column, in lower case, or nothing."""
    rows: list[list[str]]
    """Equally long. A cell keeps its digits, since a time in nanoseconds does not fit a float."""
    lines: list[int]

    def column(self, index: int) -> list[str]:
        """One column's cells, which must all be numbers."""
        for line, row in zip(self.lines, self.rows, strict=True):
            if not is_number(row[index]):
                raise EpisodeError(f"{self.uri}: line {line} has {row[index]!r:.40} where a number belongs")
        return [row[index] for row in self.rows]

    def numbers(self) -> Array:
        """(rows, columns) float64."""
        return np.array([self.column(index) for index in range(len(self.rows[0]))], float).T


def _cells(line: str, delimiter: str | None) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) if delimiter else line.split()
    cells = [cell.strip().strip("\"'") for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _delimiter(line: str) -> str | None:
    if ";" in line:
        return ";"
    words = line.split()
    has_decimal_commas = len(words) > 1 and all(is_number(word.replace(",", ".")) and word[-1] != "," for word in words)
    if "," in line and not has_decimal_commas:
        return ","
    return "\t" if "\t" in line and " " not in line.strip() else None


def _heading(lines: list[str], first_row: str, delimiter: str | None, width: int) -> list[str]:
    """The columns' names, with their units if those have a line of their own. A title has another width."""
    with_empty_cells = first_row.count(delimiter) + 1 if delimiter else width
    found = [
        cells for line in lines if len(cells := _cells(line.lower(), _delimiter(line))) in (width, with_empty_cells)
    ]
    return [" ".join(parts).strip() for parts in itertools.zip_longest(*found, fillvalue="")]


def _is_data(cells: list[str], before: list[str]) -> bool:
    """Whether a line is a row rather than a title or heading. A row may start with a file's name, or be spoilt."""
    cells = [cell.replace(",", ".") for cell in cells]
    numbers = sum(map(is_number, cells))
    if len(cells) == len(before) and numbers * 2 >= len(cells) and not any(map(is_number, before)):
        return True
    names_a_file = re.search(r"\.[a-z]{3,4}$", cells[0], re.IGNORECASE)
    return is_number(cells[0]) or bool(cells[0] and numbers * 2 > len(cells)) or bool(numbers and names_a_file)


def _split(uri: str, number: int, line: str, delimiter: str | None) -> list[str]:
    try:
        return _cells(line, delimiter)
    except csv.Error as error:
        raise EpisodeError(f"{uri}: line {number} cannot be read: {error}") from error


def _lines(uri: str) -> tuple[list[str], dict[int, str]]:
    """The lines of text above the first row of numbers, and the rows by their line's number."""
    above: list[str] = []
    rows: dict[int, str] = {}
    text_lines = 0
    before: list[str] = []
    for number, whole in enumerate(read_text(uri, limits.MAX_TABLE_BYTES).splitlines(), 1):
        line, _, comment = re.sub(r"#(N/A|[A-Z/0]+[!?])", r"\1", whole).translate(_PLAINER).partition("#")
        is_empty = not line.strip().strip(";,\"' \t")
        cells = [] if rows or is_empty else _split(uri, number, line, _delimiter(line))
        if not is_empty and (rows or _is_data(cells or [""], before)):
            rows[number] = line
        elif not rows and (not is_empty or comment.strip()):
            above.append(comment if is_empty else line)
            if not is_empty:
                text_lines, before = text_lines + 1, cells
        if len(rows) > limits.MAX_EPISODE_FRAMES:
            raise EpisodeError(f"{uri} is past the limit of {limits.MAX_EPISODE_FRAMES:,} rows")
    if not rows or text_lines > _MOST_HEADING_LINES:
        raise EpisodeError(f"{uri} has no rows of numbers at its top")
    return above, rows


def _dialect(uri: str, lines: dict[int, str], above: list[str]) -> str | None:
    """The one separator of all rows, or None for spaces."""
    number, first = next(iter(lines.items()))
    if not all(_ONE_OR_TWO.fullmatch(line.strip()) for line in lines.values()):
        return _delimiter(first)
    if not all("," in line for line in lines.values()):
        return None
    if above and above[-1].count(",") == 1:
        return ","
    raise EpisodeError(
        f"{uri}: line {number} has {first.strip()!r:.40}, which is two columns or one number with a decimal comma; "
        'give the table a heading such as "a,b", or use decimal points'
    )


def _with_decimal_points(uri: str, rows: list[list[str]]) -> list[list[str]]:
    """A comma within a number is its decimal mark, unless the table leaves room for it to group thousands."""
    commas = [cell for row in rows for cell in row if "," in cell and is_number(cell.replace(",", "."))]
    if not commas:
        return rows
    if all(map(_THOUSANDS.fullmatch, commas)) or any("." in cell and is_number(cell) for row in rows for cell in row):
        raise EpisodeError(
            f"{uri} has {commas[0]!r:.40}, whose comma may be a decimal comma or may group thousands; save the table "
            "with decimal points and without grouping"
        )
    plain = {cell: cell.replace(",", ".") for cell in commas}
    return [[plain.get(cell, cell) for cell in row] for row in rows]


def read_table(uri: str) -> Table:
    """Skips empty lines, `#` comments, and the lines of text above the first row of numbers."""
    above, lines = _lines(uri)
    delimiter, first = _dialect(uri, lines, above), min(lines)
    rows = _with_decimal_points(uri, [_split(uri, number, line, delimiter) for number, line in lines.items()])
    for number, row in zip(lines, rows, strict=True):
        if not row or len(row) != len(rows[0]):
            raise EpisodeError(
                f"{uri}: line {number} has {len(row)} values, but line {first} has {len(rows[0])}; every row needs "
                "the same columns and the same separator"
            )
    heading = _heading(above[-2:], lines[first], delimiter, len(rows[0]))
    if len(heading) > len(rows[0]):
        raise EpisodeError(f"{uri}: the column {heading[-1]!r:.40} is empty")
    if heading[:1] == [""]:  # pandas writes its row numbers as a first column without a name.
        heading, rows = heading[1:], [row[1:] for row in rows]
    return Table(uri, heading, rows, list(lines))
