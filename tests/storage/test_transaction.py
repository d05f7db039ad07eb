"""What `convert --force` asks of a transaction. tests/bridges/edit has the rest."""

import os

import pytest

from tbbridge import TbbridgeError
from tbbridge.notices import Reporter
from tbbridge.storage import files
from tbbridge.storage.transaction import Transaction, take_back_interrupted
from tests.bridges.edit.faults import before_each_operation, in_child
from tests.bridges.edit.logs import simple_run, visible_files
from tests.support import cli, files_in

COMMAND = "convert --force"


def overwrite():
    (theirs,) = next(files.walk("run", Reporter())).files
    with Transaction([theirs], COMMAND, Reporter()) as transaction:
        draft = transaction.draft([theirs])
        draft.create("ours", [b"new"], like=theirs)
        draft.remove(theirs)
        transaction.commit([draft])


def killed_between_the_swaps():
    with before_each_operation(lambda name, arguments: os.path.exists("run/ours") and os._exit(9)):
        overwrite()


def test_only_an_interrupted_edit_of_the_same_command_is_taken_back():
    assert not take_back_interrupted("run", COMMAND)
    simple_run()
    before = files_in("run")
    overwrite()
    assert not take_back_interrupted("run", COMMAND)
    assert "Undid convert --force: 1 file restored, 1 new file removed." in cli("undo", "run").stderr
    assert in_child(killed_between_the_swaps)
    assert not take_back_interrupted("run", "repair")
    assert len(visible_files("run")) == 2
    assert take_back_interrupted("run", COMMAND)
    assert files_in("run") == before


def test_a_writer_of_this_process_is_refused_until_it_is_closed():
    from tensorboard.summary.writer.event_file_writer import EventFileWriter

    writer = EventFileWriter("run")
    with pytest.raises(TbbridgeError, match=r"close\(\) first"):
        overwrite()
    writer.close()
    overwrite()
    assert os.path.exists("run/ours")
