"""The installer's steps in a Windows Python: windows_installer.py PLUGIN PROFILE [WHEELS]

QGIS for Windows is not at hand, so this takes the steps that `install` takes inside it. Without
WHEELS it prints the advice for installing offline.
"""

# ruff: noqa: T201

import sys
from pathlib import Path


def main(plugin, profile, wheels=None):
    sys.path.insert(0, plugin)
    from sdm_engine import Progress
    from sdm_engine.self_test import self_test
    from sdm_qgis.dependencies import missing, projections
    from sdm_qgis.dependencies.interpreter import find_interpreter
    from sdm_qgis.dependencies.pip import Pip
    from sdm_qgis.dependencies.plan import make_plan
    from sdm_qgis.dependencies.store import Store, qgis_path
    from sdm_qgis.dependencies.trial import run_trial

    progress, store, plan = Progress(print, print), Store(profile), make_plan(qgis_path())
    print("Missing before:", *missing())
    if not wheels:
        print(plan.offline_advice())
        return
    python = find_interpreter(progress)
    store.folder.mkdir(parents=True)
    with store.staging() as staged:
        print("Installed:", *Pip(python, plan, Path(wheels), {}).install(staged, progress))
        run_trial(python, [staged], progress)
    projections.guard()
    store.activate()
    self_test(progress, False)
    print("Missing after:", *missing())


if __name__ == "__main__":
    main(*sys.argv[1:])
