"""Options of the table formats."""

from tbbridge.formats.conventions.options import ENCODING, STEP, TIME, TIMEZONE
from tbbridge.options import Option

WIDE = Option("wide", "Write a column per tag and a row per step, not a row per point.", type=bool)

DELIMITER = Option("delimiter", "What separates cells: a character, tab or space. Default: detected.", metavar="CHAR")
DECIMAL = Option("decimal", "The decimal mark of a table's numbers. Default: detected.", choices=("point", "comma"))
DATE_ORDER = Option("date_order", "Whether 01/02/2024 has the day or the month first.", choices=("dmy", "mdy"))

#: What `runs_of` honours.
AXIS_OPTIONS = (STEP, TIME, TIMEZONE, DATE_ORDER)
TEXT_OPTIONS = (*AXIS_OPTIONS, ENCODING, DECIMAL)
