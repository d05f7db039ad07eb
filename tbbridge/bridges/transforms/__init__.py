"""The one plan of options: for the commands that read curves, for copies and for edits."""

from tbbridge.bridges.transforms.options import OPTIONS
from tbbridge.bridges.transforms.plan import Plan
from tbbridge.bridges.transforms.stage import Matches

__all__ = ["OPTIONS", "Matches", "Plan"]
