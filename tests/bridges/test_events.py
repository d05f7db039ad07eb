import gzip

import pytest
from tensorboard.backend.event_processing.event_file_loader import RawEventFileLoader
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.util.tensor_util import make_ndarray
from tensorboardX import SummaryWriter

import tbbridge
from tests.formats.records.logs import (
    EVENT_FILE,
    RECORD_FILE,
    event,
    flipped,
    plugin,
    save,
    scalar_event,
    scalar_record,
)
from tests.support import SAMPLES


def steps(events):
    return [event.step for event in events]


def append(path, data):
    with open(path, "ab") as file:
        file.write(data)


def assert_same_fields(ours, theirs):
    for field, value in theirs.ListFields():
        mine = getattr(ours, field.name)
        pairs = zip(mine, value, strict=True) if hasattr(value, "extend") else [(mine, value)]
        for one, other in pairs:
            if field.message_type:
                assert_same_fields(one, other)
            else:
                assert repr(one) == repr(other)


@pytest.mark.parametrize("path", sorted(SAMPLES.rglob("*tfevents*")), ids=lambda path: path.parent.name)
def test_every_attribute_that_tensorboard_gives(path):
    for ours, stored in zip(tbbridge.events(path), RawEventFileLoader(str(path)).Load(), strict=True):
        assert_same_fields(ours, Event.FromString(stored))


def test_the_usual_idioms():
    value = {"tag": "lr", "metadata": plugin("scalars"), "tensor": {"dtype": 1, "float_val": [0.5]}}
    start, summary = tbbridge.events(save(EVENT_FILE, event(session_log={"status": 1}), event(3, value)))
    assert start.session_log.status == SessionLog.START
    assert (summary.WhichOneof("what"), summary.HasField("graph_def")) == ("summary", False)
    assert make_ndarray(summary.summary.value[0].tensor) == 0.5


def test_iterating_again_gives_what_was_appended():
    path = save(EVENT_FILE)
    events = tbbridge.events(path)
    assert steps(events) == []
    append(path, scalar_event(1) + scalar_event(2) + scalar_event(3)[:20])
    assert next(events).step == 1
    assert (steps(events), steps(events)) == ([2], [])
    append(path, scalar_event(3)[20:])
    assert steps(events) == [3]


def test_a_folder_beside_a_live_writer():
    with SummaryWriter("run") as writer:
        events = tbbridge.events("run")
        writer.add_scalar("loss", 1, 1)
    assert steps(events) == [0, 1]
    save("run/eval/events.out.tfevents.9.host.gz", gzip.compress(scalar_event(2)))
    assert steps(events) == [2]


def test_damage_is_reported_once_and_passed():
    path = save(EVENT_FILE, scalar_event(1), flipped(scalar_event(2), 150), scalar_event(3), bytes(50))
    events = tbbridge.events(path)
    with pytest.warns(tbbridge.TbbridgeWarning, match="damaged at bytes 42-84, 126-176") as caught:
        assert steps(events) == [1, 3]
        append(path, scalar_event(4))
        assert steps(events) == [4]
    assert len(caught) == 1
    with pytest.raises(tbbridge.DamageError):
        list(tbbridge.events(path, strict=True))


def test_a_file_that_shrank_is_read_again():
    events = tbbridge.events(save(EVENT_FILE, scalar_event(1), scalar_event(2)))
    assert steps(events) == [1, 2]
    save(EVENT_FILE, scalar_event(5))
    with pytest.warns(tbbridge.TbbridgeWarning, match="shorter"):
        assert steps(events) == [5]


def test_other_sources_are_refused():
    with pytest.raises(tbbridge.SourceError, match="no such file"):
        tbbridge.events("missing")
    with pytest.raises(tbbridge.SourceError, match="holds visualdl, not TensorBoard events"):
        list(tbbridge.events(save(RECORD_FILE, scalar_record(1))))
