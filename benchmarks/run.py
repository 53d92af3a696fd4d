"""Print the benchmark table: `python benchmarks/run.py [NAME ...]`, where each name is a `bench_NAME.py` here."""

import importlib
import sys
from pathlib import Path


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def main(names: list[str]) -> None:
    found = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    print("| job | cajole | baseline | ratio | target |\n|---|---|---|---|---|")
    for name in names or found:
        for row in importlib.import_module(f"bench_{name}").rows():
            baseline = ratio = target = ""
            if row.baseline is not None:
                baseline = f"{row.baseline_name}: {figure(row.baseline)} {row.unit}"
                ratio = figure(row.baseline / row.cajole)
                if row.target:
                    target = f"{row.target:.3g}" + ("" if row.baseline / row.cajole >= row.target else " (missed)")
            print(f"| {row.job} | {figure(row.cajole)} {row.unit} | {baseline} | {ratio} | {target} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
