import pandas as pd
from matplotlib.text import Text

from amrstats.plots.risk import waterfall_plot


def test_no_line_crosses_the_figure_of_a_small_step():
    steps = [1.2, -0.03, 0.02, -0.01]
    figure = waterfall_plot(pd.DataFrame({"value": 1, "contribution": steps}, list("abcd")), -1, 15)
    figure.draw_without_rendering()
    wanted = {f"{step:+.2f}" for step in steps}
    labels = [t for t in figure.findobj(Text) if t.get_visible() and t.get_text() in wanted]
    assert {label.get_text() for label in labels} == wanted
    for line in figure.axes[0].lines:
        x = line.get_window_extent().x0
        assert not any(label.get_window_extent().containsx(x) for label in labels)
