"""The shared words, and where a heading is read more strictly than a line of a log."""

import pytest

from tbbridge.formats.conventions import words
from tests.formats.tables.helpers import Read, claimant


def test_a_star_stands_for_letters_at_its_end_only():
    listed = words.Words("*loss rouge* *损失* acc")
    assert all(word in listed for word in ("loss", "logloss", "rougel", "训练损失值", "acc"))
    assert not any(word in listed for word in ("lossy", "arouge", "accept"))


def test_each_everyday_word_is_an_entry_of_a_list():
    strays = [
        word for word in words.EVERYDAY_WORDS if not words.counter_word(word) and words.metric_entry(word) != word
    ]
    assert strays == []


@pytest.mark.parametrize(
    ("header", "is_read"),
    [
        ("paso,x,y", True),
        ("x,y,lpips", True),
        ("games,cost,score", False),
        ("num_epochs,x,y", False),
        ("x,step_count,km", False),
        ("x,episode_id,views", False),
        ("x,deviance,spearman", False),
    ],
)
def test_everyday_words_and_plans_are_no_sign_of_training_in_a_folder(header, is_read):
    assert (claimant(f"{header}\n1,5,0.5\n2,4,0.7\n3,6,0.2\n", "t.csv", named=False) == "csv") is is_read


@pytest.mark.parametrize(
    "other",
    ["games", "val_step", "TotalEnvInteracts", "step2", "TotalEnvSteps", "evaluation/num steps total", "num_batches"],
)
def test_a_doubtful_counter_gives_way_to_the_epoch_and_stays_a_curve(other):
    curves = Read(f"{other},epoch,loss\n10,1,5\n25,2,4\n70,3,3\n").curves
    assert curves == {other: [(1, 10), (2, 25), (3, 70)], "loss": [(1, 5), (2, 4), (3, 3)]}


@pytest.mark.parametrize("heading", ["numsteps", "BATCHIDX", "trainingiteration", "Step (count)", "trainer.step"])
def test_a_heading_needs_no_marks_between_its_words(heading):
    assert Read(f"loss,{heading}\n5,10\n4,25\n3,70\n").curves == {"loss": [(10, 5), (25, 4), (70, 3)]}


@pytest.mark.parametrize("header", ["current_steps,total_steps", "epoch,n_steps", "epoch,batch_count"])
def test_the_first_row_of_a_training_does_not_take_a_planned_length_for_its_step(header):
    assert Read(f"{header},loss\n1,500,0.5\n").curves["loss"] == [(1, 0.5)]


def test_a_fuller_step_column_is_kept_although_its_evaluation_rows_fall():
    curves = Read("step,iter,loss\n50,50,5\n100,100,4\n0,,3\n150,150,2\n200,200,1\n").curves
    assert curves == {"loss": [(50, 5), (100, 4), (0, 3), (150, 2), (200, 1)]}


@pytest.mark.parametrize("training", ["trainval", "训练"])
def test_an_evaluation_takes_the_step_of_the_training_row_before(training):
    rows = f"100,{training},5\n200,{training},4\n7,test,3\n300,{training},2\n7,test,1\n"
    assert Read("step,phase,loss\n" + rows).curves["test/loss"] == [(200, 3), (300, 1)]
