import io
import warnings

import matplotlib as mpl
import numpy as np
from fontTools.ttLib import TTFont
from matplotlib import font_manager
from PIL import Image

from amrstats.plots.theme import themed


def labelled(label):
    with themed(4, 3) as figure:
        figure.subplots().barh([label], [1])
    return figure


def pixels(figure):
    figure.savefig(file := io.BytesIO(), format="png")
    return np.asarray(Image.open(file).convert("L"))


def test_a_script_that_the_default_font_lacks_takes_an_installed_font(tmp_path, monkeypatch):
    font = TTFont(font_manager.findfont("DejaVu Sans"))
    for record in font["name"].names:
        if record.nameID in (1, 4, 16):
            record.string = "Arial Unicode MS"
    font["cmap"].getBestCmap()[ord("菌")] = "A"
    font.save(tmp_path / "font.ttf")
    own = [f for f in font_manager.fontManager.ttflist if f.name == "DejaVu Sans"]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", own)
    font_manager.fontManager.addfont(tmp_path / "font.ttf")
    with warnings.catch_warnings(action="error"):
        assert (pixels(labelled("菌")) == pixels(labelled("A"))).all()


def test_each_save_lays_the_figure_out_afresh():
    figure = labelled("Ward")
    with mpl.rc_context({"figure.autolayout": True}):
        pixels(figure)
    figure.axes[0].set_yticks([0], ["A ward with a far longer name"])
    drawn = pixels(figure)
    assert figure.axes[0].get_position().x0 > 0.4
    assert drawn[:, :3].min() == 255
