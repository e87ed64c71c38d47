"""Arguments that several commands take."""

import re
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Sequence
from typing import Any

from vnoma_opt.core.errors import InputError
from vnoma_opt.core.limits import DEFAULT_GAP, DEFAULT_TIME_LIMIT_S
from vnoma_opt.core.units import NUMBER, in_base_units

_RANGE = re.compile(rf"({NUMBER}) *\.\. *({NUMBER})")
_COMMA_IN_A_NUMBER = re.compile(
    r"""[+-]?(
        0?,\d+(e[+-]?\d+)?             # 0,25
      | [\d.]+,0\d*(e[+-]?\d+)?        # 1,05 and 1,000
      | \d,\d+e[+-]?\d+                # 1,6e7
      | \d+(,\d{3})*,0\d\d(,\d{3})*(\.\d+)?  # 1,500,000
    )""",
    re.VERBOSE | re.IGNORECASE,
)


def add_instance(parser: ArgumentParser) -> None:
    parser.add_argument(
        "instance", metavar="INSTANCE", help="a .json(.gz) file, or a name from `suite`"
    )
    add_problem(parser)


def add_problem(parser: ArgumentParser) -> None:
    parser.add_argument("--problem", metavar="FILE.py", help="your own problem, or a variant")


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON document instead")


def add_seed(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")


def add_set(parser: ArgumentParser, meaning: str) -> None:
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=meaning)


def quantity(name: str) -> Callable[[str], float]:
    """The type of a flag that takes a number, with or without a unit of the field `name`."""

    def number(text: str) -> float:
        try:
            return float(in_base_units(name, text))
        except InputError as error:
            raise ArgumentTypeError(str(error).removeprefix(f"{name}: ")) from None

    return number


def add_time_limit(parser: ArgumentParser, covers: str = "for the whole instance") -> None:
    parser.add_argument(
        "--time-limit",
        type=quantity("time_limit_s"),
        default=DEFAULT_TIME_LIMIT_S,
        metavar="S",
        help=f"seconds {covers} (default: %(default)g)",
    )


def add_scoring(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--gap",
        type=float,
        default=DEFAULT_GAP,
        metavar="G",
        help="the relative gap that counts as optimal (default: %(default)g)",
    )
    add_time_limit(parser)
    parser.add_argument("--jobs", type=int, metavar="N", help="processes (default: every core)")
    parser.add_argument(
        "--no-reference",
        dest="reference",
        action="store_false",
        help="skip the exact solve that gives another solver's decision its gap",
    )
    add_json(parser)


def settings(pairs: Sequence[str], ranges: bool = False) -> dict[str, Any]:
    """`--set` pairs. A value is a number, true, false, text, or several between commas.

    With `ranges`, they are a generator's: `LOW..HIGH` is a pair too, and units are converted.
    """
    parsed: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        key = key.strip().lower().replace("-", "_")
        if not (equals and key):
            raise InputError(f"--set {pair}: expected KEY=VALUE")
        if key in parsed:
            raise InputError(f"--set {key}: is given twice")
        if _COMMA_IN_A_NUMBER.fullmatch(text.strip()):
            several = "a range as LOW..HIGH" if ranges else "a list as [A,B]"
            raise InputError(
                f"--set {pair}: the comma can be read in two ways; write a number without commas, "
                f"such as 0.25 or 1000, and {several}"
            )
        if ranges and (ends := _RANGE.fullmatch(text.strip())):
            text = ",".join(ends.groups())
        values = [_value(part.strip()) for part in text.strip("[]() ").split(",")]
        parsed[key] = values if len(values) > 1 or "[" in text else values[0]
    return {key: in_base_units(key, each) for key, each in parsed.items()} if ranges else parsed


def _value(text: str) -> Any:
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return {"true": True, "false": False, "null": None}.get(text.lower(), text)
