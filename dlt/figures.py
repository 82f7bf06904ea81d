"""The figure that a plot makes when it is given no axes."""

from matplotlib.axes import Axes

FIGURE_INCHES = (6.4, 4.8)


def axes(ax: Axes | None) -> Axes:
    """`ax`, or the axes of a new figure."""
    if ax is None:
        from matplotlib import pyplot  # slow to load, and saving a picture does without it

        ax = pyplot.figure(figsize=FIGURE_INCHES, layout="constrained").add_subplot()
    return ax
