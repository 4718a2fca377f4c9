"""Text tables as people and programs save them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import barlow

pytestmark = pytest.mark.filterwarnings("ignore:(skipped|left out)")
TABLE = np.array([[1.5, -2.0], [np.nan, 4000.0], [0.25, 6.0]])


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1.5,-2\n,4e3\n0.25,6\n",
        "1.5,-2\nNA,4000\n0.25,6",
        "\ufeffa,b\r\n1.5, -2\r\n\r\nNaN,4000\r\n,\r\n0.25,6\r\n",
        "a;b\n1,5;-2\n;4000\n0,25;6\n",
        'a,b\n"1,5",-2\n,4000\n"0,25",6\n',
        "a\tb\n1.5\t-2\n\t4000\n0.25\t6\n",
        "1.5 -2\nnan  4000\n0.25 6\n",
        "My results,\n\na,b\n1.5,-2\n,4000\n0.25,6\n",
        ",a,b\n0,1.5,-2\n1,,4000\n2,0.25,6\n",
        '"a","b"\n"x",1.5,-2\n"y",NA,4000\n"z",0.25,6\n',
        "id,a,b\n7,1.5,-2\n8,,4000\n9,0.25,6\n",
        "a,b,\n1.5,-2,\n,4000,\n0.25,6,\n",
        "a,b\r1.5,-2\r?,4000\r0.25,6\r",
        "sep=;\na;b\n1,5;\u22122\nn/a;4.000,0\n0,25;6\n",
        'a,b\n1.5,-2\n,"4,000"\n0.25,6\n',
        "a|b\n1.5|-2\n|4 000\n0.25|6\n",
        '"a" "b"\n"1" 1.5 -2\n"2" NA 4000\n"3" 0.25 6\n',
        "# made by a program\n# a,b\n1.5,-2\nnan,4000\n0.25,6\n",
        "Study,7,of,9\nWeek,2\na,b\nms,mV\n1.5,-2\n,4000\n0.25,6\n\nSource: a lab\n",
        "who,a,day,b\nAnn,1.5,2024-01-02,-2\nBo,,2024-01-03,4000\nCy,0.25,,6\nTotal,1.75,,4004\n",
        'a,note,b\n1.5,"x; y; z",-2\n,"two\nlines; ""quoted""",4000\n0.25,;,6\n',
        "Details,,Values,\nwho,day,a,b\n,,-,kg\nAnn,Mon,1.5,-2\nBo,Tue,,4000\nCy,Wed,0.25,6\n",
        "a,b,pick\n1.5,-2,1;2;3;4\n,4000,2;3;5;1\n0.25,6,1;4;5;2\n",
        "who,a,b\nMouse 1 day 2 run 3,1.5,-2\nMouse 2 day 2 run 4,#NULL!,4000\nSD,0.25,6\n",
        "who,a,b\nx,1.5,-2\ny,,4000\nz,0.25,6\nMean,1,2\nSEM,1,2\n",
        "Subject_Nr,a,b\n1,1.5,-2\n1,,4000\n2,0.25,6\n",
        "a,mouse_id,b\n1.5,31,-2\n,12,4000\n0.25,31,6\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_tables_as_people_save_them(saved, text, encoding):
    data = (text if encoding == "utf-8" else text.lstrip("\ufeff")).encode(encoding)
    frame = barlow.read(saved("t.csv", data), as_frame=True)
    assert_array_equal(frame, TABLE)
    assert list(frame) == ([0, 1] if text.startswith("1.5") else ["a", "b"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3\n4,5\n", "line 3 has 1 cells"),
        ("a,b\n1,2\n2,y\n3,4\n", 'line 3, column "b" holds "y"'),
        ("a,b\n1,12%\n2,30%\n", 'column "b" holds "12%"'),
        ("a\n1\n\n3\n", "blank lines"),
        ("a,b\n1,2\na,b\n3,4\n", 'line 3, column "a" holds "a"'),
    ],
)
def test_broken_tables_are_refused_with_the_cause(saved, text, message):
    with pytest.raises(ValueError, match=message):
        barlow.read(saved("t.csv", text))


@pytest.mark.parametrize(
    ("data", "option", "value", "first_row"),
    [
        ("a;b\n1,234;2\n", "decimal", "comma", [1.234, 2]),
        ("a;b\n1.234;2\n", "decimal", "comma", [1234, 2]),
        ("a\n1,5\n2,25\n", "decimal", "comma", [1.5]),
        ("a\n1,5\n2,25\n", "delimiter", "comma", [1, 5]),
        ("0,1,2\n5,6,7\n", "header", True, [5, 6, 7]),
        ("400,450,500\n.1,.2,.3\n.2,.1,.4\n", "header", False, [400, 450, 500]),
        ("0,45,90\n12,30,55\n8,41,60\n", "header", True, [12, 30, 55]),
        ("land,2010,2020\n" + "A,0.1,0.7\n" * 10, "header", True, [0.1, 0.7]),
        ("1,2x,3\n5,6,7\n", "header", True, [5, 6, 7]),
        ("a,µV\n1,2\n".encode("cp1252"), "encoding", "windows-1252", [1, 2]),
    ],
)
def test_an_ambiguous_table_names_the_option_that_settles_it(saved, data, option, value, first_row):
    with pytest.raises(ValueError, match=f"{option}="):
        barlow.read(saved("t.csv", data))
    assert_array_equal(barlow.read(saved("t.csv", data), **{option: value})[0], first_row)


def test_an_empty_cell_in_a_table_of_one_column_is_a_missing_value(saved):
    assert_array_equal(barlow.read(saved("t.csv", 'a\n1\n""\n2\n')), [[1], [np.nan], [2]])
    assert_array_equal(barlow.read(saved("t.csv", 'a\n""\n1\n""\n')), [[np.nan], [1], [np.nan]])


def test_numbered_and_stacked_headers_give_names(saved):
    numbered = pd.DataFrame(TABLE, columns=[17, 3]).to_csv()
    stacked = "scorer,net,net\npart,nose,nose\naxis,x,y\nf0,1.5,-2\nf1,,4000\nf2,0.25,6\n"
    for text, names in [(numbered, ["17", "3"]), (stacked, ["net_nose_x", "net_nose_y"])]:
        expected = pd.DataFrame(TABLE, columns=names)
        pd.testing.assert_frame_equal(barlow.read(saved("t.csv", text), as_frame=True), expected)


def test_rows_of_empty_cells_are_counted_wherever_they_lie(saved):
    with pytest.warns(UserWarning, match="skipped 3 rows of empty cells"):
        assert len(barlow.read(saved("t.csv", "a,b\n,\n1,2\n,\n4,7\n,\n"))) == 2


def test_what_is_left_out_is_named_and_can_be_chosen(saved):
    frame = pd.DataFrame({"trial": range(30), "x": 0.5, "group": "a", "ok": True})
    path = saved("t.csv", frame.to_csv(index=False))
    with pytest.warns(UserWarning, match="left out") as notes:
        assert_array_equal(barlow.read(path)[0], [0.5, 1])
    assert [
        '"trial" as labelling' in str(notes[0].message),
        '"group" as holding' in str(notes[1].message),
    ] == [True, True]
    assert list(barlow.read(path, columns=["ok", "trial:2"], as_frame=True)) == ["ok", "trial", "x"]
    with pytest.raises(ValueError, match='no column "y"'):
        barlow.read(path, columns="y")


def test_transposing_makes_row_labels_the_names(saved):
    path = saved("t.csv", pd.DataFrame(TABLE.T, index=["cell A", "cell B"]).to_csv())
    frame = barlow.read(path, transpose=True, as_frame=True)
    assert_array_equal(frame, TABLE)
    assert list(frame) == ["cell A", "cell B"]
    assert_array_equal(barlow.read(path, transpose=True, columns="cell B"), TABLE[:, 1:])


@pytest.mark.parametrize("note", ["plain", 'one\n"two",\n3,4'])
def test_a_table_of_many_chunks_is_exact_and_errors_keep_their_line(saved, note):
    X = np.random.default_rng(0).normal(size=(60_000, 3)) * [1e-20, 1, 1e20]
    text = pd.DataFrame(X).add_prefix("x").assign(note=note).to_csv(index=False)
    assert_array_equal(barlow.read(saved("t.csv", text)), X)
    with pytest.raises(ValueError, match=f'line {text.count(chr(10)) + 1}, column "x1"'):
        barlow.read(saved("t.csv", text + "1,oops,3,a\n"))


@pytest.mark.parametrize("decimal", ".,")
def test_numbers_of_every_length_are_rounded_as_python_rounds_them(saved, decimal):
    rng = np.random.default_rng(0)
    cells = [f"{rng.normal() * 10 ** rng.integers(7):.{rng.integers(6)}f}" for _ in range(9000)]
    text = "a;b;c\n" + "".join(";".join(cells[i : i + 3]) + "\r\n" for i in range(0, 9000, 3))
    read = barlow.read(saved("t.csv", text.replace(".", decimal)))
    assert_array_equal(read.ravel(), [float(cell) for cell in cells])


def test_real_tables_match_pandas(real_data):
    for name, left_out in [
        ("bfi", []),
        ("iris", ["Species"]),
        ("holzinger_swineford", ["id", "school"]),
    ]:
        path = real_data / f"tables/{name}.csv"
        expected = pd.read_csv(path, float_precision="round_trip").drop(columns=left_out)
        pd.testing.assert_frame_equal(barlow.read(path, as_frame=True), expected.astype(float))
