"""Figures as files for publication, and on a user's own axes."""

import shutil
import subprocess
import zipfile

import numpy as np
import pandas as pd
import pytest
from defusedxml import ElementTree
from matplotlib.figure import Figure

import sdm_engine as sdm
from sdm_engine.maps.range_change import LOST
from sdm_engine.report.drawing import new_plot

SVG = "{http://www.w3.org/2000/svg}"


def texts_in(svg):
    return ["".join(item.itertext()) for item in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def test_a_zipped_report_holds_every_figure_and_is_reproducible(model, tmp_path):
    for name in "a.zip", "b.ZIP", "c.html":
        sdm.explain(model, report=tmp_path / name, bands=False, jackknife=False, shuffles=1)
    assert (tmp_path / "a.zip").read_bytes() == (tmp_path / "b.ZIP").read_bytes()
    page = (tmp_path / "c.html").read_text(encoding="utf-8")
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        archive.extractall(tmp_path)
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == page
    for kind in "svg", "pdf", "csv":
        assert len(list(tmp_path.glob(f"figures/*.{kind}"))) == page.count("<figure>") == 4
    first = tmp_path / "figures" / "01_importance"
    assert "Loss of held-out AUC" in texts_in(first.with_suffix(".svg").read_bytes())
    assert b"/Type3" not in first.with_suffix(".pdf").read_bytes()
    if not shutil.which("pdftotext"):
        pytest.skip("reading the PDF's text needs pdftotext, which comes with QGIS's environment")
    assert b"Loss of held-out" in subprocess.check_output(["pdftotext", f"{first}.pdf", "-"])


@pytest.mark.parametrize("count", [100, 20_000])
def test_only_crowds_of_dots_become_an_image(count, tmp_path):
    _, axes = new_plot(3, 3)
    dots = axes.scatter(*np.random.default_rng(0).random((2, count)))
    axes.set_title("<b> & co")
    sdm.save_figure(axes, tmp_path / "a.svg")
    svg = (tmp_path / "a.svg").read_bytes()
    assert (b"<image" in svg) == (count > 100) and svg.count(b"<use") < 200
    assert "<b> & co" in texts_in(svg) and not dots.get_rasterized()


def test_a_model_and_its_explanation_draw_their_own_numbers(model):
    found = sdm.explain(model, bands=False, jackknife=False, shuffles=1)
    figure, name = Figure(), model.sample.names[1]
    bars, curve, roc = figure.subplots(1, 3)
    assert found.plot(ax=bars) is bars
    assert [bar.get_width() for bar in bars.patches] == found.table["permutation_loss"].tolist()
    assert sdm.plot(model, "responses", curve, variable=name) is curve
    rug, line = curve.lines[:2]
    expected = found.curves.query("variable == @name and model == 'ensemble'")
    assert line.get_ydata() == pytest.approx(expected["score"].to_numpy())
    assert rug.get_xdata().max() == model.sample.values[model.sample.present, 1].max()
    x, y = sdm.plot(model, ax=roc).lines[1].get_xydata().T
    held = model.held_out
    present = model.sample.present[held.rows]
    auc = np.mean(held.consensus[present, None] > held.consensus[~present])
    assert abs(np.diff(x) @ (y[1:] + y[:-1]) / 2) == pytest.approx(auc, abs=0.01)
    assert figure.axes == [bars, curve, roc] and not figure.legends
    count = len(model.sample.names)
    assert all(axes.lines for axes in found.plot("responses", Figure().subplots(1, count)))
    assert len(found.plot("responses")) == count
    assert sdm.plot(model, "importance")._repr_png_().startswith(b"\x89PNG")


def test_a_forecast_draws_its_losses_and_its_map(model, example, tmp_path):
    forecast = sdm.project_scenarios(model, list(example.futures[:2]), tmp_path)
    periods, axes = pd.DataFrame(forecast.periods), forecast.plot("loss")
    assert [bar.get_width() for bar in axes.patches] == periods["lost_share"].tolist()
    ends = np.array(axes.collections[0].get_segments())[:, :, 0]
    assert ends == pytest.approx(periods[["lost_share_low", "lost_share_high"]].to_numpy())
    scenario = pd.DataFrame(forecast.scenarios).iloc[0]
    classes = sdm.plot(forecast, scenario=scenario["scenario"]).images[0].get_array().filled(0)
    lost, kept = (classes == LOST).sum(), (classes == 3).sum()
    assert lost / (lost + kept) == pytest.approx(scenario["lost_share"], abs=0.02)


def test_wrong_requests_get_our_own_errors(model, tmp_path):
    for arguments, choice, message in [
        (([1],), {}, "Cannot draw a list"),
        ((model, "rock"), {}, "choose one of roc"),
        ((model, "roc", Figure()), {}, "ax is a Figure"),
        ((model, "roc"), {"variable": "a"}, "takes no variable"),
        ((model, "responses", Figure().subplots()), {}, "give axes for each"),
    ]:
        with pytest.raises(sdm.InputError, match=message):
            sdm.plot(*arguments, **choice)
    with pytest.raises(sdm.OutputError, match=r"use \.svg"):
        sdm.save_figure(Figure(), tmp_path / "a.doc")
