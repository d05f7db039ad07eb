"""Writing runs through MLflow's client, so that doing it again adds nothing."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tbbridge import storage
from tbbridge.errors import OutputError, UsageError, import_extra
from tbbridge.formats.mlflow.addresses import is_databricks
from tbbridge.formats.mlflow.content import as_params, content_of, digest_of, identities, metric_batches, param_batches
from tbbridge.formats.mlflow.destination import StoreDestination
from tbbridge.formats.mlflow.drafts import drafted
from tbbridge.formats.mlflow.keys import KeyLimits
from tbbridge.formats.mlflow.reader import as_run
from tbbridge.formats.mlflow.server import connect, content_on_server, every_page, history, is_unfinished, using_client
from tbbridge.formats.mlflow.store import DIGEST_TAG, FINISHED, UNFINISHED, RunContent, cause_of, time_span
from tbbridge.formats.sinks import Sink
from tbbridge.model import Run, join_runs
from tbbridge.notices import Reporter
from tbbridge.storage import Output


class _Namesakes(NamedTuple):
    """What becomes of the stored runs that have the name of a new one."""

    kept: Any  # the one that holds all or part of the new run, or None
    missing: RunContent | None  # what is still to be sent; None if the kept run is whole
    leftovers: list[Any]  # unfinished ones that hold nothing but a part of the new run
    others: list[Any]


class MlflowSink(Sink):
    """A tracking store has no transactions, so each run shows as it is added and stays after an abort.

    Until all of a run has arrived, its status is not FINISHED and its digest tag says so.
    """

    def __init__(self, output: Output, experiment: str, reporter: Reporter) -> None:
        if is_databricks(output.location) and not experiment.startswith("/"):
            raise UsageError("Databricks names an experiment by its path; give one, as in --experiment /Shared/runs")
        self._output = output
        self._experiment_name = experiment
        self._reporter = reporter
        self._destination = StoreDestination(output)
        self._entities = import_extra("mlflow.entities", "mlflow")
        self._limits = self._destination.key_limits()
        self.narrow_names = self._limits.narrow
        self._client: Any = None
        self._experiment = ""
        self._present: dict[str, list[Any]] = {}
        self._plans: dict[str, _Namesakes] = {}  # the latest, which may have taken a whole run's download
        self._unchanged: set[str] = set()

    def _connect(self, mlflow: Any) -> None:
        """Open the store. This waits for the first run, so that a source without curves leaves no empty store."""
        if self._client is not None:
            return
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

    def present_version(self, run: Run) -> Run | None:
        with using_client(self._output.location, OutputError, "write") as mlflow:
            self._connect(mlflow)
            if not (namesakes := self._present.get(run.name)):
                return None
            plan = self._plan(namesakes, content_of(run, self._limits, Reporter()))
            self._plans = {run.name: plan}
            replaced = [content_on_server(self._client, old) for old in plan.others if self._may_replace(old)]
        if not replaced:
            return None
        present = join_runs(run.name, (as_run(run.name, content) for content in replaced))
        legal = {key: name for name, key in self._limits.narrow(as_params(run.hparams, KeyLimits())).items()}
        return replace(present, hparams={legal.get(key, key): value for key, value in present.hparams.items()})

    def add(self, run: Run) -> None:
        content = content_of(run, self._limits, self._reporter)
        with using_client(self._output.location, OutputError, "write") as mlflow:
            self._connect(mlflow)
            namesakes = self._present.pop(run.name, [])
            plan = self._plans.pop(run.name, None)
            kept, missing, leftovers, others = plan or self._plan(namesakes, content)
            replaced = [old for old in others if self._may_replace(old)]
            # Two of ours with one name come from a replacement that was cut short.
            in_the_way = [old for old in others if kept is None or DIGEST_TAG in old.data.tags]
            if missing is not None and not all(map(self._may_replace, in_the_way)):
                raise self._refusal(
                    f"the experiment {self._experiment_name!r} holds a run {run.name!r} with other data; "
                    "pass --force to replace it, or choose another --experiment"
                )
            if missing is not None:
                self._write(mlflow, run.name, kept, missing, content)
            elif not replaced:
                self._unchanged.add(run.name)
            for old in (*leftovers, *replaced):
                with self._changing(mlflow, old.info.run_id) as client:
                    client.delete_run(old.info.run_id)

    def held_already(self, run: str) -> bool:
        return run in self._unchanged

    def _may_replace(self, old: Any) -> bool:
        return self._output.force and (DIGEST_TAG in old.data.tags or not self._output.only_ours)

    def _plan(self, namesakes: list[Any], content: RunContent) -> _Namesakes:
        """Only a run that tbbridge wrote is added to."""
        plan, digest = _Namesakes(None, content, [], []), digest_of(content)
        for old in sorted(namesakes, key=lambda old: (old.data.tags.get(DIGEST_TAG) != digest, is_unfinished(old))):
            if plan.kept is not None:
                is_leftover = is_unfinished(old) and self._missing_from(old, content) is not None
                (plan.leftovers if is_leftover else plan.others).append(old)
            elif old.data.tags.get(DIGEST_TAG) == digest:
                plan = plan._replace(kept=old, missing=None)
            elif (missing := self._missing_from(old, content)) is None:
                plan.others.append(old)
            elif DIGEST_TAG in old.data.tags:
                plan = plan._replace(kept=old, missing=missing)
            elif missing.params or any(map(len, missing.metrics.values())):
                plan.others.append(old)
            else:
                plan = plan._replace(kept=old, missing=None)
        return plan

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

    @contextlib.contextmanager
    def _changing(self, mlflow: Any, run: str | None) -> Iterator[Any]:
        """Yields a client that may change the run of that ID, or add a run."""
        if self._destination.is_folder:
            with drafted(Path(self._output.location, self._experiment).resolve(), run) as draft:
                yield mlflow.MlflowClient(draft)
        else:
            yield self._client

    def _write(self, mlflow: Any, name: str, kept: Any, missing: RunContent, whole: RunContent) -> None:
        run = kept.info.run_id if kept else None
        if run:
            with self._changing(mlflow, run) as client:
                client.set_tag(run, DIGEST_TAG, UNFINISHED, synchronous=True)
                client.update_run(run, status="RUNNING")
        with self._changing(mlflow, run) as client:
            if not run:
                tags = {DIGEST_TAG: UNFINISHED}
                run = client.create_run(self._experiment, time_span(whole)[0], tags, run_name=name).info.run_id
            try:
                self._send(client, run, missing, whole)
            except mlflow.MlflowException as error:
                if self._destination.is_folder:
                    raise
                message = f"cannot write: {cause_of(error, self._output.location).rstrip('.')}"
                message += f"; the run {name!r} is marked as unfinished"
                if not isinstance(error, mlflow.exceptions.RestException):
                    raise self._refusal(f"{message}, and the same command completes it") from None
                with contextlib.suppress(mlflow.MlflowException):  # the server answers, so it can be told
                    client.update_run(run, status="FAILED")
                raise self._refusal(message) from None

    def _send(self, client: Any, run: str, missing: RunContent, whole: RunContent) -> None:
        for params in param_batches(missing.params):
            client.log_batch(run, params=[self._entities.Param(*param) for param in params], synchronous=True)
        for metrics in metric_batches(missing.metrics):
            client.log_batch(run, [self._entities.Metric(*metric) for metric in metrics], synchronous=True)
        with contextlib.redirect_stdout(_OtherThreadsOnly()):  # the client prints two links here
            client.set_terminated(run, FINISHED, time_span(whole)[1])
        client.set_tag(run, DIGEST_TAG, digest_of(whole), synchronous=True)

    def commit(self) -> None:
        self._destination.commit()
        self.abort()

    def abort(self) -> None:
        """Release the store. Nothing is taken back."""
        self._destination.close()


class _OtherThreadsOnly:
    """Standard output, without what the thread that made this object writes."""

    def __init__(self) -> None:
        self._stream, self._muted = sys.stdout, threading.get_ident()

    def write(self, text: str) -> int:
        return len(text) if threading.get_ident() == self._muted else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
