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
from tbbridge.formats.mlflow.content import as_params, content_of, digest_of, identities, metric_batches, text_batches
from tbbridge.formats.mlflow.destination import StoreDestination
from tbbridge.formats.mlflow.drafts import drafted
from tbbridge.formats.mlflow.keys import KeyLimits
from tbbridge.formats.mlflow.reader import as_run
from tbbridge.formats.mlflow.server import connect, content_on_server, every_page, history, is_unfinished, using_client
from tbbridge.formats.mlflow.store import (
    DEFAULT_EXPERIMENT,
    DIGEST_TAG,
    EXPERIMENT,
    FINISHED,
    UNFINISHED,
    RunContent,
    cause_of,
    time_span,
)
from tbbridge.formats.mlflow.tracking import contradicts, has_all, name_in_experiment, stored_tracking
from tbbridge.formats.sinks import Placement, Sink
from tbbridge.model import Run, join_runs
from tbbridge.notices import Reporter
from tbbridge.storage import Output

_USER_TAG = "mlflow.user"


class _Namesakes(NamedTuple):
    """What becomes of the stored runs that have the name of a new one."""

    kept: Any  # the one that holds all or part of the new run, or None
    missing: RunContent | None  # what is still to be sent; None if the kept run is whole
    leftovers: list[Any]  # unfinished ones that hold nothing but a part of the new run
    others: list[Any]


class _Experiment(NamedTuple):
    name: str
    id: str
    present: dict[str, list[Any]]  # the stored runs, by name
    added: dict[str, str]  # for each name taken since, the name that the run came with


class MlflowSink(Sink):
    """A tracking store has no transactions, so each run shows as it is added and stays after an abort.

    Until all of a run has arrived, its status is RUNNING or FAILED and its digest tag says so.
    """

    def __init__(self, output: Output, experiment: str | None, reporter: Reporter) -> None:
        """With no `experiment`, a run from another store goes to its own, and any other to `Default`."""
        if is_databricks(output.location) and not (experiment or "").startswith("/"):
            raise UsageError("Databricks names an experiment by its path; give one, as in --experiment /Shared/runs")
        self._output = output
        self._chosen_experiment = experiment
        self._reporter = reporter
        self._destination = StoreDestination(output)
        self._entities = import_extra("mlflow.entities", "mlflow")
        self._limits = self._destination.key_limits()
        self.narrow_names = self._limits.narrow
        self._client: Any = None
        self._experiments: dict[str, _Experiment] = {}
        self._plans: dict[str, _Namesakes] = {}  # the latest, which may have taken a whole run's download
        self._placements: dict[str, Placement] = {}
        self._copies: dict[str, str] = {}  # the ID in this store for each ID in a source
        self._unchanged: set[str] = set()

    def _place_of(self, mlflow: Any, run: Run) -> tuple[_Experiment, str]:
        """The run's experiment, and its name there.

        The store is opened only now, so that a source without curves leaves no empty store.
        """
        if self._client is None:
            self._client = connect(mlflow, self._destination.open())
        title = self._chosen_experiment or (run.tracking.experiment if run.tracking else DEFAULT_EXPERIMENT)
        if title not in self._experiments:
            experiment = _Experiment(title, self._find_experiment(title), {}, {})
            for present in every_page(self._client.search_runs, [experiment.id]):
                experiment.present.setdefault(present.info.run_name, []).append(present)
            self._experiments[title] = experiment
        return self._experiments[title], run.name if self._chosen_experiment else name_in_experiment(run)

    def _find_experiment(self, name: str) -> str:
        found = self._client.get_experiment_by_name(name)
        if found is None:
            return str(self._client.create_experiment(name))
        if found.lifecycle_stage == "deleted":
            raise self._refusal(f"the experiment {found.name!r} is deleted; restore it, or choose another --experiment")
        return str(found.experiment_id)

    def _refusal(self, why: str) -> OutputError:
        return OutputError(f"{storage.redact(self._output.location)}: {why}")

    def _content_of(self, run: Run, reporter: Reporter) -> RunContent:
        tracking = stored_tracking(run, self._copies, self._limits, reporter)
        return content_of(run, self._limits, reporter)._replace(tracking=tracking)

    def present_version(self, run: Run) -> Run | None:
        with using_client(self._output.location, OutputError, "write") as mlflow:
            experiment, name = self._place_of(mlflow, run)
            if not (namesakes := experiment.present.get(name)):
                return None
            plan = self._plan(namesakes, self._content_of(run, Reporter()))
            self._plans = {run.name: plan}
            replaced = [content_on_server(self._client, old) for old in plan.others if self._may_replace(old)]
        if run.tracking:
            # If the update leaves the run as it is, the runs nested in it still belong to it.
            self._copies[run.tracking.id] = (plan.kept or namesakes[0]).info.run_id
        if not replaced:
            return None
        present = join_runs(run.name, (as_run(run.name, content) for content in replaced))
        legal = {key: name for name, key in self._limits.narrow(as_params(run.hparams, KeyLimits())).items()}
        return replace(present, hparams={legal.get(key, key): value for key, value in present.hparams.items()})

    def add(self, run: Run) -> None:
        content = self._content_of(run, self._reporter)
        with using_client(self._output.location, OutputError, "write") as mlflow:
            experiment, name = self._place_of(mlflow, run)
            if (rival := experiment.added.setdefault(name, run.name)) != run.name:
                raise self._refusal(
                    f"{rival!r} and {run.name!r} would both be the run {name!r} of the experiment "
                    f"{experiment.name!r}; make --rename-run give each its own name"
                )
            namesakes = experiment.present.pop(name, [])
            plan = self._plans.pop(run.name, None)
            kept, missing, leftovers, others = plan or self._plan(namesakes, content)
            replaced = [old for old in others if self._may_replace(old)]
            # Two of ours with one name come from a replacement that was cut short.
            in_the_way = [old for old in others if kept is None or DIGEST_TAG in old.data.tags]
            if missing is not None and not all(map(self._may_replace, in_the_way)):
                raise self._refusal(
                    f"the experiment {experiment.name!r} holds a run {name!r} with other data; "
                    "pass --force to replace it, or choose another --experiment"
                )
            stored = kept and kept.info.run_id
            if missing is not None:
                stored = self._write(mlflow, experiment, name, stored, missing, content)
            elif not replaced:
                self._unchanged.add(run.name)
            for old in (*leftovers, *replaced):
                with self._changing(mlflow, experiment, old.info.run_id) as client:
                    client.delete_run(old.info.run_id)
        self._placements[run.name] = Placement(name, ((EXPERIMENT.name, experiment.name),), content.tracking)
        if run.tracking:
            self._copies[run.tracking.id] = stored

    def held_already(self, run: str) -> bool:
        return run in self._unchanged

    def placement(self, run: str) -> Placement:
        return self._placements[run]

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
            elif not (
                is_unfinished(old) or missing.params or missing.tracking or any(map(len, missing.metrics.values()))
            ):
                plan = plan._replace(kept=old, missing=None)
            elif DIGEST_TAG in old.data.tags:
                plan = plan._replace(kept=old, missing=missing)
            else:
                plan.others.append(old)
        return plan

    def _missing_from(self, old: Any, content: RunContent) -> RunContent | None:
        """What `old` lacks; None if it also holds something that `content` does not."""
        params, keys = old.data.params, old.data.metrics.keys()
        if not params.items() <= content.params.items() or not keys <= content.metrics.keys():
            return None
        if content.tracking and contradicts(old, content.tracking):
            return None
        missing = dict(content.metrics)
        for key in keys:
            held = np.unique(identities(history(self._client, old.info.run_id, key)))
            is_held = np.isin(identities(missing[key]), held)
            if is_held.sum() < len(held):
                return None
            missing[key] = missing[key][~is_held]
        tracking = content.tracking if content.tracking and not has_all(old, content.tracking) else None
        return RunContent({key: value for key, value in content.params.items() if key not in params}, missing, tracking)

    @contextlib.contextmanager
    def _changing(self, mlflow: Any, experiment: _Experiment, run: str | None) -> Iterator[Any]:
        """Yields a client that may change the run of that ID, or add a run."""
        if self._destination.is_folder:
            with drafted(Path(self._output.location, experiment.id).resolve(), run) as draft:
                yield mlflow.MlflowClient(draft)
        else:
            yield self._client

    def _write(
        self, mlflow: Any, experiment: _Experiment, name: str, run: str | None, missing: RunContent, whole: RunContent
    ) -> str:
        """Complete the run with the ID `run`, or else make one. Returns its ID."""
        if run:
            with self._changing(mlflow, experiment, run) as client:
                client.set_tag(run, DIGEST_TAG, UNFINISHED, synchronous=True)
                client.update_run(run, status="RUNNING")
        with self._changing(mlflow, experiment, run) as client:
            if not run:
                tags, start = {DIGEST_TAG: UNFINISHED}, time_span(whole)[0]
                if whole.tracking:
                    start = whole.tracking.start_time or start
                    # The client takes a run's user from this tag, and only now.
                    tags |= {key: value for key, value in whole.tracking.tags.items() if key == _USER_TAG}
                run = str(client.create_run(experiment.id, start, tags, run_name=name).info.run_id)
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
        return run

    def _send(self, client: Any, run: str, missing: RunContent, whole: RunContent) -> None:
        for params in text_batches(missing.params):
            client.log_batch(run, params=[self._entities.Param(*param) for param in params], synchronous=True)
        for metrics in metric_batches(missing.metrics):
            client.log_batch(run, [self._entities.Metric(*metric) for metric in metrics], synchronous=True)
        for tags in text_batches(missing.tracking.tags if missing.tracking else {}):
            client.log_batch(run, tags=[self._entities.RunTag(*tag) for tag in tags], synchronous=True)
        if whole.tracking and not whole.tracking.end_time:
            client.update_run(run, status=whole.tracking.status)
        else:
            ending = (
                (whole.tracking.status, whole.tracking.end_time) if whole.tracking else (FINISHED, time_span(whole)[1])
            )
            with contextlib.redirect_stdout(_OtherThreadsOnly()):  # the client prints two links here
                client.set_terminated(run, *ending)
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
