import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import matplotlib.image
import numpy as np
import pytest

import tbbridge
from tbbridge.bridges.plot import drawing
from tbbridge.bridges.plot.labels import run_labels
from tbbridge.model import Run
from tests.docs.runner import INPUTS
from tests.support import cli, curve, run_of


@pytest.fixture
def drawn(monkeypatch):
    """`drawn(runs, **options)` plots them, and gives the figure and the report."""
    figures, compose = [], drawing.compose

    def keep_figure(*arguments):
        figures.append(compose(*arguments))
        return figures[-1]

    def plot(runs, output="out.png", **options):
        report = tbbridge.plot(runs, output, force=True, reporter=tbbridge.Reporter(), **options)
        return figures[-1], report

    monkeypatch.setattr(drawing, "compose", keep_figure)
    return plot


def lines(axes):
    return [line for line in axes.lines if line.get_linestyle() != "None"]


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_a_panel_per_tag_and_a_line_per_run_in_one_colour(drawn):
    figure, report = drawn([run_of("a", x10=[1, 2]), run_of("b", x10=[3, 4], x2=[5, 6])])
    assert [axes.get_title() for axes in figure.axes] == report.panels == ["x2", "x10"]
    assert [[(line.get_color(), list(line.get_ydata())) for line in lines(axes)] for axes in figure.axes] == [
        [("C1", [5, 6])],
        [("C0", [1, 2]), ("C1", [3, 4])],
    ]
    assert legend(figure) == report.runs == ["a", "b"] and report.points == 6


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("PDF", b"%PDF")])
def test_each_format_gives_the_same_bytes_every_time(suffix, start, monkeypatch):
    tbbridge.plot(INPUTS / "vdl", f"a.{suffix}")
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    with matplotlib.rc_context({"text.usetex": True, "lines.linewidth": 9}):
        tbbridge.plot(INPUTS / "vdl", f"b.{suffix}")
    assert Path(f"a.{suffix}").read_bytes() == Path(f"b.{suffix}").read_bytes()
    assert Path(f"a.{suffix}").read_bytes().startswith(start)


def test_runs_in_memory_and_saved_aggregates_look_like_their_source():
    tbbridge.plot(iter([INPUTS / "runs"]), "source.png", tags="val/*", aggregate="mean,std")
    tbbridge.plot(tbbridge.read(INPUTS / "runs"), "memory.png", tags="val/*", aggregate="mean,std")
    tbbridge.convert(INPUTS / "runs", "saved.csv", tags="val/*", aggregate="mean,std")
    tbbridge.plot("saved.csv", "saved.png")
    assert Path("source.png").read_bytes() == Path("memory.png").read_bytes() == Path("saved.png").read_bytes()


def test_aggregates_become_bands(drawn):
    runs = [run_of("g/0", x=[1, 2]), run_of("g/1", x=[3, 4]), run_of("g/2", x=[5, 6])]
    figure, report = drawn(runs, aggregate="mean,std,min,max,count", rescale=("x", 2))
    assert report.panels == ["x", "x/count"] and legend(figure) == ["g", "mean", "± std", "min to max"]
    assert [list(line.get_ydata()) for line in lines(figure.axes[0])] == [[6, 8]]
    assert [set(band.get_paths()[0].vertices[:, 1]) for band in figure.axes[0].collections] == [{2, 4, 10, 12}] * 2


def test_only_statistics_that_make_a_band_share_a_panel(drawn):
    curves = dict.fromkeys(["a/mean", "a/max", "b/std", "c/median", "c/min", "c/max"], curve([1, 2]))
    assert drawn(Run("r", curves))[1].panels == ["a/max", "a/mean", "b/std", "c"]


def test_time_counts_from_each_runs_start(drawn):
    runs = [Run(name, {"x": curve([1, 3], times=[start, start + 14400])}) for name, start in (("a", 1e9), ("b", 2e9))]
    figure, report = drawn([*runs, run_of("untimed", x=[1])], x="time")
    assert [list(line.get_xdata()) for line in lines(figure.axes[0])] == [[0, 4], [0, 4]]
    assert figure.axes[0].get_xlabel() == "elapsed hours"
    assert [(notice.run, "no wall time" in notice.message) for notice in report.notices] == [("untimed", True)]
    (mean,) = lines(drawn(runs, x="time", aggregate="mean")[0].axes[0])
    assert mean.get_xydata().tolist() == [[0, 1], [4, 3]]


@pytest.mark.parametrize("times", [None, [0, 0]])
def test_a_time_axis_needs_times(drawn, times):
    with pytest.raises(tbbridge.NoCurvesError, match="no point has a wall time"):
        drawn(Run("r", {"x": curve([1, 2], times=times)}), x="time")
    assert list(Path().iterdir()) == []


@pytest.mark.filterwarnings("error")
def test_log_axes_and_values_that_cannot_be_drawn(drawn):
    run = run_of(x=[5, 1, -1, 10, np.nan, 1e308], nothing=[0, np.inf])
    figure, report = drawn(run, log_x=True, log_y=True, y_range="0.5:")
    axes = figure.axes[1]
    assert (axes.get_xscale(), axes.get_yscale(), axes.get_ylim()[0]) == ("log", "log", 0.5)
    np.testing.assert_array_equal(lines(axes)[0].get_ydata(), [1, np.nan, 10, np.nan, np.nan])
    (notice,) = report.notices
    assert "3 points of" in notice.message and "2 points of" in notice.message and "log axis" in notice.message


def test_a_million_points_keep_their_spike_and_gap(drawn):
    values = np.random.default_rng(0).random(1_000_000)
    values[123_457], values[600_000] = 50, np.nan
    (line,) = lines(drawn(Run("r", {"x": curve(values)}))[0].axes[0])
    assert len(line.get_xdata()) < 10_000 and [123_457, 50] in line.get_xydata().tolist()
    assert line.get_xdata()[np.isnan(line.get_ydata())].tolist() == [600_000]


@pytest.mark.parametrize("count", [30, 70])
def test_the_legend_of_many_runs_fits_and_hides_nothing(drawn, count):
    runs = [run_of(f"experiment-{number:02}/seed", x=[number, 1]) for number in range(count)]
    figure, report = drawn(runs, title="Many")
    assert len({tuple(line.get_color()) for line in lines(figure.axes[0])}) == count
    assert len(legend(figure)) == min(count, 60) and len(report.notices) == (count > 60)
    box = figure.legends[0].get_window_extent()
    assert 0 <= box.x0 < box.x1 <= figure.bbox.x1 and 0 <= box.y0 < box.y1 <= figure.axes[0].get_tightbbox().y0


def test_long_titles_shrink_before_they_lose_their_middle(drawn):
    tags = ["a/" + "medium " * 6, "b/" + "long " * 40 + "end"]
    medium, long = drawn(Run("r", dict.fromkeys(tags, curve([1e-9, 2e-9]))))[0].axes
    assert medium.get_title() == tags[0] and re.fullmatch("b/long.*….*end", long.get_title())
    assert medium.title.get_window_extent().x1 < long.title.get_window_extent().x0


def test_long_run_names_keep_what_tells_them_apart():
    labels = run_labels([f"{'shared/' * 20}lr{number}{'_same' * 20}" for number in range(3)], 40)
    assert all(f"lr{number}" in label and len(label) <= 40 for number, label in enumerate(labels))


@pytest.mark.filterwarnings("error")
def test_names_stay_text(drawn):
    run = Run("_$run$", dict.fromkeys([r"$\frac{a$", "损失 <b>&", "bell\a\U0010ffff"], curve([1, 2])))
    drawn(run, "out.svg", title="$5 and $6")
    texts = {element.text for element in ElementTree.parse("out.svg").iter()}
    assert {"_$run$", r"$\frac{a$", "损失 <b>&", r"bell\x07\U0010ffff", "$5 and $6"} <= texts


@pytest.mark.filterwarnings("error")
def test_letters_that_no_font_has_are_reported_once(drawn):
    (notice,) = drawn(Run("r", {"\U0010fffd\U0010fffc": curve([1])}))[1].notices
    assert "no font" in notice.message


def test_too_many_panels_are_refused(drawn):
    with pytest.raises(tbbridge.TbbridgeError, match="--tag"):
        drawn(Run("r", dict.fromkeys(map(str, range(301)), curve([1]))))


@pytest.mark.parametrize(
    "options",
    [
        {"to_format": "gif"},
        {"x": "epoch"},
        {"y_range": "2:1"},
        {"y_range": "1"},
        {"y_range": "0:1", "log_y": True},
        {"panel_size": "1000x2"},
        {"x": "time", "aggregate": "mean", "bin": 5},
    ],
)
def test_senseless_options_are_refused_before_reading(options):
    with pytest.raises(tbbridge.UsageError):
        tbbridge.plot("no such folder", "out.png", **options)


def test_without_matplotlib_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(tbbridge.TbbridgeError, match=r"pip install 'tbbridge\[plot\]'"):
        tbbridge.plot(INPUTS / "vdl", "out.png")


def test_the_command_replaces_a_file_only_by_force(monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "TkAgg")
    monkeypatch.delenv("DISPLAY", raising=False)
    Path("out.png").write_text("mine")
    assert "--force" in cli("plot", INPUTS / "vdl", "-o", "out.png", status=1).stderr
    assert Path("out.png").read_text() == "mine"
    done = cli("plot", INPUTS / "vdl", "-o", "out.png", "--force", "--panel-size", "3x2")
    assert "Drew 1 run, 1 panel, 30 points to out.png." in done.stderr
    assert matplotlib.image.imread("out.png").shape[:2] == (300, 450)


def test_the_output_may_be_a_file_url():
    picture = Path("two words.svg").absolute()
    report = tbbridge.plot(Run("a", {"loss": curve([1.0, 2.0])}), picture.as_uri())
    assert report.output == str(picture)
    assert ElementTree.parse(picture).getroot().tag.endswith("svg")


def test_a_notebook_shows_a_plot_that_has_no_output():
    runs = [run_of(loss=[2, 1]), run_of(loss=[3, 1])]
    png, svg = tbbridge.plot(runs), tbbridge.plot(runs, to_format="svg")
    assert png._repr_png_().startswith(b"\x89PNG") and png._repr_svg_() is None and len(repr(png)) < 200
    assert ElementTree.fromstring(svg._repr_svg_()).tag.endswith("svg") and svg._repr_png_() is None
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("statistics", ["mean", "mean,std"])
def test_a_mean_of_fewer_runs_is_dotted(drawn, statistics):
    figure, _ = drawn([run_of("g/0", x=[1, 2]), run_of("g/1", x=[3, 4, 5, 6])], aggregate=statistics)
    shown = {line.get_linestyle(): np.nan_to_num(line.get_ydata()).tolist() for line in lines(figure.axes[0])}
    assert shown == {"-": [2, 3, 0, 0], ":": [0, 3, 5, 6]} and legend(figure)[-1] == "fewer runs"
