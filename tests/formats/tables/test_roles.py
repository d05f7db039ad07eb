"""Which column is the step, the time, a label, a setting or a curve."""

import math

import pytest

from tbbridge import TbbridgeError
from tests.formats.tables.helpers import Read

NOON = 1705320000.0  # 2024-01-15 12:00 UTC


def rows(text):
    return text.replace(" / ", "\n") + "\n"


@pytest.mark.parametrize(
    ("table", "steps"),
    [
        ("loss,Global Step / 5,10 / 4,20 / 3,30", [10, 20, 30]),
        ("epoch,step,loss / 0,10,5 / 0,20,4 / 1,30,3", [10, 20, 30]),
        ("epoch,step,loss / 1,0,5 / 2,0,4 / 3,0,3", [1, 2, 3]),
        ("epoch,iter,loss / 1,50,5 / 1,100,4 / 2,50,3 / 2,100,2", [50, 100, 150, 200]),
        ("epoch,batch,loss / 0,0,5 / 0,1,4 / 1,0,3 / 1,1,2", [0, 1, 2, 3]),
        ("epoch,step,global_step,loss / 1,1,7,5 / 1,2,8,4 / 2,1,9,3 / 2,2,10,2", [7, 8, 9, 10]),
        ("epoch,step,loss / 0,1,5 / 1,2,4 / 0,1,3 / 1,2,2", [1, 2, 1, 2]),
        ("episode,steps,loss / 1,200,5 / 2,13,4 / 3,77,3 / 4,20,2", [1, 2, 3, 4]),
        ("time/iterations,loss,time/total_timesteps / 1,5,2048 / 2,4,4096", [2048, 4096]),
        ("_runtime,loss,_step,_timestamp / 1.5,5,0,1705320000.5 / 2.5,4,1,1705320001.5", [0, 1]),
        ("frames,loss / 100,5 / 250,4 / 700,3", [100, 250, 700]),
        ("loss,kimg / 5,4 / 4,8 / 3,12", [4, 8, 12]),
        ("epoch,loss / 0.5,5 / 1.0,4 / 1.5,3", [0, 1, 2]),
        ("acc,loss / 10,5 / 20,4 / 30,3", [0, 1, 2]),
        ("epoch,loss / 7,5", [7]),
        ("step,loss / 9223372036854775807,5 / -9223372036854775808,4", [2**63 - 1, -(2**63)]),
    ],
)
def test_steps(table, steps):
    assert [step for step, _ in Read(rows(table)).curves["loss"]] == steps


def test_other_counters_are_no_curves_but_the_epoch_is():
    read = Read(rows("step,iter,epoch,loss / 1,1,0,5 / 2,2,1,4"))
    assert set(read.curves) == {"epoch", "loss"}
    assert "steps from 'step'" in read.notes and "not curves: 'iter'" in read.notes


def test_the_user_names_step_and_time():
    table = rows("epoch,Seen,cost,loss / 1,64,3.5,5 / 2,128,2.5,4")
    read = Read(table, step="seen", time="cost")
    assert (read.curves["loss"], read.times()) == ([(64, 5), (128, 4)], [3.5, 2.5])
    assert Read(table, step="none").curves["epoch"] == [(0, 1), (1, 2)]
    assert Read("5 9\n4 7\n", "loss.txt", step="2").curves == {"loss": [(9, 5), (7, 4)]}
    with pytest.raises(TbbridgeError, match=r"no column 'it' for --step.*'epoch', 'Seen'"):
        Read(table, step="it")
    with pytest.raises(TbbridgeError, match="whole numbers"):
        Read(table, step="cost")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("1705320000", "1705320030"),
        ("1705320000000", "1705320030000"),
        ("1705320000000000000", "1705320030000000000"),
        ("2024-01-15T12:00:00Z", "2024-01-15T20:00:30+08:00"),
        ("2024-01-15 12:00:00,000", "2024-01-15 12:00:30,000"),
        ("2024/01/15 12:00", "2024/01/15 12:00:30"),
        ("15/01/2024 12:00:00", "15/01/2024 12:00:30"),
        ("1/15/24 12:00 PM", "1/15/24 12:00:30 PM"),
        ("15.01.2024 12:00:00", "15.01.2024 12:00:30"),
        ("15 Jan 2024 12:00:00", "Mon Jan 15 12:00:30 2024"),
        ("2024-01-15_12-00-00", "20240115-120030"),
        ("45306.5", "45306.5003472222"),
    ],
)
def test_times(first, second):
    read = Read(f"step;time;loss\n1;{first};5\n2;{second};4\n")
    assert (read.times(), set(read.curves)) == ([NOON, NOON + 30], {"loss"})


def test_time_by_behaviour_zone_and_in_two_columns():
    assert Read(rows("when,loss / 1705320000.5,5 / 1705320001.5,4")).times() == [NOON + 0.5, NOON + 1.5]
    assert Read(rows("date,time,loss / 2024-01-15,12:00:00,5 / 2024-01-15,12:00:30,4")).times() == [NOON, NOON + 30]
    assert Read(rows("time,loss / 2024-01-15 20:00:00,5"), timezone="+08:00").times() == [NOON]
    assert Read(rows("time step loss / 2024-01-15 12:00:00 1 5 / 2024-01-15 12:00:30 2 4"), "t.txt").times()[0] == NOON


def test_an_ambiguous_date_names_its_option():
    table = rows("time,loss / 02/01/2024 12:00,5 / 02/01/2024 12:01,4")
    with pytest.raises(TbbridgeError, match="--date-order"):
        Read(table)
    assert Read(table, date_order="dmy").times()[0] == NOON - 13 * 86400
    assert Read(table, date_order="mdy").times()[0] == NOON + 17 * 86400


def test_seconds_since_the_start_are_times_but_seconds_per_step_are_a_curve():
    assert Read(rows("epoch,time,loss / 1,60,5 / 2,121,4 / 3,180,3")).times() == [60, 121, 180]
    assert Read('#{"t_start": 1705320000.0}\nr,l,t\n-5.5,200,1.5\n-4.5,200,3\n').times("l") == [NOON + 1.5, NOON + 3]
    read = Read(rows("epoch,time,loss / 1,60,5 / 2,61,4 / 3,62,3"))
    assert "time" in read.curves and math.isnan(read.times()[0])


def test_large_counts_are_no_clock():
    read = Read(rows("step,tokens,loss / 1,1000000000,5 / 2,2000000000,4"))
    assert set(read.curves) == {"tokens", "loss"}


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("Metric,Value,Step / a,5,1 / b,6,1 / a,4,2", {"a": [(1, 5), (2, 4)], "b": [(1, 6)]}),
        ("value,step,tag,run / 5,1,1e3,007", {"007|1e3": [(1, 5)]}),
        ("run,step,wall_time,tag,value / r,1,,a,5", {"r|a": [(1, 5)]}),
        ("name,value / a,5 / b,6 / a,4", {"a": [(0, 5), (1, 4)], "b": [(0, 6)]}),
        ("run_id,key,value,step,timestamp / x,a,5,1,1705320000000", {"x|a": [(1, 5)]}),
        ("epoch,phase,loss / 1,train,5 / 1,val,6", {"train/loss": [(1, 5)], "val/loss": [(1, 6)]}),
        ("epoch,split,metric,value / 1,train,f1,5 / 1,test,f1,6", {"train/f1": [(1, 5)], "test/f1": [(1, 6)]}),
        ("net,epoch,loss / a,1,5 / a,2,4 / b,1,6 / b,2,3", {"a|loss": [(1, 5), (2, 4)], "b|loss": [(1, 6), (2, 3)]}),
        ("fold,step,x / 0,1,5 / 0,2,4 / 1,1,6 / 1,2,3", {"fold0|x": [(1, 5), (2, 4)], "fold1|x": [(1, 6), (2, 3)]}),
        ("step,best,loss / 1,yes,5 / 2,no,6 / 3,yes,4 / 4,no,7", {"loss": [(1, 5), (2, 6), (3, 4), (4, 7)]}),
        ("step,metric,loss / 1,0.5,5", {"metric": [(1, 0.5)], "loss": [(1, 5)]}),
        ("loss,1,5 / acc,1,0.5 / loss,2,4", {"loss": [(1, 5), (2, 4)], "acc": [(1, 0.5)]}),
        (
            "Step,a - loss,a - loss__MIN,a - loss__MAX,b - loss,b - loss__MIN,b - loss__MAX / 1,5,5,5,6,4,6",
            {"a|loss": [(1, 5)], "b|loss": [(1, 6)], "b|loss/min": [(1, 4)]},
        ),
    ],
)
def test_runs_and_tags_in_columns(table, expected):
    assert Read(rows(table)).curves == expected


def test_settings_are_hparams_but_a_flat_metric_is_a_curve():
    read = Read(rows("epoch,model,batch_size,lr,loss / 1,vit,64,0.1,5 / 2,vit,64,0.1,4"))
    assert set(read.curves) == {"lr", "loss"}
    assert read.runs[""].hparams == {"model": "vit", "batch_size": 64}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.5 / 0.25", {"loss": [(0, 0.5), (1, 0.25)]}),
        ("1.0e+01 0.5 / 2.0e+01 0.25", {"loss": [(10, 0.5), (20, 0.25)]}),
        ("10,0.5 / 20,0.25", {"loss": [(10, 0.5), (20, 0.25)]}),
        ("0.5 10 / 0.25 20 / 0.1 30", {"loss": [(10, 0.5), (20, 0.25), (30, 0.1)]}),
        ("1705320000000 3 0 / 1705320001000 7 0", {"loss": [(0, 3), (0, 7)]}),
        ("1705320000000 3 0 / 1705320001000 7 1", {"loss": [(0, 3), (1, 7)]}),
        ("1705320000.5 10 3 / 1705320001.5 20 7", {"loss": [(10, 3), (20, 7)]}),
        ("10 1705320000.5 0.5 / 20 1705320001.5 0.25", {"loss": [(10, 0.5), (20, 0.25)]}),
        ("10 nan 0.5 / 20 nan 0.25", {"loss": [(10, 0.5), (20, 0.25)]}),
        ("1 0.5 0.1 / 2 0.25 0.2", {"column2": [(1, 0.5), (2, 0.25)], "column3": [(1, 0.1), (2, 0.2)]}),
        ("1.5 0.5 / 3.25 0.25 / 6.5 0.1", {"loss": [(0, 0.5), (1, 0.25), (2, 0.1)]}),
    ],
)
def test_without_a_header(text, expected):
    assert Read(rows(text), "loss.txt").curves == expected


@pytest.mark.parametrize("name", ["run-train-tag-epoch_loss.csv", "run_a-b-tag-epoch_loss.csv", "epoch_loss.csv"])
def test_a_lone_value_column_takes_its_tag_from_the_file_name(name):
    assert Read(rows("Wall time,Step,Value / 1705320000.5,3,0.5"), name).curves == {"epoch_loss": [(3, 0.5)]}


def test_a_row_of_totals_is_no_curve():
    read = Read(rows("id,tag,value / 1,a,5 / 2,a,4 / Total,,9"))
    assert read.curves == {"a": [(1, 5), (2, 4)]}
    assert "line 4: passed over" in read.notes


@pytest.mark.parametrize(
    ("table", "summaries"),
    [
        ("run,step,loss / a,1,5 / a,2,4 / b,1,3 / b,2,2", "Total,6,14"),
        ("step,run,loss / 1,a,5 / 2,a,4 / 1,b,3 / 2,b,2", ",Grand Total,14"),
        ("model,loss / a,5 / a,4 / b,3 / b,2", "Average:,3.5"),
        ("run,step,loss / a,1,5 / a,2,4 / b,1,3 / b,2,2", "a Total,3,9 / b Total,3,5"),
        ("epoch,loss / 1,5 / 2,4", "mean,4.5 / Std. dev.,0.5 / min,4 / max,5"),
        ("epoch,loss / 1,5 / 2,4", ", / Total,9 / ,"),
        ("|epoch|loss| / |-|-| / |1|5| / |2|4|", "|**Total**|9|"),
        ("run,loss / a,5 / a,4", "Total,9 / , / ,"),
        ("phase,step,loss / train,1,5 / val,1,4", "合计,2,9"),
    ],
)
def test_summary_rows_are_passed_over_with_a_note(table, summaries):
    read = Read(rows(f"{table} / {summaries}"), strict=True)
    assert read.curves == Read(rows(table)).curves
    assert "summary of other rows" in read.notes and not read.warnings


@pytest.mark.parametrize(
    ("table", "name"),
    [
        ("run,step,loss / a,1,5 / a,2,4 / mean,1,3 / mean,2,2", "mean|loss"),
        ("tag,step,value / kl,1,5 / total,1,2", "total"),
        ("step,loss,note / 1,5, / 2,2,min", "loss"),
        ("run,tag,step,wall_time,value / a,loss,1,,5 / mean,loss,1,,2", "mean|loss"),
    ],
)
def test_a_run_or_tag_may_be_called_like_a_summary(table, name):
    assert Read(rows(table)).curves[name][-1][1] == 2


def test_each_phase_takes_the_counter_that_its_rows_have():
    read = Read(rows("phase,step,epoch,loss / train,10,,5 / train,20,,4 / val,,1,6 / train,30,,3 / val,,2,5"))
    assert (read.curves["train/loss"], read.curves["val/loss"]) == ([(10, 5), (20, 4), (30, 3)], [(1, 6), (2, 5)])


def test_evaluations_left_at_step_zero_take_the_step_they_follow():
    rows = '{"loss": 0.5, "step": %d}\n{"loss": 0.25, "step": %d}\n{"mIoU": 40.5, "step": 0}\n'
    read = Read('{"mIoU": 1.5, "step": 0}\n' + rows % (50, 100) + rows % (150, 200), "t.jsonl")
    assert read.curves["mIoU"] == [(0, 1.5), (100, 40.5), (200, 40.5)]
    assert "an evaluation at the step before it" in read.notes


def test_a_training_that_starts_again_with_an_evaluation_stays_at_step_zero():
    read = Read("step,loss,acc\n" + "0,0.5,0.125\n10,0.25,\n20,0.125,\n" * 2)
    assert read.curves["acc"] == [(0, 0.125), (0, 0.125)]
