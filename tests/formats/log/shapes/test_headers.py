"""Numbers that another line names."""

import pytest

from tbbridge.formats.log.options import LogOptions
from tbbridge.formats.log.shapes.index import ShapeIndex
from tests.formats.log.helpers import FOUR, lines, points, read


def values(text):
    return {tag: [value for _, value in curve] for tag, curve in points(text).items()}


def indexed(text, lines_in_block=1000):
    index, rows = ShapeIndex("log", LogOptions.of({})), text.encode().splitlines(keepends=True)
    for start in range(0, len(rows), lines_in_block):
        index.add(index.scanned(b"".join(rows[start : start + lines_in_block])))
    return index


def kinds(text, lines_in_block=1000):
    """The tags and the context of each kind of line that has any, with the number of its lines."""
    index = indexed(text, lines_in_block)
    return sorted(
        ([field.tag for field in kind.fields], kind.fields[0].context, kind.count)
        for kind in index.kinds
        if kind.fields
    )


EIGHTHS = [value for _, value in FOUR]
SWEEP = (
    "#                      read            write\n"
    "#  bytes   mode    time    rate    time    rate\n"
    "#    (B)           (us)  (GB/s)    (us)  (GB/s)\n"
    + lines("    {i}000   fast  1{v:.3f}  2{v:.3f}  3{v:.3f}  4{v:.3f}")
)
NESTED = lines(
    "step: {i}\nreward:\n  north: {v}\n  south: 1{v}\n"
    "learner:\n  agent_0:\n    entropy: 2{v}\n  agent_1:\n    entropy: 3{v}\n  kl: 4{v}\nfps: 5{v}"
)


def test_a_row_stays_with_its_header_after_warnings():
    text = lines(
        "epoch   loss   norm\n" + "Warning: slow kernel\n" * 20 + "    {i}  {v}  1{v}\nset   acc   f1\nall  2{v}  3{v}"
    )
    found = values(text)
    assert found["loss"] == EIGHTHS
    assert found["acc"] == [20 + value for value in EIGHTHS]


def test_headers_that_differ_only_in_digits_are_two_tables():
    text = "".join(f"Results\nepoch   acc@{k}   mrr@{k}\n" + lines(f"{{i}}  {k}{{v}}  {k}1{{v}}") for k in (1, 5))
    assert values(text)["acc@5"] == [50 + value for value in EIGHTHS]


def test_rows_of_an_unread_table_do_not_fall_to_the_header_before():
    text = lines(
        "| AP | AP50 | APs | APl |\n| {v} | 1{v} | 2{v} | 3{v} |\n"
        "| kind | AP | kind | AP |\n| cat | 4{v} | dog | 5{v} |"
    )
    assert set(values(text)) == {"AP", "AP50", "APs", "APl"}


def test_one_row_of_units_serves_two_headers():
    units, row = "  (n)  (ms)  (ms)  (ms)\n", "    {i}  {v}  1{v}  2{v}"
    text = " step  load  fwdp  bwdp\n" + units + lines(row) + " step  send  recv  wait\n" + units + lines(row)
    assert [tags[1] for tags, _, _ in kinds(text)] == ["load (ms)", "send (ms)"]


@pytest.mark.parametrize("prefix", ["", "[1,0]<stdout>:"])
@pytest.mark.parametrize("interruption", ["", "[1,3]<stdout>:connected\n" * 9])
def test_group_titles_tell_repeated_names_apart(prefix, interruption):
    first, *rest = (prefix + line for line in SWEEP.splitlines(keepends=True))
    tags = ["bytes", "read/time", "read/rate", "write/time", "write/rate"]
    assert kinds(first + interruption + "".join(rest)) == [(tags, "fast", 4)]


def test_repeated_names_without_groups_are_numbered_and_doubted():
    index = indexed(SWEEP.split("\n", 1)[1])
    assert [field.tag for field in index.kinds[-1].fields if field.doubt] == ["time/0", "rate/0", "time/1", "rate/1"]


@pytest.mark.parametrize("text", [SWEEP, NESTED])
@pytest.mark.parametrize("lines_in_block", [1, 2, 3])
def test_blocks_may_end_anywhere(text, lines_in_block):
    assert kinds(text, lines_in_block) == kinds(text)


@pytest.mark.parametrize(
    ("header", "tags", "doubted"),
    [
        ("step    loss  lr", ["step", "loss", "column3", "lr"], ["column3", "lr"]),
        ("step    loss      lr", ["step", "loss", "lr", "column4"], ["column4"]),
        ("step    loss              lr", ["step", "loss", "column3", "lr"], ["column3"]),
        ("        loss     acc      lr", ["", "loss", "acc", "lr"], []),
    ],
)
def test_more_cells_than_names_go_by_alignment(header, tags, doubted):
    index = indexed(header + "\n" + lines("{i:4}{v:8.3f}{v:8.4f}{v:8.5f}"))
    fields = index.kinds[-1].fields
    assert ([field.tag for field in fields], [field.tag for field in fields if field.doubt]) == (tags, doubted)


@pytest.mark.parametrize("bar", ["|", "  "])
def test_each_value_of_a_text_column_has_its_curves(bar):
    rows = "| tiny | cpu | fp16 | 1{v:.3f} ± {v:.3f} |\n| tiny | cpu | fp32 | 2{v:.3f} ± 1{v:.3f} |"
    found = values(("Started\n| net  | on_ | mode | t/s |\n" + lines(rows)).replace("|", bar))
    assert found["fp16/t/s"] == [10 + value for value in EIGHTHS]
    assert found["fp32/t/s"] == [20 + value for value in EIGHTHS]
    assert found["fp16/t/s/std"] == EIGHTHS


def test_a_table_of_one_row_for_each_test_mixes_nothing():
    text = "| net | size | test | t/s |\n| tiny | 3.1 GiB | pp256 | 906.25 |\n| tiny | 3.1 GiB | tg64 | 31.25 |\n"
    assert [context for _, context, _ in kinds(text)] == ["tiny pp256", "tiny tg64"]


def test_a_remark_in_a_column_splits_no_curve():
    text = "epoch   loss   acc   lr   note\n" + "".join(
        f"{i}  {v}  1{v}  2{v}  {'saved' if i % 2 else 'kept'}\n" for i, v in FOUR
    )
    assert points(text)["loss"] == FOUR


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("threads    ops/s   stall", "{i:7}   {i},250  {v:6}"),
        ("| threads | ops/s | stall |\n|---|---|---|", "| {i} | {i},250 | {v} |"),
        ("threads\tops/s\tstall", "{i}\t{i}250\t{v}"),
    ],
)
def test_a_header_needs_no_known_word(header, row):
    found = values(f"Started\n{header}\n{lines(row)}")
    assert (found["ops/s"], found["stall"]) == ([1250, 2250, 3250, 4250], EIGHTHS)


def test_a_list_of_layers_is_no_table_of_results():
    layers = "  | Name | Type   | Params\n" + lines("{i} | fc{i}  | Linear | {i}.5 K")
    assert points(layers + lines("step {i} loss {v}")) == {"loss": FOUR}


def test_a_path_is_no_header():
    text = lines("open /data/scans/A-AR-B.h5\nplane [{i}200 {i}100]\nstep {i} loss {v}")
    assert points(text) == {"loss": FOUR}


def test_nested_keys_keep_their_parents():
    assert kinds(NESTED) == [
        (["entropy"], "learner agent_0", 4),
        (["entropy"], "learner agent_1", 4),
        (["fps"], "", 4),
        (["kl"], "learner", 4),
        (["reward/north"], "", 4),
        (["reward/south"], "", 4),
        (["step"], "", 4),
    ]
    assert values(NESTED)["agent_1/entropy"] == [30 + value for value in EIGHTHS]


def test_results_of_checkpoints_are_one_curve():
    assert values(lines("checkpoint-{i}00:\n  accuracy: {v}")) == {"accuracy": EIGHTHS}


def test_settings_under_a_metric_keep_their_names():
    run, _ = read("loss:\n  gamma: 2\n  seed: 7\n" + lines("step {i} loss {v}"))
    assert run.hparams == {"gamma": 2, "seed": 7}


@pytest.mark.parametrize("count", [4, 300])
def test_a_column_of_ids_splits_no_curve(count):
    text = "step   loss   acc   lr   sample\n" + lines("{i}   {v}   1{v}   2{v}   img_{i}", count)
    assert points(text)["loss"] == [(i, i / 8) for i in range(1, count + 1)]


def test_rows_go_on_under_their_header_after_another_table():
    found = values("epoch   loss   norm\n" + lines("  {i}/4  {v}  1{v}\nclass   acc   f1\n  all  2{v}  3{v}"))
    assert found["loss"] == EIGHTHS
    assert found["acc"] == [20 + value for value in EIGHTHS]


def test_a_sweep_of_batch_sizes_is_keyed_by_all_its_words():
    rows = "".join(lines(f"| {net} | {{i}} | fp{bits} | {{v}} |") for net, bits in [("otter", 16), ("heron", 32)])
    found = kinds("| net | batch | type | tokens/s |\n" + rows)
    assert found == [(["batch", "tokens/s"], "heron fp32", 4), (["batch", "tokens/s"], "otter fp16", 4)]


def test_a_column_named_test_starts_no_phase():
    found = values("| net | test | tokens/s |\n| otter | short | 906.25 |\n| otter | long | 31.25 |\n")
    assert found == {"short/tokens/s": [906.25], "long/tokens/s": [31.25]}


def test_a_profile_beside_a_training_is_left_out():
    profile = "Event     Calls   Total\nconv      30      1{v}\npool      20      2{v}"
    assert points(lines("step {i} loss {v}\n" + profile)) == {"loss": FOUR}
