#!/usr/bin/env -S ${PEERS_HOME}/venv/bin/python -B
"""Reads the lines that `bench/run --peer all` printed, and prints their chart as SVG."""

import json
import sys

from matplotlib import pyplot

NAMES = {
    "whip": "whip",
    "dbos": "DBOS",
    "langgraph": "LangGraph",
    "restate": "Restate",
    "temporal": "Temporal",
}
LIMIT_SECONDS = 60


def main() -> None:
    results = [json.loads(line) for line in sys.stdin]
    pyplot.rcParams["svg.fonttype"] = "none"
    figure, panels = pyplot.subplots(
        1, len(results), figsize=(10, 2.2), sharey=True, squeeze=False, layout="constrained"
    )
    for panel, result in zip(panels[0], results, strict=True):
        seconds = [result[key] for key in NAMES]
        widths = [each or LIMIT_SECONDS for each in seconds]
        bars = panel.barh(list(NAMES.values()), widths, color=["#d9480f"] + ["#adb5bd"] * 4)
        labels = [f"{each:.3g} s" if each else f"over {LIMIT_SECONDS} s" for each in seconds]
        panel.bar_label(bars, labels, padding=3)
        panel.set(title=result["work"], xticks=[], xlim=(0, 1.5 * max(widths)))
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    panels[0][0].invert_yaxis()
    figure.savefig(sys.stdout, format="svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
