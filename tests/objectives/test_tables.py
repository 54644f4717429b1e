import numpy as np
import pytest

from ldbounds.errors import InputError
from ldbounds.objectives import objective, read_columns


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "data.csv").write_bytes(text.encode())
        return tmp_path / "data.csv"

    return save


@pytest.mark.parametrize(
    "text",
    [
        "a,c\n1.5,-2\n3,0.25\n",
        "\ufeffa,c\r\n1.5,-2\r\n3,0.25",
        "a,c\r1.5,-2\r3,0.25\r",
        "a;c\n1,5;-2\n3;0,25\n",
        "a\tc\n1,5\t-2\n3\t0,25\n",
        "A, C\n1.5, -2\n3, 2.5E-01\n",
        '"a","c"\n"1,5","−2"\n"3","0,25"\n',
        "Results, second run\n\na,c\n1.5,-2\n\n,\n3,0.25\n\n",
        "Exported;2024\n;\na;c\n1,5;-2\n3;0,25\n",
        "sep=;\na;c;\n1,5;-2;\n3;0,25;\n",
        ',a,name,c\n0,1.5,"Lee, J",-2\n1,3,,0.25\n',
        "# a c\n1.5 -2\n3   0.25\n",
    ],
)
def test_files_as_people_save_them(saved, text):
    columns = objective("a*(x - c)^2", data=saved(text)).columns
    assert {name.name: column.tolist() for name, column in columns.items()} == {
        "a": [1.5, 3],
        "c": [-2, 0.25],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,c\n1,2\n\n3,\n", "row 4, column 'c': the cell is empty"),
        ("a,c\n1,2\n3\n4,5\n", "row 3, column 'c': the cell is empty"),
        ("Title\na,c\n1,2\nabc,4\n", "row 4, column 'a': 'abc' is not a finite number"),
        ("a,c\nNA,NA\n1,2\n", "row 2, column 'a'"),
        ("a,c\n1,\n1,2\n3,4\n", "row 2, column 'c'"),
        ("a,c\n1,2\n3,nan\n", "row 3, column 'c'"),
        ("a,c\n1,2\n1e999,2\n", "row 3, column 'a'"),
        ("a,c\n1,2\n1,5,2\n3,4\n", "row 3: 3 cells"),
        ('a,c\n"1,234",2\n5,6\n', "row 2, column 'a': '1,234' is ambiguous"),
        ("a;c\n1.234;2,5\n5;6\n", "ambiguous"),
        ("a,c,a\n1,2,3\n", "two columns called 'a'"),
        ("a,c\n", "no rows of numbers"),
        ("", "no rows of numbers"),
    ],
)
def test_bad_cells_are_named(saved, text, message):
    with pytest.raises(InputError, match=message):
        objective("a*(x - c)^2", data=saved(text))


@pytest.mark.parametrize("text", ['a,c\n"1,234.5",0.5\n', "a;c\n1.234,5;0,5\n", "a;c\n1\xa0234,5;0,5\n"])
def test_thousands_separators_that_leave_no_doubt(saved, text):
    assert [column[0] for column in read_columns(saved(text)).values()] == [1234.5, 0.5]


def test_one_column_with_decimal_commas(saved):
    assert read_columns(saved("c\n1,5\n2,25\n"))["c"].tolist() == [1.5, 2.25]


def test_a_file_without_a_header_loses_no_row(saved):
    assert read_columns(saved("1,2\n3,4\n"))["c2"].tolist() == [2, 4]
    with pytest.raises(InputError, match="row 1, column 'c2'"):
        read_columns(saved("1,\n3,4\n5,6\n"))


def test_labels_stay_text(saved):
    columns = read_columns(saved("Run,step\nfirst,0\n7,1\n"), labels=["run"])
    assert columns["Run"].tolist() == ["first", "7"] and columns["step"].tolist() == [0, 1]


def test_npy(tmp_path):
    np.save(tmp_path / "plain.npy", [[1, 2, 3], [4, 5, 6]])
    function = objective("dot(a, x) - c3", data=tmp_path / "plain.npy", features={"a": "c1..c2"})
    assert function.value([1, 10]) == (21 + 54 - 9) / 2
    np.save(tmp_path / "named.npy", np.array([(1, 2.5)], dtype=[("a", int), ("c", float)]))
    assert read_columns(tmp_path / "named.npy")["c"].tolist() == [2.5]
    np.save(tmp_path / "pickled.npy", np.array([{}], dtype=object))
    with pytest.raises(InputError, match=r"not a \.npy file of numbers"):
        read_columns(tmp_path / "pickled.npy")
