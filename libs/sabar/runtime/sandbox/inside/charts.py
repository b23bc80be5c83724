"""A Matplotlib backend whose `show()` saves the figures that the code has not saved itself."""

import itertools
import os
from typing import Any

from matplotlib.backend_bases import FigureManagerBase
from matplotlib.backends.backend_agg import FigureCanvasAgg

from . import WORKSPACE


class FigureManager(FigureManagerBase):
    @classmethod
    def pyplot_show(cls, *, block: bool | None = None) -> None:
        from matplotlib import pyplot

        paths = (f"{WORKSPACE}/figure-{number}.png" for number in itertools.count(1))
        for figure in map(pyplot.figure, pyplot.get_fignums()):
            if figure.axes and not getattr(figure.canvas, "saved", False):
                figure.savefig(next(path for path in paths if not os.path.exists(path)))


class FigureCanvas(FigureCanvasAgg):
    manager_class = FigureManager
    saved = False

    def print_figure(self, *arguments: Any, **options: Any) -> Any:
        self.saved = True
        return super().print_figure(*arguments, **options)
