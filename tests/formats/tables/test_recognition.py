"""What the table formats claim, and what they leave to the text-log reader or to nobody."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tbbridge
from tests.formats.tables.helpers import TABLE_FORMATS, Read, claimant, save
from tests.support import run_of


def repeated(line, above=""):
    return above + "".join(line.replace("N", str(number)) + "\n" for number in range(1, 30))


@pytest.mark.parametrize(
    "log",
    [
        repeated("step N loss 0.N"),
        repeated("step N loss 0.N", "Starting the training loop\n"),
        repeated("step N loss 0.N", "training epoch and loss\n"),
        repeated("Epoch N loss 0.N", "Config: lr=0.01, bs=32, wd=0.1, seed=1\n"),
        repeated("Epoch N loss 0.N", "epoch step loss acc\n"),
        repeated("N 0.N", "lr=0.1 bs=32\n"),
        repeated("N 0.N", "Final results:\n"),
        repeated("[N] 1.N\nscore 0.N"),
        repeated("N 0.N 0.N 0.N", "step train loss val loss acc\n"),
        repeated("epoch,N,loss,0.N"),
        repeated("Epoch: N\tLoss: 0.N"),
        repeated("Epoch\tN\tLoss\t0.N"),
        repeated("Pass 0, batch N, loss 0.N, accs: [0.0, 0.N, 0.5]"),
        repeated("| epoch N | loss 0.N |"),
        repeated("| loss | 0.N |\n| fps | N |\n-----"),
        repeated("2024-01-15 12:00:00,1N loss=0.N"),
        repeated("N 0.N 0.N\nValidation accuracy: 0.N", "step loss lr\n"),
        repeated("N 0.N 0.N", "step loss lr\n") + "Final test accuracy: 0.9\n",
        repeated("{'loss': 0.N, 'epoch': N}"),
        repeated("step N: loss 0.N", '{"lr": 0.1, "epochs": 3}\n'),
        repeated("step N: loss 0.N", '{\n  "lr": 0.1\n}\n'),
        repeated('{"level": "info", "message": "step N loss 0.N"}'),
        repeated('{"event_type": "POINT_IN_TIME", "key": "loss", "value": 0.N}'),
        repeated("[N, 200] loss: 0.N"),
        repeated("[N]\ttrain-rmse:0.N"),
    ],
)
def test_text_logs_are_not_claimed(log):
    assert claimant(log, "train.log") is None


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("config.json", json.dumps({"epochs": 3, "lr": 0.1, "betas": [0.9, 0.99], "loss": "ce"}, indent=2)),
        ("args.json", json.dumps({"epoch": 30, "lr": 0.1, "steps": [10, 20], "loss_scale": 2})),
        ("tokens.json", json.dumps({"the": 0, "loss": 1, "step": 2})),
        ("train.jsonl", repeated('{"id": N, "text": "a loss", "label": 1}')),
        ("iris.csv", repeated("N,5.N,3.N,setosa", "id,sepal_length,sepal_width,species\n")),
        ("labels.txt", repeated("N")),
        ("000123.txt", repeated("0 0.N 0.5 0.25 0.1")),
        ("vocab.txt", repeated("wordN N")),
        ("job.pid", "4711\n"),
        ("models.csv", "model,accuracy,f1\nresnet,0.9,0.8\nvgg,0.8,0.7\nvit,0.7,0.6\n"),
        ("scores.csv", "accuracy,f1\n0.9,0.8\n"),
        ("sweep.csv", repeated("N,0.N", "batch_size,accuracy\n")),
        ("oof.csv", repeated("N,0.N,1.N,0.0N", "id,target,pred,loss\n")),
        ("per_image.csv", repeated("img_N.png,0.N", "name,iou\n")),
        ("payments.csv", repeated("1,CN,N.5", "step,account,amount\n")),
        ("walks.csv", "day,steps,km\n1,9000,6.1\n2,4000,2.9\n3,7000,5.0\n4,3000,2.2\n5,2500,1.9\n"),
        ("speed.csv", "batch,throughput\n1,20.5\n2,38.5\n4,70.5\n8,120.5\n"),
        ("det_train_cat.txt", "".join(f"{n * n:06} 0.5 6.2 39.9 631.2\n" for n in range(9))),
        ("answers.jsonl", repeated('{"question": "what is N", "reward": 0.N}')),
        ("board.json", json.dumps({name: {"acc": 0.5, "loss": 0.25} for name in ("resnet", "vgg", "vit")})),
    ],
)
def test_a_folder_search_leaves_configuration_and_data_alone(name, text):
    assert claimant(text, name, named=False) is None


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.log", repeated("N,0.N", "epoch,loss\n"), "csv"),
        ("a.csv", repeated("N\t0.N", "epoch\tloss\n"), "tsv"),
        ("a.dat", repeated("N 0.N"), "columns"),
        ("a.txt", repeated("N 0.N 0.N", "step lr=0.1 lr=0.01\n"), "columns"),
        ("a.txt", repeated("N 0.N", "step loss val_loss\n"), "columns"),
        ("a.txt", repeated("loss N a 0.N", "tag step run value\n"), "columns"),
        ("val_loss.txt", repeated("0.N"), "columns"),
        ("a.csv", repeated("0.N,1.N", "loss,val_loss\n"), "csv"),
        ("a.csv", repeated("train,0.N\nval,1.N", "phase,loss\n"), "csv"),
        ("a.csv", repeated("N,0.N,model_N.pt", "epoch,loss,file\n"), "csv"),
        ("a.csv", repeated("a,N,0.N", "model,epoch,mine\n") + repeated("b,N,0.N"), "csv"),
        ("a.csv", repeated("0,0.N", "epoch,mine\n"), "csv"),
        ("a.txt", repeated('{"iter": N, "x": 0.N}'), "jsonl"),
        ("a.json", json.dumps({"loss": [0.5, 0.25]}, indent=2), "jsonl"),
        ("a.json", json.dumps([{"epoch": 1, "loss": 0.5}, {"epoch": 2, "loss": 0.25}]), "jsonl"),
    ],
)
def test_histories_are_found_by_content(name, text, expected):
    assert claimant(text, name, named=False) == expected


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl"])
def test_our_output_is_not_mistaken_for_input(suffix, wide):
    save("epoch,loss\n1,0.5\n", "history.csv")
    tbbridge.write([run_of("copy", loss=[1])], f"out.{suffix}", wide=wide)
    assert list(tbbridge.read(".")) == ["history"]


PIECES = [
    *',;\t \n\n\n"#|{}[]:\r',
    "1",
    "2",
    "0.5",
    "1,5",
    "1e999",
    "nan",
    "step",
    "epoch",
    "loss",
    "time",
    "run",
    "tag",
]
PIECES += ["value", "2024-01-15", "12:00:00", "1705320000", '"step":', "null", "9" * 20, "\0", "é", "-"]
STARTS = ["", "step,loss\n", "run,tag,step,wall_time,value\n", "run,step,wall_time,a\n", '{"step":1,"a":2}\n', "1 2\n"]


@settings(max_examples=150)
@given(st.sampled_from(STARTS), st.lists(st.sampled_from(PIECES), max_size=30), st.sampled_from(TABLE_FORMATS))
def test_any_text_gives_curves_or_a_message(start, pieces, form):
    text = start + "".join(pieces)
    assert claimant(text, "t.txt", named=False) in (None, *TABLE_FORMATS)
    try:
        assert any(Read(text, from_format=form).curves.values())
    except tbbridge.TbbridgeError as error:
        assert "t.csv" in str(error)


def test_the_error_for_an_empty_file_names_the_cause():
    with pytest.raises(tbbridge.NoCurvesError, match=r"'t\.csv': it is empty"):
        Read("")
