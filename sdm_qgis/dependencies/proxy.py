"""QGIS's proxy, as the environment variables that pip reads."""

from urllib.parse import quote

from qgis.core import QgsNetworkAccessManager, QgsSettings
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import QNetworkProxy, QNetworkProxyFactory, QNetworkProxyQuery


def proxy_variables() -> dict[str, str]:
    """Give QGIS's proxy as environment variables. Call it on the main thread.

    Unlike a command line, these hide the password from other users.
    """
    if not QgsSettings().value("proxy/proxyEnabled", False, type=bool):
        return {}
    manager = QgsNetworkAccessManager.instance()
    proxy = manager.fallbackProxy()
    if manager.useSystemProxy():
        # Qt follows the configuration scripts of Windows and macOS, which pip cannot.
        query = QNetworkProxyQuery(QUrl("https://pypi.org/simple/"))
        proxy = next(iter(QNetworkProxyFactory.systemProxyForQuery(query)), proxy)
    if not proxy.hostName():
        return {}
    scheme = "socks5h" if proxy.type() == QNetworkProxy.ProxyType.Socks5Proxy else "http"
    login = f"{quote(proxy.user(), '')}:{quote(proxy.password(), '')}@" if proxy.user() else ""
    host = proxy.hostName().rpartition("://")[2].strip("/")
    address = f"{scheme}://{login}{host}:{proxy.port()}"
    exempt = filter(None, (QUrl.fromUserInput(url).host() for url in manager.noProxyList()))
    variables = {"http_proxy": address, "https_proxy": address, "no_proxy": ",".join(exempt)}
    return variables | {name.upper(): value for name, value in variables.items()}
