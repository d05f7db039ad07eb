"""Writing runs through MLflow's client, so that doing it again adds nothing."""

from __future__ import annotations

import contextlib
import sys
import threading
from typing import Any

import numpy as np

from tbbridge import storage
from tbbridge.errors import OutputError, UsageError, import_extra
from tbbridge.formats.mlflow.addresses import is_databricks
from tbbridge.formats.mlflow.content import content_of, digest_of, identities, metric_batches, param_batches, time_span
from tbbridge.formats.mlflow.destination import StoreDestination
from tbbridge.formats.mlflow.server import connect, every_page, history, using_client
from tbbridge.formats.mlflow.store import DIGEST_TAG, RunContent
from tbbridge.formats.sinks import Sink
from tbbridge.model import Run
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import Output
from tbbridge.wording import counted, listed

_UNFINISHED = "unfinished"  # in place of a digest


class MlflowSink(Sink):
    """A tracking store has no transactions, so each run shows as it is added and stays after an abort."""

    def __init__(self, output: Output, experiment: str, reporter: Reporter) -> None:
        if is_databricks(output.location) and not experiment.startswith("/"):
            raise UsageError("Databricks names an experiment by its path; give one, as in --experiment /Shared/runs")
        self._output = output
        self._experiment_name = experiment
        self._reporter = reporter
        self._destination = StoreDestination(output)
        self._entities = import_extra("mlflow.entities", "mlflow")
        self._client: Any = None
        self._experiment = ""
        self._present: dict[str, list[Any]] = {}
        self._unchanged: set[str] = set()
        self._replaced: list[str] = []

    def _connect(self, mlflow: Any) -> None:
        self._client = connect(mlflow, self._destination.open())
        self._experiment = self._find_experiment()
        for run in every_page(self._client.search_runs, [self._experiment]):
            self._present.setdefault(run.info.run_name, []).append(run)

    def _find_experiment(self) -> str:
        found = self._client.get_experiment_by_name(self._experiment_name)
        if found is None:
            return str(self._client.create_experiment(self._experiment_name))
        if found.lifecycle_stage == "deleted":
            raise self._refusal(f"the experiment {found.name!r} is deleted; restore it, or choose another --experiment")
        return str(found.experiment_id)

    def _refusal(self, why: str) -> OutputError:
        return OutputError(f"{storage.redact(self._output.location)}: {why}")

    def add(self, run: Run) -> None:
        content = content_of(run, self._reporter)
        with using_client(self._output.location, OutputError, "write") as mlflow:
            if self._client is None:  # only now, so that a source without curves leaves no empty store behind
                self._connect(mlflow)
            namesakes = self._present.pop(run.name, [])
            kept = next((old for old in namesakes if self._complete(old, content)), None)
            replaced = [old for old in namesakes if old is not kept and self._may_replace(old)]
            if kept is None:
                if len(replaced) < len(namesakes):
                    raise self._refusal(
                        f"the experiment {self._experiment_name!r} holds a run {run.name!r} with other data; "
                        "pass --force to replace it, or choose another --experiment"
                    )
                new = self._client.create_run(
                    self._experiment, time_span(content)[0], {DIGEST_TAG: _UNFINISHED}, run_name=run.name
                )
                self._send(new.info.run_id, content, content)
            for old in replaced:
                self._client.delete_run(old.info.run_id)
                self._replaced.append(run.name)

    def held_already(self, run: str) -> bool:
        return run in self._unchanged

    def _may_replace(self, old: Any) -> bool:
        return self._output.force and (DIGEST_TAG in old.data.tags or not self._output.only_ours)

    def _complete(self, old: Any, content: RunContent) -> bool:
        """Whether `old` equals `content`, after adding what it lacks. Only a run that tbbridge wrote is added to."""
        digest = old.data.tags.get(DIGEST_TAG)
        if digest != digest_of(content):
            missing = self._missing_from(old, content)
            if missing is None:
                return False
            if digest is not None:
                self._client.set_tag(old.info.run_id, DIGEST_TAG, _UNFINISHED, synchronous=True)
                self._send(old.info.run_id, missing, content)
                return True
            if missing.params or any(map(len, missing.metrics.values())):
                return False
        self._unchanged.add(old.info.run_name)
        return True

    def _missing_from(self, old: Any, content: RunContent) -> RunContent | None:
        """What `old` lacks; None if it also holds something that `content` does not."""
        params, keys = old.data.params, old.data.metrics.keys()
        if not params.items() <= content.params.items() or not keys <= content.metrics.keys():
            return None
        missing = dict(content.metrics)
        for key in keys:
            held = np.unique(identities(history(self._client, old.info.run_id, key)))
            is_held = np.isin(identities(missing[key]), held)
            if is_held.sum() < len(held):
                return None
            missing[key] = missing[key][~is_held]
        return RunContent({key: value for key, value in content.params.items() if key not in params}, missing)

    def _send(self, run: str, missing: RunContent, whole: RunContent) -> None:
        for params in param_batches(missing.params):
            self._client.log_batch(run, params=[self._entities.Param(*param) for param in params], synchronous=True)
        for metrics in metric_batches(missing.metrics):
            self._client.log_batch(run, [self._entities.Metric(*metric) for metric in metrics], synchronous=True)
        with contextlib.redirect_stdout(_OtherThreadsOnly()):  # the client prints two links here
            self._client.set_terminated(run, "FINISHED", time_span(whole)[1])
        self._client.set_tag(run, DIGEST_TAG, digest_of(whole), synchronous=True)

    def commit(self) -> None:
        self._destination.commit()
        self.abort()

    def abort(self) -> None:
        """Release the store. Nothing is taken back."""
        self._destination.close()
        # An update cannot tell a run that changed from its namesake in another source.
        if self._replaced and self._output.only_ours:
            self._reporter.notify(
                NoticeKind.CAUTION,
                f"replaced {counted(len(self._replaced), 'run')} that held other data ({listed(self._replaced)}); "
                "MLflow keeps the old ones among its deleted runs",
                path=storage.redact(self._output.location),
            )


class _OtherThreadsOnly:
    """Standard output, without what the thread that made this object writes."""

    def __init__(self) -> None:
        self._stream, self._muted = sys.stdout, threading.get_ident()

    def write(self, text: str) -> int:
        return len(text) if threading.get_ident() == self._muted else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
