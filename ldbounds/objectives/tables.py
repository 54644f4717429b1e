"""The one reader of users' numeric data: CSV as spreadsheets save it, and .npy."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NoReturn

import numpy as np

from ldbounds.errors import InputError
from ldbounds.files import read_text

MAX_BYTES = 2**30
_SAMPLE_ROWS = 200
_NUMBER = re.compile(r"[-+−]?(\d[\d.,'\s]*|[.,]\d+)([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,'\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def plain_name(name: str) -> str:
    """A column name without the differences that do not matter: letter case, and spaces for underscores."""
    return "_".join(name.casefold().split())


class ArrayTable:
    """Named arrays."""

    def __init__(self, source: str, arrays: dict[str, np.ndarray]):
        self.source, self.arrays, self.names = source, arrays, list(arrays)

    def numbers(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        found = {name: self._checked(name) for name in names}
        if len({len(array) for array in found.values()}) > 1:
            lengths = ", ".join(f"{name} has {len(array)}" for name, array in found.items())
            raise InputError(
                f"{self.source}: the columns differ in length ({lengths}). Give one value a row."
            )
        return found

    def labels(self, name: str) -> np.ndarray:
        return self.arrays[name].astype(str)

    def _checked(self, name: str) -> np.ndarray:
        array = self.arrays[name]
        if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or not array.size:
            raise InputError(f"{self.source}, column '{name}': give real numbers, of shape (n,) or (n, d).")
        if len(bad := np.argwhere(~np.isfinite(array))):
            raise InputError(
                f"{self.source}, row {bad[0][0] + 1}, column '{name}': {array[tuple(bad[0])]} is not a "
                "finite number. Fill it in or remove the row."
            )
        return np.array(array, dtype=float, order="C")


@dataclass
class CsvTable:
    """Delimited text. Only the columns that are asked for have to be numeric."""

    source: str
    names: list[str]
    delimiter: str
    body: str
    """The text below the header."""
    skipped: int
    """The number of lines above the body."""

    def numbers(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        places = [self._place(name) for name in names]
        matrix = self._read_quickly(places)
        if matrix is None:
            matrix = self._read_by_cell(places)
        return {name: np.ascontiguousarray(matrix[:, k]) for k, name in enumerate(names)}

    def labels(self, name: str) -> np.ndarray:
        place = self._place(name)
        return np.array([row[place].strip() for _, row in self._rows()])

    def _place(self, name: str) -> int:
        if self.names.count(name) > 1:
            raise InputError(f"{self.source} has two columns called '{name}'. Rename one.")
        return self.names.index(name)

    def _read_quickly(self, places: list[int]) -> np.ndarray | None:
        """NumPy's parser, which gives up on anything that needs thought or an error message."""
        body = self.body
        if self.delimiter != "," and "," in body:
            if "." in body or not re.search(r",(?!\d{3}\b)\d|\b0,\d", body):
                return None
            body = body.replace(",", ".")
        kinds = [(f"c{k}", float if k in places else "U1") for k in range(len(self.names))]
        try:
            delimiter = None if self.delimiter == " " else self.delimiter
            lines = [line for line in body.split("\n") if line.strip(f" \t{self.delimiter}")]
            rows = np.loadtxt(lines, kinds, comments=None, delimiter=delimiter, quotechar='"', ndmin=1)
        except ValueError:
            return None
        matrix = np.array([rows[f"c{k}"] for k in places]).T
        return matrix if np.isfinite(matrix).all() else None

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        width = len(self.names)
        for line, row in _split(self.body, self.delimiter, self.source):
            if len(row) > width and "".join(row[width:]).strip():
                raise InputError(
                    f"{self.source}, row {line + self.skipped}: {len(row)} cells under a header of {width}. "
                    "Remove the extra cells, or put quotes round a cell that holds the separator."
                )
            yield line + self.skipped, row + [""] * (width - len(row))

    def _read_by_cell(self, places: list[int]) -> np.ndarray:
        lines, cells = [], []
        for line, row in self._rows():
            lines.append(line)
            cells += [row[k] for k in places]
        cells = [
            cell if cell.replace(".", "", 1).lstrip("-").isdigit() else _ungrouped(cell) for cell in cells
        ]
        with_comma = (cell for cell in cells if "," in cell and _NUMBER.fullmatch(cell))
        # In 1,234 the comma may group thousands, unless the separator or another cell shows that it does not.
        decimal_comma = not any("." in cell for cell in cells) and (
            self.delimiter == ";" or not all(map(_THOUSANDS.fullmatch, with_comma))
        )
        numbers = np.array([_to_number(cell, decimal_comma) for cell in cells])
        if len(bad := np.flatnonzero(~np.isfinite(numbers))):
            row_index, column = divmod(bad[0], len(places))
            self._reject(lines[row_index], places[column], cells[bad[0]])
        return numbers.reshape(-1, len(places))

    def _reject(self, line: int, place: int, cell: str) -> NoReturn:
        if not cell:
            fault = "the cell is empty. Fill it in or remove the row."
        elif _NUMBER.fullmatch(cell) and re.search(r"[,'\s]", cell):
            fault = f"'{cell}' is ambiguous. Use one kind of decimal mark, and no thousands separator."
        else:
            fault = f"'{cell[:40]}' is not a finite number. Correct it or remove the row."
        raise InputError(f"{self.source}, row {line}, column '{self.names[place]}': {fault}")


Table = ArrayTable | CsvTable


def _ungrouped(cell: str) -> str:
    """Without thousands separators, where there is no doubt that they are that."""
    cell = cell.strip().replace("−", "-")
    if len(cell) > 4 and (match := _GROUPED.fullmatch(cell)) and (match[3] or match[1] not in ".,"):
        return cell.replace(match[1], "")
    return cell


def _to_number(cell: str, decimal_comma: bool) -> float:
    try:
        return np.nan if "_" in cell else float(cell.replace(",", ".") if decimal_comma else cell)
    except ValueError:
        return np.nan


def _split(text: str, delimiter: str, source: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with the number of its last line."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if "".join(row).strip():
                yield reader.line_num, row
    except csv.Error:
        raise InputError(f"{source} has a cell that never ends. Look for an unclosed quote.") from None


def _is_numeric(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def _is_word(cell: str) -> bool:
    return bool(cell.strip()) and not _is_numeric(cell)


def _layout(start: str, delimiter: str, source: str, words: set[str]) -> tuple[int, list[str]] | None:
    """The last line of the header and its names, if `delimiter` splits the text into a table of numbers."""
    rows = list(islice(_split(start, delimiter, source), _SAMPLE_ROWS))
    widths = Counter(len(row) for _, row in reversed(rows) if any(map(_is_numeric, row)))
    if not widths:
        return None
    width = widths.most_common(1)[0][0]
    data = [(line, row) for line, row in rows if len(row) == width and any(map(_is_numeric, row))]
    filled = Counter(sum(bool(cell.strip()) for cell in row) for _, row in reversed(data)).most_common(1)[0][
        0
    ]
    numeric = Counter(sum(map(_is_numeric, row)) for _, row in reversed(data)).most_common(1)[0][0]
    first = next(line for line, row in data if sum(map(_is_numeric, row)) >= numeric)

    def merit(entry: tuple[int, list[str]]) -> tuple[int, int, int]:
        line, row = entry
        named = sum(map(_is_word, row))
        return sum(plain_name(cell) in words for cell in row), min(named, filled - (not row[0].strip())), line

    above = [(line, row) for line, row in rows if line < first and any(map(_is_word, row))]
    if not above:
        return 0, [f"c{k + 1}" for k in range(width)]
    line, header = max(above, key=merit)
    if len(header) == 1 and width > 1:
        return None
    return line, [cell.strip() for cell in header]


def _csv_table(path: Path, words: set[str]) -> CsvTable:
    text = read_text(path, MAX_BYTES)
    start = text[: text.rfind("\n", 0, 2**22) + 1] if len(text) > 2**22 else text
    layouts = [(mark, layout) for mark in "\t;,| " if (layout := _layout(start, mark, str(path), words))]
    if not layouts:
        raise InputError(
            f"{path} has no rows of numbers. Give a header of column names, then one row a line."
        )
    delimiter, (skipped, names) = next((entry for entry in layouts if len(entry[1][1]) > 1), layouts[0])
    if skipped and names[0].startswith("#"):  # the header that numpy.savetxt writes
        names = [names[0].lstrip("# "), *names[1:]][delimiter == " " and names[0] == "#" :]
    return CsvTable(str(path), names, delimiter, text.split("\n", skipped)[-1], skipped)


def _npy_table(path: Path) -> ArrayTable:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except ValueError:
        raise InputError(f"{path} is not a .npy file of numbers. Write it with numpy.save.") from None
    if array.nbytes > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MiB. Take fewer rows.")
    if array.dtype.names:
        return ArrayTable(str(path), {name: array[name] for name in array.dtype.names})
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(f"{path} has shape {array.shape}. Save an array of shape (rows, columns).")
    columns = np.array(array).reshape(len(array), -1).T
    return ArrayTable(str(path), {f"c{k + 1}": column for k, column in enumerate(columns)})


def open_table(path: Path | str, expected: Iterable[str] = ()) -> Table:
    """A data file, its cells not yet converted. `expected` names help to tell the header from a title."""
    path = Path(path)
    if path.suffix.lower() == ".npy":
        return _npy_table(path)
    return _csv_table(path, set(map(plain_name, expected)))


def read_columns(
    path: Path | str, labels: Iterable[str] = (), only: Iterable[str] = ()
) -> dict[str, np.ndarray]:
    """The named columns of a CSV or .npy file, as floats; those in `labels` (in any letter case) as text.

    With `only`, columns in neither list are left unread.
    """
    textual, wanted = set(map(plain_name, labels)), set(map(plain_name, only))
    table = open_table(path, textual | wanted)
    names = [name for name in table.names if name and (not wanted or plain_name(name) in textual | wanted)]
    numeric = [name for name in names if plain_name(name) not in textual]
    numbers = table.numbers(numeric) if numeric else {}
    return {name: numbers[name] if name in numbers else table.labels(name) for name in names}
