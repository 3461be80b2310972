"""A figure as a file for publication: its text stays text, and its bytes are the same each time."""

import io
import threading
from typing import Any

import numpy as np

# Without a date, which would differ between runs.
FORMATS: dict[str, dict[str, str | None]] = {
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
    "png": {"Software": None},
}
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "sdm", "pdf.fonttype": 42}
_PRINT_DPI = 300
_MOST_MARKS = 1500
# matplotlib takes the style only from its global settings.
_styling = threading.Lock()


def figure_bytes(figure: Any, kind: str, **metadata: str) -> bytes:
    """The figure in one of the `FORMATS`. Crowds of dots or cells become an image within it."""
    import matplotlib

    crowds = [item for axes in figure.axes for item in _crowds(axes) if not item.get_rasterized()]
    buffer = io.BytesIO()
    try:
        for item in crowds:
            item.set_rasterized(True)
        with _styling, matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
            figure.savefig(buffer, format=kind, dpi=_PRINT_DPI, metadata=FORMATS[kind] | metadata)
    finally:
        for item in crowds:
            item.set_rasterized(False)
    return buffer.getvalue()


def screen_bytes(figure: Any) -> bytes:
    """The figure as a PNG at its own resolution."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", metadata=FORMATS["png"])
    return buffer.getvalue()


def _crowds(axes: Any) -> list[Any]:
    """The layers of dots and cells, if together they would make a drawing program slow."""
    counts = {line: len(line.get_xydata()) for line in axes.lines if line.get_linestyle() == "None"}
    counts |= {
        item: max(len(item.get_offsets()), np.size(item.get_array())) for item in axes.collections
    }
    crowded = sum(counts.values()) > _MOST_MARKS
    return [item for item, count in counts.items() if crowded and count > 20]
