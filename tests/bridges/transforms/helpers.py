from tbbridge.bridges.transforms import Matches, Plan
from tbbridge.model import Run
from tbbridge.notices import Reporter


def transform(*runs, **options):
    """({name: run}, notices) after the whole plan, which must leave its input as it was."""
    for run in runs:
        for series in run.series.values():
            for column in (series.steps, series.wall_times, series.values):
                column.flags.writeable = False
    before = [(run.name, dict(run.series), list(run.contents)) for run in runs]
    plan, reporter, matches = Plan(options), Reporter(), Matches()
    results = [result for run in runs for result in plan.apply(run, reporter, matches)]
    plan.check(matches, reporter)
    results = {run.name: run for run in plan.across(results, reporter)}
    assert before == [(run.name, run.series, run.contents) for run in runs]
    return results, reporter.notices


def curves_after(curves, **options):
    """The curves of one run, transformed."""
    return transform(Run("run", curves), **options)[0]["run"].series


def curve_after(series, **options):
    return curves_after({"x": series}, **options)["x"]


def points(series):
    return list(zip(series.steps.tolist(), series.values.tolist(), strict=True))
