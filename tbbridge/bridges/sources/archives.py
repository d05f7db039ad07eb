"""An archive that the user gave by its path, as the folder that unpacking it would give."""

from __future__ import annotations

from tbbridge import storage
from tbbridge.bridges.sources.recognise import is_named_like_checkpoint, without_suffix
from tbbridge.errors import NoCurvesError, SourceError
from tbbridge.storage import File
from tbbridge.storage.compression import OPENED_ARCHIVES

#: The members that mark a zip as a checkpoint. PyTorch's lie in one folder of any name.
_CHECKPOINTS = {
    "PyTorch": {"data.pkl", "version"},
    "TorchScript": {"data.pkl", "constants.pkl"},
    "Keras": {"config.json", "metadata.json", "model.weights.h5"},
    "stable-baselines3": {"data", "policy.pth"},
}


def folder_in(file: File, kind: str) -> str:
    """The URL of what `file` holds. `runs.zip` that holds only `runs/` stands for that folder."""
    if kind not in OPENED_ARCHIVES:
        raise SourceError(f"{file.label}: is a {kind} archive, which tbbridge does not open; unpack it first")
    if kind == "zip" and is_named_like_checkpoint(file.name):
        raise _checkpoint(file, "model")
    root = f"{kind}://::{file.location}"
    names = _names_in(root, file)
    if not names:
        raise NoCurvesError(f"{file.label}: is an empty archive")
    only = storage.join(root, *names) if len(names) == 1 else root
    inner = _names_in(only, file)
    for maker, marks in _CHECKPOINTS.items():
        if kind == "zip" and marks <= inner:
            raise _checkpoint(file, maker)
    return only if inner and names == {without_suffix(file.name)} else root


def _names_in(folder: str, archive: File) -> set[str]:
    with storage.files.reading(archive.label):
        entries = storage.files.backend_for(folder).list(folder)
    return {storage.base_name(entry.location) for entry in entries} - {".DS_Store"}


def _checkpoint(file: File, maker: str) -> SourceError:
    return SourceError(f"{file.label}: is a {maker} checkpoint, not a log; give the folder that the training logged to")
