"""Run inside QGIS's main program by test_first_kernel.py; it writes what it saw to $SDM_SEEN."""

import json
import os
import sys
import traceback
from pathlib import Path

from qgis.core import QgsProcessingException, QgsProcessingFeedback

HERE = Path(os.environ["SDM_SEEN"]).parent
# A compiler that works in a plain Python, but is killed in QGIS's own program, as on macOS.
KILLED_IN_QGIS = """import os
def njit(function, **flags):
    if "qgis" in os.path.basename(os.readlink("/proc/self/exe")):
        os.kill(os.getpid(), 9)
    return function
"""


def run_a_tool():
    import processing

    feedback = QgsProcessingFeedback()
    try:
        processing.run("sdm:samplesize", {"TARGET_SE": 0.02}, feedback=feedback)
        error = ""
    except QgsProcessingException as caught:
        error = str(caught)
    return {"tried": "separate program" in feedback.textLog(), "error": error}


def checks():
    seen = {"tried at start": "species_distribution.sdm_qgis.dependencies.trial" in sys.modules}
    (HERE / "numba.py").write_text(KILLED_IN_QGIS)
    sys.path.insert(0, str(HERE))
    seen["killed"] = run_a_tool()
    seen["killed again"] = run_a_tool()
    sys.path.remove(str(HERE))
    seen["loaded here"] = "numba" in sys.modules
    seen["repaired"] = run_a_tool()
    # As in the next QGIS.
    sys.modules["species_distribution.sdm_qgis.dependencies.first_kernel"]._errors.clear()
    seen["remembered"] = run_a_tool()
    return seen


try:
    Path(os.environ["SDM_SEEN"]).write_text(json.dumps(checks()))
except Exception:
    traceback.print_exc(file=sys.__stderr__)
os._exit(0)
