"""The same records, printed as a text log and as a table, give the same curves."""

import csv
import datetime
import itertools
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tbbridge
from tbbridge.formats.conventions import words

ALL_STEP_WORDS = words.STEP_WORDS + words.FRAMEWORK_STEPS
SPELLINGS = ("n_updates", "global_step", "Step", "ITER", "batch_idx", "trainer/global_step", "train_iter", "Шаг")
START = datetime.datetime(2024, 2, 1, 23, 59, 30, tzinfo=datetime.timezone.utc)


def print_log(records):
    """`time` and `phase` stand in front without a name, as a logger prints them."""
    with open("run.log", "w", encoding="utf-8") as file:
        for record in records:
            front = [record[name] for name in ("time", "phase") if name in record]
            pairs = [f"{name}: {text}" for name, text in record.items() if name not in ("time", "phase")]
            print(*front, " | ".join(pairs), file=file)
    return "run.log"


def print_table(records):
    with open("run.csv", "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(records[0]))
        writer.writeheader()
        writer.writerows(records)
    return "run.csv"


def curves(path, **options):
    """{tag: Series} without the epochs, which a log always calls `epoch`, and repeats even where they are the step."""
    (run,) = tbbridge.read(path, from_format=Path(path).suffix[1:], **options).values()
    return {tag: series for tag, series in run.series.items() if tag.rpartition("/")[2] not in words.EPOCH_WORDS}


def check(records, expected, times=None, **options):
    """`expected` is {tag: (steps, values)}."""
    for path in (print_log(records), print_table(records)):
        found = curves(path, **options)
        assert {tag: (series.steps.tolist(), series.values.tolist()) for tag, series in found.items()} == expected, path
        if times:
            assert [series.wall_times.tolist() for series in found.values()] == [times] * len(found), path


def measurements(count):
    """Values that all differ, as text in one of the usual spellings."""
    return st.builds(
        lambda numbers, spelling: [spelling.format(number / 10_000) for number in numbers],
        st.lists(st.integers(-99_999, 999_999).filter(lambda n: n % 10), min_size=count, max_size=count, unique=True),
        st.sampled_from(["{}", "{:.4f}", "{:.6e}", "{:.6E}", "{:+.5f}"]),
    )


def rising_steps():
    return st.lists(st.integers(0, 10**7), min_size=4, max_size=12, unique=True).map(sorted)


def without_phases(counters):
    """Without names like `train_iter`, which give the rest of a log's line a phase."""
    return [word for word in counters if not words.phase_within(word)]


def plain(counters):
    """Also without the words that a table takes only for want of another."""
    return [word for word in without_phases(counters) if word not in words.EVERYDAY_WORDS]


def floats(texts):
    return [float(text) for text in texts]


@pytest.mark.parametrize("word", ALL_STEP_WORDS + words.EPOCH_WORDS + words.CYCLE_WORDS + SPELLINGS)
def test_each_word_of_the_vocabulary_names_the_step(word):
    # Uneven and last in the record, so that only the name can tell.
    steps, losses = [3, 10, 11, 40, 57], [0.912, 0.735, 0.748, 0.523, 0.417]
    check([{"loss": loss, word: step} for step, loss in zip(steps, losses, strict=True)], {"loss": (steps, losses)})


def test_a_word_outside_the_vocabulary_names_a_curve():
    counts, losses, rows = [3, 10, 11, 40, 57], [0.912, 0.735, 0.748, 0.523, 0.417], [0, 1, 2, 3, 4]
    records = [{"loss": loss, "spikes": count} for count, loss in zip(counts, losses, strict=True)]
    check(records, {"loss": (rows, losses), "spikes": (rows, counts)})


@given(st.data(), st.sampled_from(without_phases(ALL_STEP_WORDS + SPELLINGS)), rising_steps())
def test_steps_and_values(data, word, steps):
    names = data.draw(st.lists(st.sampled_from(["loss", "val_acc", "mAP", "损失", "Reward"]), min_size=1, unique=True))
    texts = {name: data.draw(measurements(len(steps))) for name in names}
    columns = dict(data.draw(st.permutations([(word, steps), *texts.items()])))
    records = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    check(records, {name: (steps, floats(texts[name])) for name in names})


@pytest.mark.parametrize(
    ("batches", "steps"),
    [
        ([0, 100, 200, 300], [0, 100, 200, 300, 400, 500, 600, 700]),
        ([1, 101, 201, 301], [1, 101, 201, 301, 401, 501, 601, 701]),
        ([100, 200, 300, 400], [100, 200, 300, 400, 500, 600, 700, 800]),
    ],
)
def test_an_epoch_of_400_batches_printed_every_100(batches, steps):
    losses = [0.913, 0.824, 0.735, 0.646, 0.557, 0.468, 0.379, 0.281]
    places = itertools.product([1, 2], batches)
    records = [{"epoch": e, "batch": b, "loss": loss} for (e, b), loss in zip(places, losses, strict=True)]
    check(records, {"loss": (steps, losses)})


@settings(max_examples=100)
@given(
    data=st.data(),
    epoch_word=st.sampled_from(plain(words.EPOCH_WORDS + words.CYCLE_WORDS)),
    batch_word=st.sampled_from(plain(words.STEP_WORDS)),
    epochs=st.builds(lambda first, count: range(first, first + count), st.integers(0, 3), st.integers(2, 4)),
    stride=st.sampled_from([1, 10, 100, 250]),
    prints=st.integers(2, 5),
    has_global_step=st.booleans(),
)
def test_epochs_with_batches(data, epoch_word, batch_word, epochs, stride, prints, has_global_step):
    first_batch, length = data.draw(st.sampled_from([0, 1, stride - 1, stride])), stride * prints
    places = list(itertools.product(epochs, range(first_batch, first_batch + length, stride)))
    losses = data.draw(measurements(len(places)))
    records = [{epoch_word: e, batch_word: b, "loss": loss} for (e, b), loss in zip(places, losses, strict=True)]
    steps = [(epoch - min(epochs[0], 1)) * length + batch for epoch, batch in places]
    if has_global_step:
        steps = [step + 5000 for step in steps]
        records = [record | {"total_steps": step} for record, step in zip(records, steps, strict=True)]
    check(records, {"loss": (steps, floats(losses))})


@given(
    data=st.data(),
    word=st.sampled_from(["step", "iter", "n_updates", "epoch", "paso", "шаг"]),
    steps=rising_steps(),
    other_phase=st.sampled_from(["val", "valid", "validation", "eval", "test", "testing", "dev"]),
)
def test_phases(data, word, steps, other_phase):
    losses = data.draw(measurements(2 * len(steps)))
    places = itertools.product(steps, ["train", other_phase])
    records = [{"phase": phase, word: step, "loss": loss} for (step, phase), loss in zip(places, losses, strict=True)]
    check(records, {"train/loss": (steps, floats(losses[::2])), f"{other_phase}/loss": (steps, floats(losses[1::2]))})


def test_trainings_one_after_another_keep_their_steps():
    steps, losses = [100, 200, 300] * 2, [0.913, 0.824, 0.735, 0.946, 0.857, 0.768]
    records = [{"epoch": s // 100, "iter": s, "loss": loss} for s, loss in zip(steps, losses, strict=True)]
    check(records, {"loss": (steps, losses)})


def test_the_length_of_an_episode_is_no_step():
    episodes, lengths, rewards = [1, 2, 3, 4, 5], [200, 13, 77, 20, 145], [1.512, -0.724, 0.335, -0.146, 0.957]
    records = [{"episode": e, "step": n, "reward": r} for e, n, r in zip(episodes, lengths, rewards, strict=True)]
    check(records, {"step": (episodes, lengths), "reward": (episodes, rewards)})


@settings(max_examples=100)
@given(
    data=st.data(),
    steps=rising_steps(),
    decimal=st.sampled_from(["point", "comma"]),
    thousands=st.sampled_from(["", ","]),
    places=st.integers(1, 5),
)
def test_decimal_marks_and_thousands(data, steps, decimal, thousands, places):
    marks = str.maketrans(",.", ".,") if decimal == "comma" else {}
    digits = st.integers(1, 10**9).filter(lambda number: number % 10)
    losses = [
        n / 10**places for n in data.draw(st.lists(digits, min_size=len(steps), max_size=len(steps), unique=True))
    ]
    records = [
        {"step": f"{step:{thousands}}".translate(marks), "loss": f"{loss:{thousands}.{places}f}".translate(marks)}
        for step, loss in zip(steps, losses, strict=True)
    ]
    check(records, {"loss": (steps, losses)}, decimal=decimal)


@settings(max_examples=100)
@given(
    data=st.data(),
    steps=rising_steps(),
    day=st.integers(0, 365),
    pause=st.sampled_from([1, 45, 4000, 90_000]),
    zone_hours=st.sampled_from([0, 8, -5]),
    spelling_and_order=st.sampled_from(
        [
            ("%Y-%m-%d %H:%M:%S", None),
            ("%Y-%m-%dT%H:%M:%S%z", None),
            ("%Y/%m/%d %H:%M:%S", None),
            ("%Y-%m-%d %H:%M:%S,000", None),
            ("%a %b %d %H:%M:%S %Y", None),
            ("%d.%m.%Y %H:%M:%S", "dmy"),
            ("%d/%m/%Y %H:%M:%S", "dmy"),
            ("%m/%d/%Y %H:%M:%S", "mdy"),
            ("%m/%d/%Y %I:%M:%S %p", "mdy"),
        ]
    ),
)
def test_dates(data, steps, day, pause, zone_hours, spelling_and_order):
    spelling, order = spelling_and_order
    start = START.astimezone(datetime.timezone(datetime.timedelta(hours=zone_hours)))
    moments = [start + datetime.timedelta(day, pause * number) for number in range(len(steps))]
    losses = data.draw(measurements(len(steps)))
    records = [
        {"time": moment.strftime(spelling), "step": step, "loss": loss}
        for moment, step, loss in zip(moments, steps, losses, strict=True)
    ]
    options = {"timezone": f"{zone_hours:+03}:00"} | ({"date_order": order} if order else {})
    check(records, {"loss": (steps, floats(losses))}, [moment.timestamp() for moment in moments], **options)
