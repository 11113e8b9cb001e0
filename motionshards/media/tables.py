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
    # Where something else separates the cells, a comma within a number is its decimal mark.
    return [plain if is_number(plain := cell.replace(",", ".")) else cell for cell in cells]


def _delimiter(line: str) -> str | None:
    if ";" in line:
        return ";"
    words = line.split()
    has_decimal_commas = len(words) > 1 and all(is_number(word.replace(",", ".")) and word[-1] != "," for word in words)
    if "," in line and not has_decimal_commas:
        return ","
    return "\t" if "\t" in line and " " not in line.strip() else None


def _heading(lines: list[str], first_row: str, width: int) -> list[str]:
    """The columns' names, with their units if those have a line of their own. A title has another width."""
    delimiter = _delimiter(first_row)
    with_empty_cells = first_row.count(delimiter) + 1 if delimiter else width
    found = [
        cells for line in lines if len(cells := _cells(line.lower(), _delimiter(line))) in (width, with_empty_cells)
    ]
    return [" ".join(parts).strip() for parts in itertools.zip_longest(*found, fillvalue="")]


def _is_data(cells: list[str]) -> bool:
    """Whether a line is a row rather than a title or heading. A row may start with a file's name."""
    numbers = sum(map(is_number, cells))
    names_a_file = re.search(r"\.[a-z]{3,4}$", cells[0], re.IGNORECASE)
    return is_number(cells[0]) or bool(cells[0] and numbers * 2 > len(cells)) or bool(numbers and names_a_file)


def read_table(uri: str) -> Table:
    """Skips empty lines, `#` comments, and the lines of text above the first row of numbers."""
    above: list[tuple[str, bool]] = []
    rows: list[list[str]] = []
    lines: list[int] = []
    first_line = ""
    for number, whole in enumerate(read_text(uri, limits.MAX_TABLE_BYTES).splitlines(), 1):
        line, _, comment = re.sub(r"#(N/A|[A-Z/0]+[!?])", r"\1", whole).translate(_PLAINER).partition("#")
        try:
            cells = _cells(line, _delimiter(line))
        except csv.Error as error:
            raise EpisodeError(f"{uri}: line {number} cannot be read: {error}") from error
        if cells and (rows or _is_data(cells)):
            first_line = first_line or line
            rows.append(cells)
            lines.append(number)
        elif not rows and (cells or comment.strip()):
            above.append((line if cells else comment, bool(cells)))
        if len(rows) > limits.MAX_EPISODE_FRAMES:
            raise EpisodeError(f"{uri} is past the limit of {limits.MAX_EPISODE_FRAMES:,} rows")
    if not rows or sum(is_text for _, is_text in above) > _MOST_HEADING_LINES:
        raise EpisodeError(f"{uri} has no rows of numbers at its top")
    for line_number, row in zip(lines, rows, strict=True):
        if len(row) != len(rows[0]):
            raise EpisodeError(
                f"{uri}: line {line_number} has {len(row)} values, but line {lines[0]} has {len(rows[0])}"
            )
    heading = _heading([text for text, _ in above[-2:]], first_line, len(rows[0]))
    if len(heading) > len(rows[0]):
        raise EpisodeError(f"{uri}: the column {heading[-1]!r:.40} is empty")
    if heading[:1] == [""]:  # pandas writes its row numbers as a first column without a name.
        heading, rows = heading[1:], [row[1:] for row in rows]
    return Table(uri, heading, rows, lines)
