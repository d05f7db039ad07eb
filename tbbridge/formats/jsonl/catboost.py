"""CatBoost's `catboost_training.json`, whose records have bare lists of numbers and whose `meta` has their names."""

from __future__ import annotations

from typing import Any


def with_metric_names(document: Any) -> Any:
    """CatBoost's records, with `"learn": [0.5]` as `"learn": {"Logloss": 0.5}`. Any other document stays as it is."""
    try:
        meta = document["meta"]
        names = {
            data_set: [str(metric["name"]) for metric in meta[f"{kind}_metrics"]]
            for kind in ("learn", "test")
            for data_set in meta[f"{kind}_sets"]
        }
        return [_named(record, names) for record in document["iterations"]]
    except (KeyError, TypeError, AttributeError):
        return document


def _named(record: dict[str, Any], names: dict[str, list[str]]) -> dict[str, Any]:
    """With `metric_period`, most iterations have only the first metric, which is the objective."""
    return {
        key: dict(zip(names[key], value, strict=False)) if key in names and len(value) <= len(names[key]) else value
        for key, value in record.items()
    }
