import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import highspy
import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy.spatial import ConvexHull

import cajole
from cajole.equilibria.continuous.variational import Inequality
from cajole.polygons import outline
from cajole.simulation.family import Family


def legend(figure):
    return [text.get_text() for text in figure.axes[0].get_legend().get_texts()]


def lines(figure, style):
    return [line for line in figure.axes[0].lines if line.get_linestyle() == style]


def levels(figure, style):
    return [line.get_ydata()[0] for line in lines(figure, style)]


def lettering(figure):
    """The words in a figure, as a reader sees them."""
    return ["".join(text.itertext()) for text in ElementTree.fromstring(figure.encoded("svg")).findall(".//{*}text")]


def visible_ticks(axis):
    low, high = sorted(axis.get_view_interval())
    ticks = zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=True)
    return [label for place, label in ticks if low <= place <= high and label.get_text()]


def test_nothing_overlaps_or_leaves_the_figure(result):
    figures = cajole.plot_all(result)
    assert figures
    for name, figure in figures.items():
        FigureCanvasAgg(figure)
        figure.draw_without_rendering()
        ax = figure.axes[0]
        assert ax.get_title("left") and ax.get_xlabel(), name
        title = next(child for child in ax.get_children() if getattr(child, "_text", None) == ax.get_title("left"))
        upright = [label for label in visible_ticks(ax.xaxis) if label.get_rotation() in (0, 90)]
        words = [title, ax.xaxis.label, ax.yaxis.label, *upright, *visible_ticks(ax.yaxis)]
        words += [text for text in ax.texts if text.get_text()] + [each for each in [ax.get_legend()] if each]
        boxes = [each.get_window_extent().padded(-2) for each in words if each.get_window_extent().width]
        assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes), name
        assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2)), name
        assert not ax.get_legend() or not ax.get_legend().get_window_extent().overlaps(ax.bbox), name


def test_trajectories_stand_against_the_papers_equilibria(sample):
    simulation = sample("bandit simulation")
    figure = cajole.plot(simulation, "trajectories")
    assert levels(figure, ":") == pytest.approx([2 / 3, 2, 8 / 3, 1])
    assert levels(figure, "--") == pytest.approx([0.48, 1.44, 2.76, 1.26], abs=0.005)
    drawn = np.transpose([line.get_ydata() for line in lines(figure, "-")])
    assert drawn == pytest.approx(simulation["action"].mean(axis=0))
    assert "middle 80% of runs" in legend(figure)


@pytest.mark.parametrize("name", ["bandit simulation", "paid auction", "line sweep"])
def test_a_reopened_result_draws_the_same(sample, name, tmp_path):
    sample(name).save(tmp_path / "saved.nc")
    reopened = cajole.open_result(tmp_path / "saved.nc")
    assert cajole.figure_names(reopened) == cajole.figure_names(sample(name))
    assert cajole.plot(reopened).encoded("svg") == cajole.plot(sample(name)).encoded("svg")


def test_a_game_written_in_python_has_its_equilibria_until_it_is_saved(tmp_path):
    players = [
        cajole.Player("x", cajole.Box(-2, 2), cost=lambda x, y: (x - 1) ** 2 + 0 * y),
        cajole.Player("y", cajole.Box(-2, 2), cost=lambda x, y: (y + x / 2) ** 2),
    ]
    simulation = cajole.simulate(cajole.ContinuousGame(players), rounds=500, runs=4, out=tmp_path / "saved.nc")
    assert levels(cajole.plot(simulation), ":") == pytest.approx([1, -0.5])
    figures = cajole.plot_all(cajole.open_result(tmp_path / "saved.nc"))
    assert levels(figures["trajectories"], ":") == []
    assert "their mean" in figures["error"].axes[0].get_title("left")


def test_a_long_recording_is_thinned_and_keeps_its_total():
    simulation = cajole.simulate("resource-allocation", rounds=5000, runs=2, record=1)
    line = lines(cajole.plot(simulation, "objectives"), "-")[0]
    assert len(line.get_xdata()) <= 200
    total = np.diff(line.get_xdata(), prepend=0) @ line.get_ydata()
    assert total == pytest.approx(simulation["objective"][..., 0].mean(axis=0).sum())


def test_of_many_players_the_victim_is_among_those_named(sample):
    audit = sample("audit of 20 firms")
    assert {audit.worst_case.victim, "16 others"} <= {*legend(cajole.plot(audit, "trajectories"))}
    assert legend(cajole.plot(audit, "trajectories", only=["firm20", "firm7"]))[:3] == [
        "firm20",
        "firm7",
        "middle 80% of runs",
    ]


def test_the_heat_map_has_deceivers_in_rows(sample):
    audit = sample("duopoly audit")
    cells, index = cajole.plot(audit, "threats").axes[0].images[0].get_array(), audit.scenario.game.index
    assert [cells[index(each.deceiver), index(each.victim)] for each in audit.threats] == [
        each.benefit for each in audit.threats
    ]
    assert cells.mask.diagonal().all()


def test_gains_without_a_guarantee_are_shaded():
    assert "no guarantee" in legend(cajole.plot(cajole.solve("logit-pricing"), "gain-curve"))


def test_bids_lie_over_the_closed_form(sample):
    payer, payee = lines(cajole.plot(sample("paid auction"), "bids"), "--")
    bids = payer.get_xdata()[:25]
    assert payer.get_ydata()[:25] == pytest.approx(0.25 / (0.5 - bids))
    assert payee.get_ydata()[:25] == pytest.approx(0.75 / (1 - bids))


def test_the_payment_table_holds_the_policy(sample):
    audit = sample("dilemma audit")
    policy = audit.trials[0].policy
    assert policy.payer == "row"
    cells = cajole.plot(audit, "payments").axes[0].images[0].get_array()
    assert np.array(cells) == pytest.approx(policy.payments.sum(axis=0))
    assert legend(cajole.plot(sample("paid auction"), "payments")) == [
        "if bidder 2 bids 0",
        "if bidder 2 bids 0.01 to 0.5",
    ]


def test_the_region_of_chicken_has_its_textbook_corners(sample):
    region = cajole.plot(sample("chicken"), "plane").axes[0].patches[1].get_xy()
    assert {*map(tuple, region.round(4).tolist())} == {(7, 2), (5.25, 5.25), (2, 7), (3.6, 3.6)}


@pytest.mark.parametrize("seed", range(5))
def test_an_outline_is_the_convex_hull(seed):
    points = np.random.default_rng(seed).random((40, 2))
    corners, whole = outline(lambda direction: points[(points @ direction).argmax()], 100)
    assert whole and {*map(tuple, corners)} == {*map(tuple, points[ConvexHull(points).vertices])}
    assert not outline(lambda direction: points[(points @ direction).argmax()], 6)[1]


def test_a_sweep_is_a_heat_map_or_with_one_path_held_a_line(sample):
    sweep = sample("grid sweep")
    expected = sweep.data["objective"].sel(player="player2").transpose("learning.radius", "leaks.0.gain").values
    cells = cajole.plot(sweep, "objective.player2").axes[0].images[0].get_array()
    assert np.isnan(expected).any()
    np.testing.assert_array_equal(cells.filled(np.nan), expected)
    line = lines(cajole.plot(sweep, "objective.player2", at={"learning.radius": 0.15}), "-")[0]
    np.testing.assert_array_equal(line.get_ydata(), expected[1])


def test_a_sweep_over_names_has_a_line_for_each():
    vary = {"learning.learner": ["hedge", "exp3"], "auction.reserve": [0.2, 0.0, 0.1]}
    sweep = cajole.sweep("first-price", vary, rounds=200, runs=2, threads=1)
    figure = cajole.plot(sweep, "revenue")
    assert legend(figure)[:2] == ["hedge", "exp3"]
    assert lines(figure, "-")[1].get_ydata() == pytest.approx(sweep["revenue"][1, [1, 2, 0]])


def test_names_stay_text(hostile):
    words = {name: lettering(figure) for name, figure in cajole.plot_all(hostile).items()}
    assert "$x_1^$ & <sc" in " ".join(words["regret"])
    assert any(text.startswith("_[red]$\\bad$") for text in words["regret"])
    assert all(text.isprintable() for texts in words.values() for text in texts)


def test_a_figure_goes_on_the_users_axis(sample):
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert cajole.plot(sample("paid auction"), "regret", ax=right) is figure
    assert right.has_data() and not left.has_data()


def test_the_users_settings_neither_change_nor_matter(sample):
    simulation = sample("paid auction")
    expected = cajole.plot(simulation).encoded("svg")
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True, "axes.facecolor": "black"}):
        before = matplotlib.rcParams.copy()
        with ThreadPoolExecutor(3) as pool:
            assert {*pool.map(lambda _: cajole.plot(simulation).encoded("svg"), range(3))} == {expected}
        assert all(matplotlib.rcParams[key] == before[key] for key in before if key != "backend")


def test_the_users_font_is_kept_for_the_letters_that_it_has(sample):
    with matplotlib.rc_context({"font.family": "DejaVu Serif"}):
        assert cajole.plot(sample("detection")).axes[0].xaxis.label.get_fontname() == "DejaVu Serif"


def test_drawing_loads_no_backend():
    code = (
        "import sys, cajole; figure = cajole.plot(cajole.solve('prisoners-dilemma'));"
        "assert figure._repr_png_().startswith(b'\\x89PNG') and 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("paid auction", {"name": "regrets"}, "Did you mean 'regret'"),
        ("paid auction", {"only": "bidder2"}, "Did you mean 'bidder 2'"),
        ("paid auction", {"at": {"eta": 1}}, "for sweeps"),
        ("line sweep", {"at": {"leaks.0.gian": 1}}, "Did you mean 'leaks.0.gain'"),
        ("line sweep", {"at": {"leaks.0.gain": 0.123}}, "never was 0.123"),
    ],
)
def test_a_bad_request_is_explained(sample, name, settings, message):
    with pytest.raises(cajole.InputError, match=message):
        cajole.plot(sample(name), **settings)


def test_only_results_with_figures_are_drawn(sample):
    with pytest.raises(cajole.InputError, match="expected a result"):
        cajole.plot("first-price")
    with pytest.raises(cajole.InputError, match="has no figure"):
        cajole.plot(cajole.verify(sample("dilemma audit").certificate()))


def test_pages_and_figures_solve_and_simulate_nothing(result, monkeypatch):
    """What a result works out when first asked for stays on it, so a second showing needs no solver."""
    before = result.text(details=True), cajole.plot_all(result).keys()
    for solver, method in [(Inequality, "solve"), (highspy.Highs, "run"), (Family, "__init__")]:
        monkeypatch.setattr(solver, method, lambda *_, **__: pytest.fail("a page or a figure called a solver"))
    assert (result.text(details=True), cajole.plot_all(result).keys()) == before
