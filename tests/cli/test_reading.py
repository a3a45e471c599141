"""Files as people save them give the clean file's values, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import porbnet_stan as pn
from porbnet_stan.cli.cells import Spelling, durations
from porbnet_stan.cli.columns import Uses, columns_for_fit
from porbnet_stan.cli.sheets import read_sheet, write_sheet

CLEAN = "day,Größe,site\n2024-01-31,1.5,Köln\n2024-02-01,-1234.25,Bonn\n2024-02-13,3,Köln\n"
EXPECTED = [
    [pd.Timestamp("2024-01-31"), 1.5, "Köln"],
    [pd.Timestamp("2024-02-01"), -1234.25, "Bonn"],
    [pd.Timestamp("2024-02-13"), 3.0, "Köln"],
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("sheets") / "data.csv"


def read(path, content, decimal=None, date_format=None, encoding=None):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    sheet = read_sheet(path, ["day", "Größe", "site"], encoding)
    return columns_for_fit(
        sheet.cells, Spelling.of(sheet, decimal, date_format), Uses("Größe", pn.Gaussian(), ["day"], ["site"], [])
    )


def dated(*days):
    return CLEAN.replace("2024-01-31", days[0]).replace("2024-02-01", days[1]).replace("2024-02-13", days[2])


@given(
    delimiter=st.sampled_from(",;\t|"),
    comma=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    title=st.sampled_from(["", "Sizes, by day; site\n\n", "# day\n", 'The "best" site\n']),
    case=st.sampled_from([str, str.upper, str.title]),
    form=st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%Y %H:%M", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y"]),
)
def test_every_way_of_saving_reads_alike(path, delimiter, comma, encoding, ending, title, case, form):
    table = pd.DataFrame(EXPECTED, columns=[case(name) for name in ("day", "Größe", "site")])
    text = table.to_csv(sep=delimiter, decimal=",."[not comma], lineterminator=ending, date_format=form, index=False)
    assert read(path, (title + text).encode(encoding)).to_numpy().tolist() == EXPECTED


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN.replace("\n", ",,\n") + ",,,,\n", {}),
        (CLEAN.replace(",", " , "), {}),
        (CLEAN.replace(",", "   "), {}),
        (CLEAN.replace("-1234", "−1234"), {}),
        (CLEAN.replace("-1234.25", "－１２３４．２５"), {}),
        (CLEAN.replace("-1234.25", '"−1,234.25"'), {}),
        (CLEAN.replace(",", ";").replace("-1234.25", "-1.234,25").replace("1.5", "1,5"), {}),
        (CLEAN.replace("Bonn\n", "Bonn\nday,Größe,site\n# a remark\n"), {}),
        (f"```csv\n{CLEAN}```\n", {}),
        (dated("31/01/24", "01/02/24", "13/02/24"), {"date_format": "%d/%m/%y"}),
        (dated("20240131", "20240201", "20240213"), {"date_format": "%Y%m%d"}),
        (CLEAN.encode("cp437"), {"encoding": "cp437"}),
    ],
)
def test_other_spellings(path, content, options):
    assert read(path, content, **options).to_numpy().tolist() == EXPECTED


def test_gaps_and_offsets(path):
    table = read(path, dated("2024-03-30T12:00+01:00", "NA", "2024-03-31T12:00+02:00").replace("1.5", "#N/A"))
    assert table["day"][4] - table["day"][2] == pd.Timedelta(hours=23)
    assert table.isna().sum().tolist() == [1, 1, 0]


@pytest.mark.parametrize(("decimal", "value"), [("point", 1.234), ("comma", 1234)])
def test_an_unclear_decimal_mark_is_asked_for(path, decimal, value):
    content = "day;Größe;site\n1;1.234;a\n2;5;b\n"
    with pytest.raises(ValueError, match=r"line 2, '1.234' in the column 'Größe'.*--decimal"):
        read(path, content)
    assert read(path, content, decimal=decimal)["Größe"][2] == value
    assert read(path, content.replace("\n2;", "\n2.5;" if decimal == "point" else "\n2,5;"))["Größe"][2] == value


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (dated("01/01/2024", "01/02/2024", "03/02/2024"), "line 3.*day or its month first.*--date-format"),
        (dated("31/01/2024", "02/01/2024", "02/13/2024"), "line 4.*month first"),
        (dated("31/01/24", "01/02/24", "13/02/24"), "line 2.*four-digit year"),
        (dated("31 Jan", "1 Feb", "13 Feb"), "four-digit year"),
        (dated("20240131", "20240201", "20240213"), "a date or a number"),
        (dated("2024-01-31", "2024-02-30", "2024-02-13"), "line 3, '2024-02-30'"),
        (dated("2024-01-31", "2024-13-02", "2024-02-13"), "line 3, '2024-13-02'"),
        (dated("2024-01-31 10:00Z", "2024-02-01 10:00", "2024-02-13 10:00Z"), "line 3.*time zone"),
        (CLEAN.replace("1.5", "1.5 kg"), "line 2, '1.5 kg'.*not a number"),
        (CLEAN.replace("1.5", '"1,5"'), "not a number like the others"),
        (CLEAN.replace("1.5", "1,5"), "Line 2 .* 4 cells"),
        (CLEAN.replace("1.5,Köln", '1.5,"Köln'), "Line 2.*never closed"),
        (CLEAN + "Total,9,\n", "line 5, 'Total'"),
        (CLEAN.replace("3,Köln", "3,köln"), "line 4, 'köln'.*looks like 'Köln'"),
        (CLEAN.replace("site", "place"), r"no column 'site'.*\['day', 'Größe', 'place'\]"),
        (CLEAN.replace("site", "Site,SITE"), "all named 'site'"),
        ("day,Größe,site\n", "no rows"),
        ("\n\n", "empty"),
        (CLEAN.replace("Bonn", "Bo\0nn"), "Line 3 .* zero byte"),
        (b"PK\x03\x04\x14\x00", "workbook"),
    ],
)
def test_what_is_unclear_is_refused(path, content, message):
    with pytest.raises(ValueError, match=message):
        read(path, content)


def test_text_stays_text_in_a_spreadsheet_and_numbers_stay_numbers(path):
    table = pd.DataFrame({"=name": ["=1+1", "@cmd", "-2+3", "+x", "-1.5", "é"], "value": -np.arange(1.0, 7)})
    write_sheet(table, path)
    lines = path.read_text(encoding="utf-8").splitlines()
    assert lines == ["\ufeff'=name,value", "'=1+1,-1.0", "'@cmd,-2.0", "'-2+3,-3.0", "'+x,-4.0", "-1.5,-5.0", "é,-6.0"]


@pytest.mark.parametrize("cell", ["12m", "3 M", "1,5 days"])
def test_a_duration_that_can_be_read_in_two_ways_is_refused(cell):
    assert list(durations(pd.Series(["90min", "250ms"], name="t")).dt.total_seconds()) == [5400, 0.25]
    with pytest.raises(ValueError, match="two ways"):
        durations(pd.Series(["90min", cell], name="t"))
