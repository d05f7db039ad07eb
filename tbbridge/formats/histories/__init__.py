"""Histories that a script saved with NumPy, pickle or MATLAB. Most such files hold models or data instead."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from tbbridge import storage
from tbbridge.formats.base import Format
from tbbridge.formats.conventions.options import TABLE_OPTIONS
from tbbridge.formats.inputs import Context, Input, Match, Probe
from tbbridge.lazy import lazy_regex
from tbbridge.model import Run
from tbbridge.notices import Reporter
from tbbridge.storage import File

if TYPE_CHECKING:
    from tbbridge.formats.tables.parse.saved import Glimpse, Saved

#: Any other name with these suffixes is a checkpoint's, `best_loss.pt` too.
_TORCH_HISTORY = lazy_regex(r"(?i).*(?:history|losses|curves).*\.pth?")


class HistoryFormat(Format):
    """A file of saved values, which a search judges by its name and a glimpse of its start."""

    is_binary = True
    read_options = TABLE_OPTIONS
    #: The suffixes that a search opens, and the start that tells the format under any other name.
    endings: tuple[str, ...]
    signature: re.Pattern[bytes]

    def glimpse(self, head: bytes) -> Glimpse | None:
        """None if the file is not in this format after all."""
        raise NotImplementedError

    def load(self, file: File, reporter: Reporter) -> Saved:
        """Raises ValueError with what is wrong with the file."""
        raise NotImplementedError

    def looks_for(self, name: str) -> bool:
        if not name.lower().endswith(self.endings):
            return False
        from tbbridge.formats.histories import names

        return not names.is_data_file(name)

    def recognise(self, probe: Probe) -> Match:
        has_ending = probe.name.lower().endswith(self.endings) or self.looks_for(probe.name)
        if not (has_ending or self.signature.match(probe.head)):
            return Match.NO
        from tbbridge.formats.histories import names

        glimpse = self.glimpse(probe.head)
        if glimpse is None:
            return Match.BY_NAME if has_ending and (probe.named or names.is_history(probe.name)) else Match.NO
        return Match.CERTAIN if probe.named or names.is_promising(probe.file, glimpse) else Match.NO

    def group(self, recognised: Sequence[File], folders: Mapping[str, Sequence[File]]) -> list[Input]:
        """`vgg_loss.npy` and `vgg_acc.npy` are the run `vgg`. Any file with names of its own is a run by itself."""
        from tbbridge.formats.conventions.file_names import stem_of, training_and_tag
        from tbbridge.formats.histories import names

        # `vgg.pkl` and `vgg/loss.pkl` have a better claim to the name `vgg`.
        taken = {name for file in recognised for name in (storage.parent(file.location), stem_of(file.location))}
        alone, together = [], dict[str, list[File]]()
        for file in recognised:
            training, tag = training_and_tag(file.name)
            folder = storage.parent(file.location)
            place = storage.join(folder, training) if training else folder
            glimpse = self.glimpse(Probe(file).head) if tag and not (training and place in taken) else None
            if glimpse and names.is_named_by_file(glimpse, tag):
                together.setdefault(place, []).append(file)
            else:
                alone.append(Input(file.location, (file,)))
        return alone + [Input(place, tuple(files), is_folder=True) for place, files in together.items()]

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        from tbbridge.formats.histories.reader import read_history

        return iter(read_history(source, self.load, context))


class Npy(HistoryFormat):
    name = "npy"
    description = "a history saved with numpy.save"
    endings = (".npy",)
    signature = lazy_regex(rb"\x93NUMPY")

    def glimpse(self, head: bytes) -> Glimpse | None:
        from tbbridge.formats.histories.numpy_files import glimpse_npy

        return glimpse_npy(head)

    def load(self, file: File, reporter: Reporter) -> Saved:
        from tbbridge.formats.histories.numpy_files import load_npy

        return load_npy(file, reporter)


class Npz(HistoryFormat):
    name = "npz"
    description = "a history saved with numpy.savez, and Stable-Baselines3's evaluations"
    endings = (".npz",)
    signature = lazy_regex(rb"(?s)PK\x03\x04.{26}[^\x00]{1,200}?\.npy(?:\x01\x00|\x93NUMPY)")

    def glimpse(self, head: bytes) -> Glimpse | None:
        from tbbridge.formats.histories.numpy_files import glimpse_npz

        return glimpse_npz(head) if head.startswith(b"PK") else None

    def load(self, file: File, reporter: Reporter) -> Saved:
        from tbbridge.formats.histories.numpy_files import load_npz

        return load_npz(file, reporter)


class Pickle(HistoryFormat):
    name = "pickle"
    description = "pickled dicts and lists of numbers; nothing in the file is run"
    endings = (".pkl", ".pickle", ".p", ".pk", ".pck", ".pckl", ".joblib")
    # Protocols 0 and 1 have no mark, and start with a container or a class.
    signature = lazy_regex(rb"\x80[\x02-\x05]|\(*(?:\([dl]p\d+\r?\n|[\]}]q[\x00\x01]|c[\w.]+\r?\n\w+\r?\n[pq(])")

    def looks_for(self, name: str) -> bool:
        return super().looks_for(name) or _TORCH_HISTORY.fullmatch(name) is not None

    def glimpse(self, head: bytes) -> Glimpse | None:
        from tbbridge.formats.histories.pickle_files import glimpse_pickle

        return glimpse_pickle(head)

    def load(self, file: File, reporter: Reporter) -> Saved:
        from tbbridge.formats.histories.pickle_files import load_pickle

        return load_pickle(file, reporter)


class Mat(HistoryFormat):
    name = "mat"
    description = "a history in a MATLAB file"
    endings = (".mat",)
    signature = lazy_regex(rb"MATLAB \d\.\d MAT-file")

    def glimpse(self, head: bytes) -> Glimpse | None:
        from tbbridge.formats.histories.matlab_files import glimpse_mat

        return glimpse_mat(head) if self.signature.match(head) else None

    def load(self, file: File, reporter: Reporter) -> Saved:
        from tbbridge.formats.histories.matlab_files import load_mat

        return load_mat(file, reporter)


NPY, NPZ, PICKLE, MAT = Npy(), Npz(), Pickle(), Mat()
