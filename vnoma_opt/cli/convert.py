"""The command `convert`."""

from argparse import ArgumentParser, Namespace

import vnoma_opt
from vnoma_opt.cli import arguments
from vnoma_opt.core.files import require_writable
from vnoma_opt.reporting.text import counted, printable

# Each option's value and its help.
_OPTIONS = {
    "time_weight": ("W", "what a second of delay costs (default: 0)"),
    "energy_weight": ("W", "what a joule costs (default: 1)"),
    "local_cpu_hz": ("HZ", "every vehicle can run its task at this clock; 0: none can"),
    "energy_coeff": ("K", "a vehicle's joules for a cycle, over its clock squared"),
    "power_levels": ("N", "each upload chooses among N equal steps up to its power"),
    "drop_cost": ("C", "every task can be dropped at this cost"),
}


def add_convert(parser: ArgumentParser) -> None:
    """Turn a noma or edge-cloud instance into a mec instance."""
    parser.set_defaults(run=_convert)
    parser.add_argument(
        "instance", metavar="INSTANCE", help="a .json(.gz) file, or a name from `suite`"
    )
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help=".json or .json.gz")
    for name, (value, meaning) in _OPTIONS.items():
        flag = "--" + name.replace("_", "-")
        parser.add_argument(flag, type=arguments.quantity(name), metavar=value, help=meaning)


def _convert(given: Namespace) -> int:
    require_writable(given.output, (given.instance,))
    options = {name: value for name in _OPTIONS if (value := vars(given)[name]) is not None}
    instance = vnoma_opt.convert(given.instance, **options)
    vnoma_opt.save(instance, given.output)
    slots = counted(len(instance.slots), "slot")
    print(printable(f"wrote {given.output}: {instance.name}, {slots}"))
    return 0
