import io

import numpy as np
import pytest

from nullsight_core.formats import read
from nullsight_core.schemas import InputError


def parsed(text, key=None):
    data = text if isinstance(text, bytes) else text.encode()
    return read(io.BytesIO(data), f"a.csv:{key}" if key else "a.csv").array


@pytest.mark.parametrize(
    "text",
    [
        "0\n1.5\n-30\n",
        "0,1.5,-3e1",
        "\ufeffangle\r\n0\r\n1.5\r\n-30\r\n\r\n",
        "Scan 12\r\rangle (deg)\r0\r1,5\r\N{MINUS SIGN}30",
        "angle\n0,0\n1,5\n-30,0\n",
        '"0"\n"1,5"\n"-30"\n',
        "0;\n1,5;\n-30;\n",
        "sep=;\n0;1,5;-30\n",
        "# angles\n  0   1.5  -30\n",
        "0 1,5 -30\n",
        ",angle\n0,0\n1,1.5\n2,-30\n",
        "Winkel (°)\n0\n1,5\n-30\n".encode("cp1252"),
    ],
)
def test_a_list_as_people_save_it(text):
    assert parsed(text).tolist() == [0, 1.5, -30]


@pytest.mark.parametrize(
    "text",
    [
        "1,0.25\n2,nan\n",
        "1;0,25\r\n;\r\n2;NaN\r\n",
        "1\t0,25\n2\tnan",
        "Kernel,\n1, .25,\n2, nan,",
        ",0,1\n0,1,0.25\n1,2,nan",
    ],
)
def test_a_table_as_people_save_it(text):
    np.testing.assert_array_equal(parsed(text), [[1, 0.25], [2, np.nan]])


def test_named_columns_need_a_key():
    text = "frame;angle\n1;0\n2;1,5\n"
    assert parsed(text, "angle").tolist() == [0, 1.5]
    assert parsed(text, "*").tolist() == [[1, 0], [2, 1.5]]
    assert parsed("time,angle\ns,deg\n1,0\n2,1.5\n", "angle").tolist() == [0, 1.5]
    assert parsed("file,angle\na.tif,0\nb.tif,1.5\n", "angle").tolist() == [0, 1.5]
    with pytest.raises(InputError, match=r"\* \(2×2\), frame \(2\), angle \(2\)"):
        parsed(text)


def test_an_empty_last_column_leaves_the_others_their_names():
    text = "frame,angle,remarks\n1,0,\n2,1.5,\n"
    assert parsed(text, "angle").tolist() == [0, 1.5]
    with pytest.raises(InputError, match=r"frame \(2\), angle \(2\)"):
        parsed(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,5\n1,5\n", "line 1: '0,5' may be one number with a decimal comma, or two"),
        ("999\n1,234\n", "line 2: .* thousands separator"),
        ("1.234;7\n", "line 1: .* thousands separator"),
        ("1\n\n3\n", "line 2: is empty"),
        ("angle\n\n3\n", "line 2: is empty"),
        ("angle\nn/a\n3\n", "line 2: 'n/a'"),
        ("angle\nabout 0\n3\n", "line 2: 'about'"),
        ("angle\n", "no row of numbers"),
        ("1,2,3\n4,,6\n", "line 2: has an empty cell"),
        ("1,2,3\n4,5\n", "line 2: has 2 of 3 values"),
        ("1O\n20\n", "line 1: '1O' is not a plain number"),
        ("1\n#DIV/0!\n3\n", "line 2: '#DIV/0!'"),
        ("#N/A\n2\n3\n", "line 1: '#N/A'"),
        ("1\n2\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_doubt_is_refused_with_the_line(text, cause):
    with pytest.raises(InputError, match=cause):
        parsed(text)
