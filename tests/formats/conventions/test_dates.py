"""Dates in logs and tables."""

import math
import subprocess
import sys
from datetime import datetime, timezone
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tbbridge import TbbridgeError
from tbbridge.formats.conventions import dates
from tests.formats.log.helpers import read
from tests.formats.tables.helpers import Read


def utc(*parts):
    return datetime(*parts, tzinfo=timezone.utc).timestamp()


def seconds(text, order=None):
    return dates.to_seconds([text], timezone.utc, order or dates.order_of([text]))[0]


def log_times(stamps, **options):
    run, notes = read("".join(f"{stamp} step {i} loss 0.{i}5\n" for i, stamp in enumerate(stamps)), **options)
    return run.series["loss"].wall_times.tolist(), " ".join(notes)


def table_times(stamps, **options):
    return Read("time;loss\n" + "".join(f"{stamp};0.5\n" for stamp in stamps), **options).times()


@pytest.mark.parametrize(
    "text",
    [
        "2024年1月15日 13:02:03",
        "2024.01.15 21:02:03 GMT+08",
        "2024/01/15 08:02:03 -0500",
        "2024-01-15_13-02-03",
        "20240115T130203Z",
        "15-Jan-24 1:02:03 pm",
        "15 Januar 2024, 13:02:03",
        "Monday, January 15, 2024 13:02:03 PM",
        "Mon Jan 15 13:02:03 UTC 2024",
        "Jan. 15 14:02:03 +0100 2024",
    ],
)
def test_spellings_of_one_moment(text):
    assert seconds(text) == utc(2024, 1, 15, 13, 2, 3)


@pytest.mark.parametrize(
    "text",
    [
        *("", "3", "1.5", "2024", "20240115", "may", "Monday", "12:30", "10-20", "resnet50", "3 h"),
        *("Jan 15", "Jan 2024", "Jan 15 12:00:00", "Jan 15 12:00:00 +0100", "2024-01"),
        *("2024-13-01", "31/02/2024", "45/01/24", "2024/01/15 25:00", "2024/01/15 12:61", "0 Jan 2024"),
    ],
)
def test_no_date_is_invented_or_completed(text):
    assert math.isnan(seconds(text))


@given(
    st.datetimes(datetime(2001, 1, 1), datetime(2060, 1, 1)),
    st.sampled_from(
        [
            ("%Y-%m-%d %H:%M:%S", None),
            ("%Y/%m/%d %H:%M:%S", "dmy"),
            ("%d.%m.%Y %H:%M:%S", None),
            ("%m.%d.%Y %H:%M:%S", "mdy"),
            ("%d/%m/%y %H:%M:%S", "dmy"),
            ("%m/%d/%Y %I:%M:%S %p", "mdy"),
            ("%d %b %Y %H:%M:%S", "mdy"),
            ("%a %b %d %H:%M:%S %Y", "dmy"),
            ("%Y%m%d_%H%M%S", "dmy"),
        ]
    ),
    st.sampled_from(["UTC", "-03:30", "America/New_York"]),
)
def test_logs_and_tables_read_a_printed_time_back(moment, style, zone):
    form, order = style
    expected = [moment.replace(microsecond=0, fold=0, tzinfo=dates.parse_timezone(zone)).timestamp()] * 2
    stamps = [moment.strftime(form)] * 2
    assert log_times(stamps, date_order=order, timezone=zone) == (expected, "")
    assert table_times(stamps, date_order=order, timezone=zone) == expected


@pytest.mark.parametrize(
    ("days", "first"),
    [
        (["01/02/2024", "13/02/2024"], (2024, 2, 1)),
        (["01/02/2024", "01/13/2024"], (2024, 1, 2)),
        (["01/02/2024", "02/02/2024"], (2024, 2, 1)),
        (["01/02/2024", "01/03/2024"], (2024, 1, 2)),
        (["05/05/2024", "05/05/2024"], (2024, 5, 5)),
    ],
)
def test_other_dates_show_the_order(days, first):
    stamps = [f"{day} 00:00:00" for day in days]
    times, notes = log_times(stamps)
    assert (times[0], notes) == (utc(*first), "")
    assert table_times(stamps) == times


def test_an_order_in_doubt_is_never_silent():
    stamps = ["01/02/2024 00:00:00"] * 2
    times, notes = log_times(stamps)
    assert times[0] == utc(2024, 1, 2) and "--date-order" in notes
    with pytest.raises(TbbridgeError, match="--date-order"):
        table_times(stamps)


def test_a_date_that_contradicts_the_given_order_is_not_turned_round():
    stamps = ["01/02/2024 00:00:00", "15/02/2024 00:00:00"]
    times, notes = log_times(stamps, date_order="mdy")
    assert np.array_equal(times, [utc(2024, 1, 2), math.nan], equal_nan=True) and "does not exist" in notes
    assert np.array_equal(table_times(stamps, date_order="mdy"), times, equal_nan=True)


@pytest.mark.parametrize("options", [{}, {"pattern": r"loss (?P<loss>\S+)"}])
def test_the_order_holds_for_days_without_a_year_but_not_for_glog(options):
    options = {"date": "2024", "date_order": "dmy", **options}
    assert log_times(["[05/04 00:00:00]", "[25/04 00:00:00]"], **options)[0] == [utc(2024, 4, 5), utc(2024, 4, 25)]
    assert log_times(["I0405 00:00:00.000000 1 a.cc:2]"] * 2, **options)[0] == [utc(2024, 4, 5)] * 2


@pytest.mark.parametrize(("stamp", "is_needed"), [("2024-01-15 12:00:00", False), ("15 Jan 2024 12:00:00", True)])
def test_dateutil_loads_only_when_needed(stamp, is_needed):
    Path("t.csv").write_text(f"time,loss\n{stamp},0.5\n")
    program = "import sys, tbbridge; tbbridge.read('t.csv'); print('dateutil.parser' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == str(is_needed)
