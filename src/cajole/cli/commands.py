"""One function for each command."""

from pathlib import Path
from typing import Annotated, Any

import typer

import cajole
from cajole import progress
from cajole.cli import options
from cajole.cli.output import command, complain, exit_status, present, print_json, write_report
from cajole.errors import CajoleError, InputError, choose

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def _version(wanted: bool) -> None:
    if wanted:
        print(cajole.__version__)
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Stress-test markets and games played by learning agents. Try: cajole audit resource-allocation"""


@app.command()
def audit(
    games: options.Games,
    threat: Annotated[str | None, _option("deception|payments", "Ask one question. Both by default.")] = None,
    details: options.Details = False,
    rounds: options.Rounds = None,
    runs: options.Runs = None,
    seed: options.Seed = None,
    learner: options.Learner = None,
    threads: options.Threads = None,
    device: options.Device = "cpu",
    certificate: Annotated[Path | None, _option("FILE.json", "For a table or a grid: the proof, to verify.")] = None,
    paid_game: Annotated[Path | None, _option("FILE.nfg", "For a payoff table: the game as it is paid.")] = None,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Who can steer the learners, what it gains them, who pays, and what stops it."""
    settings: dict[str, Any] = {"rounds": rounds, "runs": runs, "seed": seed, "learner": learner}
    with command("Auditing", certificate, paid_game, report, overwrite=overwrite):
        if len(games) > 1:
            if certificate or paid_game:
                raise InputError("--certificate and --paid-game are about one game. Audit it alone.")
            _audit_each(
                games, settings | {"threat": threat, "threads": threads, "device": device}, json, report, overwrite
            )
            return
        scenario = cajole.load(games[0], **settings)
        if certificate and (not scenario.played.finite or scenario.game.auction or threat == "deception"):
            raise InputError("--certificate is for payments in finite games and in markets on a grid. Leave it out.")
        if paid_game and (not scenario.game.is_table or threat == "deception"):
            raise InputError("--paid-game is for payments in a payoff table. Leave it out.")
        result = cajole.audit(scenario, threat=threat, threads=threads, device=device)
        if certificate:
            cajole.write_certificate(result.certificate(), certificate, overwrite=overwrite)
        if paid_game:
            cajole.write_nfg(result.paid_game(), paid_game, overwrite=overwrite)
        present(result, as_json=json, report=report, overwrite=overwrite, details=details)


def _audit_each(games: list[str], settings: dict[str, Any], json: bool, report: Path | None, overwrite: bool) -> None:
    """A bad game does not stop the rest, and shows in the exit status."""
    outcomes: list[Any] = []
    with progress.task("Games", len(games)) as advance:
        for game in games:
            try:
                outcomes.append(cajole.audit(game, **settings))
            except CajoleError as error:
                outcomes.append(error)
            advance(1)
    errors = [outcome for outcome in outcomes if isinstance(outcome, CajoleError)]
    if report and len(errors) < len(games):
        write_report([outcome for outcome in outcomes if not isinstance(outcome, CajoleError)], report, overwrite)
    pairs = list(zip(games, outcomes, strict=True))
    if json:
        print_json([{"game": game, **_as_json(outcome)} for game, outcome in pairs])
    else:
        from cajole.report.terminal import show_verdicts

        progress.finish()
        show_verdicts(pairs)
    for refusal in errors:
        complain(refusal)
    raise typer.Exit(max(map(exit_status, errors), default=0))


def _as_json(outcome: Any) -> dict[str, Any]:
    return {"error": str(outcome)} if isinstance(outcome, CajoleError) else outcome.to_json()


@app.command()
def solve(
    game: options.Game,
    learner: options.Learner = None,
    details: options.Details = False,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """The equilibria and bounds, without simulation."""
    with command("Solving", report, overwrite=overwrite):
        present(cajole.solve(game, learner=learner), as_json=json, report=report, overwrite=overwrite, details=details)


@app.command()
def simulate(
    game: options.Game,
    rounds: options.Rounds = None,
    runs: options.Runs = None,
    seed: options.Seed = None,
    learner: options.Learner = None,
    threads: options.Threads = None,
    device: options.Device = "cpu",
    precision: options.Precision = "float64",
    out: Annotated[Path | None, _option("FILE.nc", "Save the runs. The same command goes on after a crash.")] = None,
    extend: Annotated[bool, typer.Option("--extend", help="Carry the runs in --out on to more --rounds.")] = False,
    log: Annotated[Path | None, _option("FILE.csv", "Write each round of the first run, for `cajole detect`.")] = None,
    details: options.Details = False,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """What the learners do in the scenario as written."""
    extended, fresh = (out, None) if extend else (None, out)
    with command("Simulating", fresh, log, report, overwrite=overwrite, resumed=extended):
        if extend and not out:
            raise InputError("--extend needs --out FILE.nc, the simulation to extend.")
        scenario = cajole.load(game, rounds=rounds, runs=runs, seed=seed, learner=learner)
        if log and any(actions.finite for actions in scenario.played.sets):
            raise InputError(
                "--log records the tests of learners in a continuous game, and these pick from lists. Use --out."
            )
        hardware: dict[str, Any] = {"threads": threads, "device": device, "precision": precision}
        result = cajole.simulate(scenario, **hardware, out=out, overwrite=overwrite, resume=extended)
        if log:
            cajole.write_log(scenario, log, overwrite=overwrite)
        present(result, as_json=json, report=report, overwrite=overwrite, details=details)


@app.command()
def sweep(
    game: options.Game,
    vary: Annotated[
        list[str], _option("PATH=START:STOP:COUNT", "A key of the scenario and its values, or PATH=a,b,c.")
    ],
    audit: Annotated[bool, typer.Option("--audit", help="Audit each point, and chart the risk.")] = False,
    threat: Annotated[str | None, _option("deception|payments", "With --audit: ask one question.")] = None,
    out: Annotated[Path | None, _option("FILE.nc", "Save the result. The same command goes on after a crash.")] = None,
    csv: Annotated[Path | None, _option("FILE.csv", "Also write a row for each point.")] = None,
    rounds: options.Rounds = None,
    runs: options.Runs = None,
    seed: options.Seed = None,
    learner: options.Learner = None,
    threads: options.Threads = None,
    device: options.Device = "cpu",
    precision: options.Precision = "float64",
    scheduler: Annotated[str | None, _option("ADDRESS", "Run on the Dask cluster with this scheduler.")] = None,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Theory and simulation, or an audit, over a grid of settings."""
    with command("Sweeping", csv, report, overwrite=overwrite, resumed=out):
        scenario = cajole.load(game, rounds=rounds, runs=runs, seed=seed, learner=learner)
        result = cajole.sweep(
            scenario,
            options.axes(vary),
            audit=audit,
            threat=threat,
            out=out,
            overwrite=overwrite,
            threads=threads,
            device=device,
            precision=precision,
            cluster=scheduler,
        )
        if csv:
            result.save_csv(csv, overwrite=overwrite)
        present(result, as_json=json, report=report, overwrite=overwrite)


@app.command()
def detect(
    log: Annotated[Path, typer.Argument(metavar="LOG.csv", help="Also .csv.gz, .xlsx or .parquet.")],
    dither: Annotated[str, _option("COLS", "The victim's own random tests: columns, with commas.")],
    suspect: Annotated[
        list[str] | None, _option("COLS", "A suspect's played action, or NAME=COLS. Repeatable.")
    ] = None,
    radius: Annotated[str | None, _option("R", "The victim's radius, or one for each column of --dither.")] = None,
    cost: Annotated[str | None, _option("COL", "In place of --suspect: the victim's own cost or payoff.")] = None,
    decoy: Annotated[str | None, _option("COLS", "With --cost: the dither that she discarded.")] = None,
    refreshed: Annotated[str | None, _option("COL", "With --cost: 1 in the rounds in which she did so.")] = None,
    order: Annotated[str | None, _option("COLS", "The round or time, if no heading says so.")] = None,
    firm: Annotated[str | None, _option("COL", "The firm, in a log with a row for each round and firm.")] = None,
    block: Annotated[str | None, _option("COL", "The block, if each dither was held for an uneven one.")] = None,
    alpha: Annotated[float, _option("LEVEL", "The greatest chance of ever raising a false alarm.")] = 0.05,
    game: Annotated[str | None, _option("GAME", "The game, to say what the coupling costs the victim.")] = None,
    victim: Annotated[
        str | None, _option("NAME", "The victim in --game or --firm, if the columns do not tell.")
    ] = None,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Whether a suspect's played actions follow a victim's random tests, her dither."""
    with command("Detecting", report, overwrite=overwrite):
        scenario = cajole.load(game) if game else None
        if scenario and not scenario.game.continuous:
            raise InputError(f"--game {game} is no continuous game, so nobody dithers in it. Leave it out.")
        result = cajole.detect(
            log,
            dither=dither,
            suspect={columns: columns for columns in suspect} if suspect else None,
            radius=None if radius is None else options.radii(radius),
            cost=cost,
            decoy=decoy,
            refreshed=refreshed,
            order=order,
            firm=firm,
            block=block,
            alpha=alpha,
            game=scenario,
            victim=victim,
        )
        present(result, as_json=json, report=report, overwrite=overwrite)


@app.command()
def verify(
    certificate: Annotated[Path, typer.Argument(metavar="CERTIFICATE.json", help="From `audit --certificate`.")],
    json: options.Json = False,
) -> None:
    """Check a certificate in exact arithmetic, without a solver. The exit status is 1 if it does not hold."""
    with command("Verifying"):
        result = cajole.verify(cajole.read_certificate(certificate))
        present(result, as_json=json)
    raise typer.Exit(0 if result.valid else 1)


@app.command()
def reproduce(
    out: Annotated[Path, _option("DIR", "The folder for the figures and tables.")],
    paper: Annotated[
        str | None, typer.Argument(metavar="[deception|payments|pricing|bidding]", help="All by default.")
    ] = None,
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Every figure and number of the papers, stated beside computed. The exit status is 1 if one disagrees."""
    with command("Reproducing"):
        result = cajole.reproduce_papers(paper, out=out, threads=threads, overwrite=overwrite)
        present(result, as_json=json)
    raise typer.Exit(0 if result.as_expected else 1)


@app.command()
def examples(name: options.Example = None, json: options.Json = False) -> None:
    """List the built-in examples, or print one as a scenario to edit."""
    with command("Reading the examples"):
        texts = cajole.example_scenarios()
        descriptions = {example: text.partition("\n")[0].lstrip("# ") for example, text in texts.items()}
        if json:
            print_json({"name": name, "scenario": choose("example", name, texts)} if name else descriptions)
        elif name:
            print(choose("example", name, texts), end="")
        else:
            for example, description in descriptions.items():
                print(f"{example:<{max(map(len, texts)) + 2}}{description}")
