"""What the sweep's rows show: growth, the slowest tools and the gaps between interfaces."""

from pathlib import Path

import pandas as pd

from benchmarks.tables import megabytes, seconds, show

# Ten times the job may cost this much more, which leaves room for sorting and for noise.
MOST_GROWTH = 15
# Smaller differences between two runs are noise.
_NOISE = {"cpu_seconds": {"api": 0.05, "qgis": 0.3}, "peak_megabytes": {"api": 30, "qgis": 30}}
_NOISY_SHARE = 0.3
_LISTED = 5


def growth(counts: pd.Series, costs: pd.Series, noise: float) -> float:
    """The tenfold job's cost over the usual one's, both net of start-up: 10 is linear.

    Start-up is where the line through the small and the usual job meets a size of 0.
    """
    step = counts["usual"] - counts["small"]
    usual = (costs["usual"] - costs["small"]) * counts["usual"] / step if step else costs["usual"]
    return 1 + max(costs["tenfold"] - costs["usual"], 0) / max(
        usual, noise, _NOISY_SHARE * costs["usual"]
    )


def summarise(path: Path) -> None:
    """A later row replaces an earlier one for the same run."""
    rows = pd.read_csv(path).drop_duplicates(["case", "interface", "size"], keep="last")
    lines = []
    for (case, interface), runs in rows.set_index("size").groupby(["case", "interface"]):
        if len(runs) == 3:
            rates = [growth(runs["count"], runs[cost], _NOISE[cost][interface]) for cost in _NOISE]
            times = [seconds(runs.cpu_seconds[size]) for size in ("small", "usual", "tenfold")]
            flag = "faster than the job" if max(rates) > MOST_GROWTH else ""
            peak = megabytes(runs.peak_megabytes["tenfold"] * 1e6)
            lines.append([case, interface, *times, peak, *(f"{rate:.1f}×" for rate in rates), flag])
    header = ["Case", "Through", "Small", "Usual", "Tenfold", "Peak", "Time", "Memory", ""]
    show("CPU time, and growth from the usual size to ten times that", header, lines)

    slowest = rows.sort_values("cpu_seconds", ascending=False).drop_duplicates("case")[:_LISTED]
    lines = [
        [r.case, r.interface, f"{r.count:,}", seconds(r.cpu_seconds)] for r in slowest.itertuples()
    ]
    show("The slowest", ["Case", "Through", "Size", "CPU time"], lines)

    times = rows.pivot(index="case", columns=["size", "interface"], values="cpu_seconds")
    if {(size, way) for size in ("small", "tenfold") for way in ("api", "qgis")} <= set(times):
        added = (times["tenfold"] - times["small"]).dropna()
        worst = added.loc[(added.qgis - added.api).nlargest(_LISTED).index]
        lines = [[r.Index, seconds(r.api), seconds(r.qgis)] for r in worst.itertuples()]
        show("The widest gaps, as tenfold less small", ["Case", "API", "qgis_process"], lines)
