import shlex

import pytest

from tests.bridges.transforms.helpers import transform
from tests.support import run_of


def aggregated(names, **options):
    """The members of each group, and the warnings of mixed methods."""
    _, notices = transform(*(run_of(name, x=[1]) for name in names), aggregate="mean", **options)
    groups = [list(notice.names) for notice in notices if notice.message.startswith("aggregates")]
    return groups, [notice for notice in notices if "mix" in notice.message]


def repeats(template):
    return [template.format(number) for number in range(3)]


@pytest.mark.parametrize(
    "templates",
    [
        "ours_seed{} baseline_seed{}",
        "ours_seed1{} baseline_seed2{}",
        "cifar/ours-s{} cifar/base-s{} mnist/ours-s{} mnist/base-s{}",
        "cifar/ours_seed{} cifar/base_seed{} mnist/seed{} old/version_{} first{}",
        "lr0.1_seed={} lr0.01_seed={}",
        "seed{}_ours seed{}_baseline",
        "x/seed{}_ours x/seed{}_baseline",
        "ours_seed{}_lr0.1 ours_seed{}_lr0.2 base_seed{}_lr0.1",
        "ours_seed{0}_2024-01-1{0} base_seed{0}_2024-02-1{0}",
        "2024-01-1{0}_ours_seed{0} 2024-02-1{0}_base_seed{0}",
        "ours_fold{}_seed0 base_fold{}_seed0",
        "PPO_{} A2C_{}",
        "it's(a)_run{} b+_run{}",
    ],
)
def test_the_offered_pattern_parts_the_methods_and_loses_no_run(templates):
    expected = list(map(repeats, templates.split()))
    names = [name for group in expected for name in group]
    _, (warning, *_) = aggregated(names)
    _, pattern, *_ = shlex.split(warning.message[warning.message.index("--group-by") :])
    assert warning.is_warning and aggregated(names, group_by=pattern) == (expected, [])


@pytest.mark.parametrize("other", ["baseline", "baseline_seed0"])
def test_one_run_of_another_method_is_noticed(other):
    _, (warning,) = aggregated([*repeats("ours_seed{}"), other])
    assert "'ours_seed*', 'baseline" in warning.message


@pytest.mark.parametrize(
    "templates",
    [
        "seed{}",
        "run_{} run_1{}",
        "run run_{}",
        "seed{} best",
        "ours ours_seed{}",
        "exp exp{} exp1{}",
        "lightning_logs/version_{} lightning_logs/version_1{}",
        "ours/seed{} baseline/seed{}",
        "a/ours_seed{} b/baseline_seed{}",
        "fold0_seed{} fold1_seed{}",
        "2024-01-0{} 2024-02-0{}",
        "exp_2024_01_0{} exp_2024_02_0{}",
        "20240101_12000{} 20240102_13000{}",
        "2024-01-01_seed{} 2024-01-02_seed{}",
        "day/12-30-0{} day/12-45-0{}",
        "Jan01_12-00-00_node-{} Feb02_13-00-00_node-{}",
        "train_a3f9c_000{} train_b7e21_000{}",
        "bold-cat-1 bold-cat-2 brisk-sun-3 fluent-sea-4 rare-fog-5",
        "run-20240101_120000-x7k2m9q{} run-20240101_120001-s3aaaab{}",
        "lr0.{} lr1.{}",
    ],
)
def test_repeats_dates_and_random_names_are_one_method(templates):
    assert aggregated(dict.fromkeys(name for each in templates.split() for name in repeats(each)))[1] == []
