"""The `cajole` command. Each command is a thin call into the Python API, imported only when it runs."""

from cajole.cli.commands import app


def main() -> None:
    app(prog_name="cajole")
