"""Draws the README's chart from `make bench ARGS='--peer --json'`, read on standard input."""

import json
import sys

import matplotlib
from matplotlib.figure import Figure

from tests.support.flows import ROOT

_PANELS = {
    "runs/s": "Agent runs a second",
    "webhooks accepted/s": "Webhooks accepted a second",
    "CPU ms a run": "CPU for a run, in ms",
}

if __name__ == "__main__":
    columns = json.load(sys.stdin)["figures"]
    del columns["Sabar / best"]
    matplotlib.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "sabar"}
    figure = Figure((9, 1.9), layout="constrained")
    for axes, (name, title) in zip(
        figure.subplots(1, 3, sharey=True), _PANELS.items(), strict=True
    ):
        values = [each[name] for each in columns.values()]
        bars = axes.barh([*columns], values, color=["#2563eb", "#9ca3af", "#9ca3af"])
        axes.bar_label(bars, fmt="{:,.0f}", padding=3)
        axes.set(title=title, xticks=[], xlim=(0, 1.2 * max(values)), ylim=(2.6, -0.6))
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(ROOT / "docs/images/performance.svg", metadata={"Date": None, "Creator": None})
