"""`detect` on logs as they come: out of order, long, in blocks, with zeros, with a follower who is late."""

import json

import numpy as np
import pandas
import pytest
from sample_logs import sphere
from sample_tables import save_as
from typer.testing import CliRunner

import cajole
from cajole import InputError
from cajole.cli import app

ROUNDS, RADIUS = 1500, 0.1
HOURS = pandas.date_range("2024-01-05", periods=ROUNDS, freq="h")


def detect(log, **options):
    return cajole.detect(log, **{"dither": "dither", "suspect": "rival", "radius": RADIUS, **options})


def words(result):
    return " ".join(str(result).split())


def following(dither, coupling=0.5, lag=0, noise=0.05):
    shocks = noise * np.random.default_rng(1).normal(size=len(dither))
    return pandas.DataFrame({"dither": dither, "rival": 10 + coupling * RADIUS * np.roll(dither, lag) + shocks})


def coin(count=ROUNDS):
    return np.random.default_rng(0).choice([-1.0, 1.0], count)


def is_near(result, coupling):
    return (abs(result.coupling - coupling) < 4 * result.findings[0].standard_errors).all()


@pytest.fixture(scope="module")
def log():
    return following(coin())


def assert_same(found, clean):
    assert (found.verdict, found.rounds, found.first_alarm_round) == ("alarm", clean.rounds, clean.first_alarm_round)
    assert found.coupling == pytest.approx(clean.coupling)


TIMES = {
    "rounds": {"Round": np.arange(ROUNDS) * 3},
    "times": {"time": HOURS},
    "durations": {"time": HOURS - HOURS[0]},
    "zones": {"timestamp": HOURS.tz_localize("UTC").tz_convert("Etc/GMT-1").astype(str)},
    "day first": {"Date": HOURS.strftime("%d.%m.%Y %H:%M")},
    "month first": {"date": HOURS.strftime("%m/%d/%Y %H:%M")},
    "dotted days": {"date": pandas.date_range("2020-01-01", periods=ROUNDS).strftime("%d.%m.%Y")},
    "date and hour": {"hour": HOURS.hour, "date": HOURS.strftime("%Y-%m-%d"), "month": HOURS.month},
    "date and time": {"date": HOURS.strftime("%Y/%m/%d"), "time": HOURS.strftime("%H:%M")},
}


@pytest.mark.parametrize("times", TIMES)
def test_shuffled_and_repeated_rows_are_put_in_order(log, times, tmp_path):
    timed = log.assign(**TIMES[times])
    shuffled = pandas.concat([timed, timed[100:150]]).sample(frac=1, random_state=0)
    for source in timed, timed[::-1], shuffled, save_as(shuffled, tmp_path / "log.csv"):
        assert_same(detect(source), detect(log))
    assert "50 that repeat another were left out" in words(detect(shuffled))


@pytest.mark.parametrize("suffix", [".csv.gz", ".xlsx", ".parquet"])
def test_every_format_newest_first(log, suffix, tmp_path):
    found = detect(save_as(log.assign(time=HOURS, weather="fine")[::-1], tmp_path / f"log{suffix}"))
    assert_same(found, detect(log))
    assert pandas.Timestamp(found.first_alarm_at.removeprefix("time ")) == HOURS[found.first_alarm_round - 1]
    assert "these columns were ignored: weather." in words(found)


def test_a_column_that_cannot_order_the_rows_still_shows_their_direction(log):
    for column in {"date": HOURS.date}, {"round": np.arange(ROUNDS) % 500}, {"hour": HOURS.hour}:
        assert_same(detect(log.assign(**column)), detect(log))
        assert_same(detect(log.assign(**column)[::-1]), detect(log))


def test_a_column_of_any_name_orders_the_rows_if_it_is_named(log):
    backwards = log.assign(tick=np.arange(ROUNDS), time="morning")[::-1]
    assert_same(detect(backwards, order="tick"), detect(log))
    assert "their times cannot be read" in words(detect(backwards))


def test_totals_and_a_repeated_header_do_not_move_the_estimate(log, tmp_path):
    text = log[:700].to_csv(index=False) + log[700:].to_csv(index=False)
    (tmp_path / "joined.csv").write_text(text)
    (tmp_path / "summed.csv").write_text(log.to_csv(index=False) + "{},{}\n{},{}\n".format(*log.sum(), *log.mean()))
    for name in "joined.csv", "summed.csv":
        assert_same(detect(tmp_path / name), detect(log))


@pytest.fixture(scope="module")
def long(log):
    rounds = np.arange(ROUNDS)
    firms = {
        "us": {"dither": log.dither, "price": 10 + RADIUS * log.dither},
        "mole": {"price": log.rival},
        "Total": {"price": following(log.dither, coupling=0).rival},
    }
    return pandas.concat(pandas.DataFrame({"round": rounds, "firm": firm, **own}) for firm, own in firms.items())


def test_a_long_log_is_aligned_by_round(log, long, tmp_path):
    shuffled = save_as(long.sample(frac=1, random_state=0), tmp_path / "long.csv")
    assert_same(detect(shuffled, suspect="mole=price"), detect(log))
    everyone = detect(long.fillna(0).rename(columns={"firm": "shop"}), suspect="price", firm="shop")
    assert {found.name: found.alarm for found in everyone.findings} == {"mole": True, "Total": False}
    gaps = detect(long[(long.firm != "mole") | (long["round"] % 10 > 0)], suspect={"mole": "price"}, victim="us")
    assert_same(gaps, detect(log[np.arange(ROUNDS) % 10 > 0]))
    assert "150 round(s) lack the row of some firm" in words(gaps)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda long: long.fillna(1), {}, "3 firms have a dither. Name the victim"),
        (lambda long: long.drop(columns="round"), {}, "no column their rounds"),
        (lambda long: long, {"suspect": "moel=price"}, "Did you mean 'mole'"),
        (lambda long: long.assign(firm=[*long.firm[:-1], "TOTAL"]), {}, "'Total' is spelt in two ways"),
        (lambda long: long.assign(round=np.arange(len(long))), {}, "no round has a row for the victim and"),
        (lambda long: long.fillna(0).sort_values("round").drop(columns="firm"), {}, "the same 'round' and other"),
        (lambda long: long.assign(when="soon"), {"order": "when"}, "expected a number or a time"),
        (lambda long: long.assign(day=1), {"block": "day"}, "the dither changes within the block"),
    ],
)
def test_a_log_that_cannot_be_aligned_is_refused(long, change, options, message):
    with pytest.raises(InputError, match=message):
        detect(change(long), **{"suspect": "price", **options})


def test_dates_that_read_two_ways_are_not_guessed(log):
    with pytest.raises(InputError, match="the day or the month first"):
        detect(log[:3].assign(date=["02/01/2024", "01/02/2024", "03/03/2024"]).iloc[[0, 2, 1]], order="date")


@pytest.mark.parametrize("lag", [1, 3, 24])
def test_following_at_a_lag_is_reported_apart(lag):
    found = detect(following(coin(), coupling=1, lag=lag, noise=0.005), alpha=1e-3)
    ((_, late),) = found.lagged
    assert found.verdict == "follows late" and not found.alarm and late.rounds == lag
    assert late.slopes.item() == pytest.approx(1, abs=4 * late.standard_errors.item())
    assert found.to_json()["lagged"][0]["lag"] == lag and f"follows the dither {lag} round" in words(found)


def test_following_at_once_shows_at_no_lag():
    found = detect(following(coin(100_000), coupling=1, noise=0.001))
    assert found.verdict == "alarm" and not found.lagged


def test_both_kinds_of_following_are_told_apart():
    log = following(coin(), coupling=1, lag=2)
    found = detect(log.assign(rival=log.rival + 0.5 * RADIUS * log.dither))
    assert found.verdict == "alarm" and is_near(found, 0.5) and [lag.rounds for _, lag in found.lagged] == [2]


@pytest.mark.parametrize("lag", [0, 1, 3])
def test_a_switchback_test_is_taken_by_block(lag):
    found = detect(following(np.repeat(coin(200), 24)[7:], coupling=1, lag=lag, noise=0.02))
    assert (found.verdict, found.rounds, found.blocks, found.findings[0].delay) == ("alarm", 4793, 200, lag)
    assert is_near(found, 1 - lag / 24) and (found.first_alarm_round + 7) % 24 == 0
    assert ("when anyone could have seen it" in words(found)) == (lag > 0)


def test_uneven_blocks_are_found_by_the_clock_or_by_their_column():
    hours = pandas.date_range("2024-01-05", periods=4800, freq="h")
    log = following(np.repeat(coin(200), 24)).assign(time=hours, shift=np.arange(4800) // 24)
    thinned = log.sample(frac=0.6, random_state=0).sort_index()
    for found in detect(thinned), detect(thinned.drop(columns="time"), block="shift"):
        assert (found.verdict, found.blocks) == ("alarm", 200) and is_near(found, 0.5)
    unknown = detect(thinned.drop(columns="time"))
    assert unknown.verdict == "unreliable" and "--block" in words(unknown)


@pytest.mark.parametrize("probing", [np.random.default_rng(2).random(ROUNDS) < 0.3, np.arange(ROUNDS) % 168 < 120])
def test_planned_zeros_neither_hide_a_follower_nor_shrink_her(probing):
    found = detect(following(coin() * probing))
    assert found.verdict == "alarm" and is_near(found, 0.5)


def test_a_follower_is_still_caught_where_a_few_dithers_were_clipped():
    offsets = RADIUS * coin()
    offsets[100:140] = np.minimum(offsets[100:140], 0)
    offsets[140:160] = np.minimum(offsets[140:160], 0.04)
    assert detect(following(offsets / RADIUS)).verdict == "alarm"


def test_offsets_of_unequal_radii_are_even_once_the_radii_are_given():
    generator, radii = np.random.default_rng(0), [0.1, 500]
    offsets = sphere(generator, ROUNDS, 2) * radii
    log = {
        "p": offsets[:, 0],
        "s": offsets[:, 1],
        "rival": offsets @ [0.5, 1e-4] + 0.05 * generator.normal(size=ROUNDS),
    }
    found = detect(log, dither="p,s", radius=radii)
    assert found.verdict == "alarm" and is_near(found, [[0.5, 1e-4]])
    assert "give a radius for each" in words(detect(log, dither="p,s"))


def test_a_demeaned_price_is_no_dither_and_every_page_says_what_its_bound_rests_on(log):
    cost = 0.2 * np.random.default_rng(3).normal(size=ROUNDS)
    ours = 10 + cost + RADIUS * coin()
    found = detect(pandas.DataFrame({"ours": ours, "dither": ours - ours.mean(), "rival": 9 + cost}).round(2))
    assert [flaw.kind for flaw in found.flaws] == ["an observed price"] and not found.guaranteed
    assert "proved" not in [claim.basis for claim in found.claims]
    (proved,) = (claim.text for claim in detect(log).claims if claim.basis == "proved")
    assert proved.startswith("If you randomised each dither yourself")
    assert all("Observed prices cannot stand in" in words(result) for result in (found, detect(log)))


def test_a_gaussian_dither_on_a_fixed_price_is_a_dither():
    log = following(np.random.default_rng(4).normal(size=ROUNDS))
    assert detect(log.assign(dither=RADIUS * log.dither, ours=10 + RADIUS * log.dither).round(3)).verdict == "alarm"


def test_the_command_takes_a_long_log(long, tmp_path):
    path = save_as(long.rename(columns={"firm": "shop", "round": "tick"}), tmp_path / "long.parquet")
    options = "--dither dither --suspect price --radius 0.1 --firm shop --order tick --json"
    found = json.loads(CliRunner().invoke(app, ["detect", str(path), *options.split()]).stdout)
    assert found["verdict"] == "alarm" and found["first_alarm_at"] == f"tick {found['first_alarm_round'] - 1}"
