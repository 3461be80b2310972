import pytest

from scripts.qgis_session import start_qgis


@pytest.fixture
def qgis():
    core = pytest.importorskip("qgis.core", reason="it needs QGIS, which this Python lacks")
    start_qgis()
    return core
