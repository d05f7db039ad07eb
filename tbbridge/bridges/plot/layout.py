"""Where panels and legend go, in inches. Plain arithmetic is far quicker than matplotlib's layout engines."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from tbbridge.bridges.plot.options import PictureOptions
from tbbridge.wording import text_width

FONT_SIZE, TITLE_SIZE = 9, 10
LETTER_WIDTH = 0.62 * FONT_SIZE / 72
_LEGEND_ROW = 1.55 * FONT_SIZE / 72
_LEGEND_KEY = 0.6
_LEFT, _RIGHT, _TOP, _BOTTOM = 0.62, 0.18, 0.36, 0.5
_HEADING = 0.36
_USUAL_DPI = 150
_MOST_PIXELS = 60e6


class Grid(NamedTuple):
    """The rows and columns of panels, and how many letters fit in a title or a legend's label."""

    rows: int
    columns: int
    panel_width: float
    panel_height: float

    @classmethod
    def of(cls, panels: int, picture: PictureOptions) -> Grid:
        columns = panels if panels <= 3 else math.ceil(math.sqrt(panels))
        usual = (7.0, 4.2) if panels == 1 else (4.8, 3.2) if columns == 2 else (4.0, 2.8)
        return cls(math.ceil(panels / columns), columns, *(picture.panel_size or usual))

    @property
    def width(self) -> float:
        return self.columns * self.panel_width

    @property
    def title_letters(self) -> int:
        return int((self.panel_width - _LEFT - _RIGHT) / LETTER_WIDTH * FONT_SIZE / TITLE_SIZE)

    @property
    def label_letters(self) -> int:
        return min(int((self.width - _LEGEND_KEY) / LETTER_WIDTH), 60)


class Layout:
    """The figure's height and resolution, and each panel's place. The legend lies below the panels."""

    def __init__(self, grid: Grid, labels: Sequence[str], has_heading: bool) -> None:
        self.grid = grid
        entry_width = _LEGEND_KEY + LETTER_WIDTH * max(map(text_width, labels), default=0)
        self.legend_columns = max(int(grid.width / entry_width), 1)
        self._legend_height = math.ceil(len(labels) / self.legend_columns) * _LEGEND_ROW + (0.12 if labels else 0)
        self.height = self._legend_height + grid.rows * grid.panel_height + (_HEADING if has_heading else 0)
        self.heading_y = 1 - 0.12 / self.height
        self.dpi = min(_USUAL_DPI, int(math.sqrt(_MOST_PIXELS / (grid.width * self.height))))

    def box(self, panel: int) -> tuple[float, float, float, float]:
        """Left, bottom, width and height of a panel's axes, as fractions of the figure."""
        grid = self.grid
        row, column = divmod(panel, grid.columns)
        return (
            (column * grid.panel_width + _LEFT) / grid.width,
            (self._legend_height + (grid.rows - 1 - row) * grid.panel_height + _BOTTOM) / self.height,
            (grid.panel_width - _LEFT - _RIGHT) / grid.width,
            (grid.panel_height - _TOP - _BOTTOM) / self.height,
        )
