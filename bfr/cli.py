"""The command line."""

import argparse
import logging
import sys
from collections.abc import Sequence
from typing import NoReturn, get_args

import bfr
from bfr_core.settings import LAYERS, SPATIAL_LAYERS, Method, Until

LAYER_HELP = {
    "buildings": "footprints, with id, height and floors if you have them",
    "pois": "points of interest, with category and name",
    "parcels": "land-use polygons, with category",
    "roads": "road lines, with category",
    "labels": "known types: a table with id and label",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"bfr: {message}. See `{self.prog} --help`.\n")


def parser() -> Parser:
    top = Parser(prog="bfr", description=bfr.__doc__)
    top.add_argument("--version", action="version", version=f"bfr {bfr.__version__}")
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    run = _command(commands, "run", "Type every building.", LAYERS)
    run.add_argument("--method", choices=get_args(Method), help="default: best")
    run.add_argument("--until", choices=get_args(Until), help="stop after this stage")
    run.set_defaults(action=bfr.run)

    pois = _command(commands, "pois", "Type gates and building numbers by their names.", ("pois", "roads"))
    pois.add_argument("--method", choices=("best", "beijing"), help="default: best")
    pois.set_defaults(action=bfr.run_pois)
    return top


def _command(commands: argparse._SubParsersAction, name: str, purpose: str, layers: Sequence[str]) -> Parser:
    command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
    command.add_argument("config", nargs="?", metavar="CONFIG.toml", help="a run file; flags override it")
    command.add_argument("--out", metavar="DIR", help="the run folder")
    command.add_argument("--scheme", metavar="S", help="seven, four, six, labels, or a CSV of kind and class")
    command.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="any setting, such as training.seed=1"
    )
    for layer in layers:
        group = command.add_argument_group(layer)
        group.add_argument(f"--{layer}", metavar="FILE", help=LAYER_HELP[layer])
        if layer in SPATIAL_LAYERS:
            group.add_argument(f"--{layer}-crs", metavar="CRS", help="overrides the file's own")
        else:
            group.add_argument(f"--{layer}-encoding", metavar="NAME", help="default: UTF-8")
    return command


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(parser().parse_args(arguments))
    action = options.pop("action")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("bfr").setLevel(logging.INFO)
    try:
        for assignment in options.pop("set"):
            key, equals, value = assignment.partition("=")
            if not equals:
                raise bfr.InputError(f"--set takes KEY=VALUE, not {assignment!r}.")
            options[key.strip()] = value.strip()
        print(action(**options).summary())
    except bfr.InputError as error:
        print(f"bfr: {error}", file=sys.stderr)
        return 2
    return 0
