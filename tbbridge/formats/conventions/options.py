"""Options that mean the same for text logs and tables."""

from tbbridge.options import Option

STEP = Option("step", "The column or printed name that holds the step.", metavar="NAME")
TIME = Option("time", "The column that holds the wall time.", metavar="NAME")
TIMEZONE = Option(
    "timezone", "Zone of dates that name none: Asia/Shanghai, +08:00 or local. Default: UTC.", metavar="ZONE"
)
ENCODING = Option("encoding", "Encoding of text files, such as gbk or cp1251. Default: detected.", metavar="NAME")
