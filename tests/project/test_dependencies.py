"""Installing packages: the real tool and the real pip, on made-up wheels and loopback servers."""

import base64
import importlib
import os
import shutil
import socket
import sys
import threading
import tomllib
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from qgis.core import (
    QgsApplication,
    QgsNetworkAccessManager,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsSettings,
)
from qgis.PyQt.QtCore import QLockFile
from support import ROOT

from scripts.qgis_session import start_qgis
from sdm_engine import Progress, SdmError
from sdm_qgis.dependencies import interpreter, plan, requirements
from sdm_qgis.dependencies.requirements import REQUIRED, Requirement
from sdm_qgis.dependencies.store import Store

MADE_UP = Requirement("sdm-made-up", "sdm_made_up", "1")


def wheel(folder, name, version, *needs, source=""):
    module = name.replace("-", "_")
    about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    info = f"{module}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{module}-{version}-py3-none-any.whl", "w") as file:
        file.writestr(f"{module}/__init__.py", source)
        file.writestr(f"{info}/METADATA", about + "".join(f"Requires-Dist: {n}\n" for n in needs))
        file.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        file.writestr(f"{info}/RECORD", "")


@pytest.fixture
def wheels(tmp_path):
    """The newest release wants a newer numpy, which is there too."""
    folder = tmp_path / "wheels for Zoë"
    folder.mkdir()
    wheel(folder, "sdm-made-up", "1.0", "numpy", "sdm-made-up-part")
    wheel(folder, "sdm-made-up", "2.0", "numpy>=99")
    wheel(folder, "sdm-made-up-part", "3.0")
    wheel(folder, "numpy", "99.0")
    return folder


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def qgis(monkeypatch, closed_port):
    """A QGIS that lacks the made-up package, with pip cut off from every real index."""
    start_qgis()
    import processing

    def own(name):
        return importlib.import_module(f"species_distribution.sdm_qgis.dependencies.{name}")

    installer = own("install")
    for name in ("requirements", "plan", "install"):
        monkeypatch.setattr(own(name), "REQUIRED", (*REQUIRED, MADE_UP))
    for name in [n for n in os.environ if n.startswith("PIP_") or n.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{closed_port}/simple")
    # The self-test is slow and has its own tests.
    trials = []
    monkeypatch.setattr(installer, "run_trial", lambda python, folders, _: trials.append(folders))
    monkeypatch.setattr(installer, "self_test", lambda *_: None)
    store = installer.Store(QgsApplication.qgisSettingsDirPath())

    def install(feedback=None, **parameters):
        plain = {k: str(v) if isinstance(v, Path) else v for k, v in parameters.items()}
        return processing.run("sdm:installdependencies", plain, feedback=feedback)["INSTALLED"]

    def is_untouched():
        return own("requirements").missing() == [MADE_UP.name] and not any(store.folder.glob("*"))

    yield SimpleNamespace(
        own=own, store=store, install=install, trials=trials, is_untouched=is_untouched
    )
    own("store").deactivate()
    sys.modules.pop(MADE_UP.module, None)
    shutil.rmtree(store.folder.parent, ignore_errors=True)


class Feedback(QgsProcessingFeedback):
    def __init__(self, cancel_at=None):
        super().__init__()
        self.cancel_at = cancel_at

    def pushInfo(self, text):
        super().pushInfo(text)
        if self.cancel_at and self.cancel_at in text:
            self.cancel()


def test_the_plugin_and_the_engine_require_the_same():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert list(map(str, REQUIRED)) == project["dependencies"]
    assert requirements.missing() == []


def test_an_old_package_is_missing_and_is_never_replaced(tmp_path, monkeypatch):
    wheel(tmp_path, "pygam", "0.8.0")
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path, "zip")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "pygam", raising=False)
    assert requirements.missing() == ["pygam"]
    with pytest.raises(SdmError, match=r"has pygam 0\.8\.0 .* needs 0\.12"):
        plan.make_plan(sys.path)


def test_pip_is_not_shown_pygams_limit_on_scipy():
    found = plan.Plan.of(["numba", "pygam"], {"scipy": "1.18.1"})
    assert found.alone == ("pygam==0.12.*",) and "pygam" not in str(found.wanted)
    assert found.constraints() == "scipy==1.18.1\n"


def test_installing_adds_only_what_is_missing_and_needs_no_restart(qgis, wheels):
    before = list(sys.path)
    assert qgis.install(WHEELS=wheels) == "sdm-made-up-part==3.0 sdm-made-up==1.0"
    (folder,) = qgis.store.installations()
    assert sys.path == [*before, str(folder)] and qgis.own("requirements").missing() == []
    assert Path(importlib.import_module(MADE_UP.module).__file__).is_relative_to(folder)
    assert not (folder / "numpy").exists()
    assert f"numpy{np.__version__.rpartition('.')[0]}-" in folder.parent.name

    # With nothing missing, pip does not run: its index is closed.
    assert qgis.install() == "" and qgis.trials[-1] == [folder]

    feedback = Feedback()
    assert qgis.install(feedback, WHEELS=wheels, AFRESH=True)
    assert sys.path == [*before, str(folder.with_name("2"))] and "restart" in feedback.textLog()


def test_no_pre_release_is_taken_even_where_a_package_allows_one(qgis, wheels, monkeypatch):
    monkeypatch.setenv("PIP_PRE", "1")
    wheel(wheels, "sdm-made-up", "1.1", "sdm-made-up-part>=2.0rc1")
    wheel(wheels, "sdm-made-up", "1.2b1")
    for version in ("3.1.dev2", "4.0rc1"):
        wheel(wheels, "sdm-made-up-part", version)
    assert qgis.install(WHEELS=wheels) == "sdm-made-up-part==3.0 sdm-made-up==1.1"

    # A folder that another pip filled may hold only the pre-release.
    next(wheels.glob("*part-3.0-*")).unlink()
    with pytest.raises(QgsProcessingException, match=r'pip download .*"sdm-made-up-part<3\.1"'):
        qgis.install(WHEELS=wheels, AFRESH=True)


def test_packages_that_fail_the_test_are_never_used(qgis, wheels, monkeypatch, tmp_path):
    monkeypatch.setattr(qgis.own("install"), "run_trial", qgis.own("trial").run_trial)
    (tmp_path / "rasterio.py").write_text("raise ImportError('DLL load failed')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(QgsProcessingException, match=r"failed their test .*DLL load failed"):
        qgis.install(WHEELS=wheels)
    assert qgis.is_untouched()


def test_cancelling_leaves_nothing(qgis, wheels):
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        qgis.install(Feedback("Installing collected"), WHEELS=wheels)
    assert qgis.is_untouched()


def test_cancelling_ends_a_silent_program():
    lines = []
    code = "import os, time; print(os.getpid()); time.sleep(600)"
    with pytest.raises(SdmError, match="Cancelled"):
        progress = Progress(cancelled=lambda: bool(lines))
        interpreter.Interpreter(Path(sys.executable)).run(["-c", code], progress, lines.append)
    with pytest.raises(ProcessLookupError):
        os.kill(int(lines[0]), 0)


def test_a_second_qgis_waits_and_uses_what_the_first_installed(qgis, wheels):
    qgis.store.folder.mkdir(parents=True)
    lock = QLockFile(str(qgis.store.folder / "lock"))
    assert lock.tryLock(0)
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        qgis.install(Feedback("Waiting for another"))
    shutil.unpack_archive(next(wheels.glob("sdm_made_up-1*")), qgis.store.folder / "1", "zip")
    threading.Timer(0.5, lock.unlock).start()
    assert qgis.install() == "" and qgis.own("requirements").missing() == []


def test_a_wrong_folder_of_wheels_is_explained(qgis, wheels, tmp_path):
    with pytest.raises(QgsProcessingException, match=r"holds no \.whl file"):
        qgis.install(WHEELS=tmp_path)
    next(wheels.glob("*part*")).unlink()
    with pytest.raises(QgsProcessingException, match=r"(?s)lacks a wheel.*pip download"):
        qgis.install(WHEELS=wheels)
    assert qgis.is_untouched()


def test_a_numpy_too_new_for_numba_is_named(qgis, wheels, monkeypatch):
    wheel(wheels, "numba", "99.0", "numpy<1")
    found = plan.Plan(("numba==99.0",), (), {"numpy": np.__version__, "pip": "25"})
    monkeypatch.setattr(qgis.own("install"), "make_plan", lambda path: found)
    with pytest.raises(QgsProcessingException, match="No release of numba suits"):
        qgis.install(WHEELS=wheels)


def test_offline_it_gives_the_commands_that_download_elsewhere(qgis):
    with pytest.raises(QgsProcessingException, match="cannot be reached") as caught:
        qgis.install()
    assert f'"sdm-made-up>=1" numpy=={np.__version__}' in str(caught.value)
    assert qgis.is_untouched()


@contextmanager
def qgis_proxy(port, password):
    values = {"Enabled": True, "Type": "HttpProxy", "Host": "127.0.0.1", "Port": port}
    for name, value in (values | {"User": "ann@work", "Password": password}).items():
        QgsSettings().setValue(f"proxy/proxy{name}", value)
    QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()
    try:
        yield
    finally:
        QgsSettings().remove("proxy")
        QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()


def test_qgiss_proxy_is_used_and_its_password_is_not_logged(qgis, wheels, closed_port, monkeypatch):
    password, feedback = "s3cret/@: %", Feedback()
    login = "Basic " + base64.b64encode(f"ann@work:{password}".encode()).decode()

    class Proxy(BaseHTTPRequestHandler):
        """It answers for the index itself, and passes nothing on."""

        def do_CONNECT(self):
            self.send_error(407)

        def do_GET(self):
            if self.headers["Proxy-Authorization"] != login:
                return self.send_error(407)
            file = wheels / (self.path.rpartition("/")[2] or "index")
            page = "".join(f'<a href="/{path.name}">.</a>' for path in wheels.iterdir())
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(file.read_bytes() if file.exists() else page.encode())

    with HTTPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with monkeypatch.context() as patch:
            patch.setenv("PIP_INDEX_URL", f"https://127.0.0.1:{closed_port}/simple")
            for port, cause in (closed_port, "not answer"), (server.server_port, "refused the"):
                refusal = pytest.raises(QgsProcessingException, match=f"The proxy .*{cause}")
                with qgis_proxy(port, password), refusal:
                    qgis.install(feedback)
        with qgis_proxy(server.server_port, password):
            assert "sdm-made-up==1.0" in qgis.install(feedback)
        server.shutdown()
    assert "Collecting" in feedback.textLog() and "s3cret" not in feedback.textLog()


def test_without_pip_the_one_that_python_bundles_is_used(qgis, wheels, monkeypatch, tmp_path):
    found = qgis.own("plan").make_plan(sys.path)
    del found.kept["pip"]
    monkeypatch.setattr(qgis.own("install"), "make_plan", lambda path: found)
    (tmp_path / "pip.py").write_text("raise ImportError")
    monkeypatch.syspath_prepend(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(qgis.own("pip"), "_OLDEST", (999,))
        with pytest.raises(QgsProcessingException, match="python3-pip"):
            qgis.install(WHEELS=wheels)
    assert "sdm-made-up==1.0" in qgis.install(WHEELS=wheels)


@pytest.mark.parametrize(
    ("prefix", "executable", "python"),
    [
        ("apps/Python312", "bin/qgis-ltr-bin.exe", "apps/Python312/python.exe"),
        ("Contents/Frameworks", "Contents/MacOS/QGIS", "Contents/MacOS/python"),
        ("built/elsewhere", "Contents/MacOS/QGIS", "Contents/MacOS/bin/python3"),
    ],
)
def test_python_is_found_where_the_executable_is_qgis(
    tmp_path, monkeypatch, prefix, executable, python
):
    def program(name, script):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    program(executable, f"touch {tmp_path}/second-window")
    program(f"{prefix}/python3", "echo '(2, 7) x86_64'")
    program(python, f'exec {sys.executable} "$@"')
    monkeypatch.setattr(sys, "prefix", str(tmp_path / prefix))
    monkeypatch.setattr(sys, "executable", str(tmp_path / executable))
    assert interpreter.find_interpreter(Progress()).program == tmp_path / python
    (tmp_path / python).unlink()
    assert interpreter.find_interpreter(Progress()) is None
    assert not (tmp_path / "second-window").exists()


def test_an_installation_outlasts_a_virus_scan(tmp_path, monkeypatch):
    refusals, rename, store = [PermissionError()] * 2, Path.rename, Store(tmp_path)

    def busy(path, target):
        if refusals:
            raise refusals.pop()
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", busy)
    store.folder.mkdir(parents=True)
    with store.staging() as staged:
        (staged / "package.py").touch()
    assert (store.installations()[-1] / "package.py").is_file()
