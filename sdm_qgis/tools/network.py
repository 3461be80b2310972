"""What the tools that use a network share."""

from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingFeedback

from ..tool import SdmTool


class NetworkTool(SdmTool):
    """Reads QGIS's proxy before the run, while it is still on the main thread."""

    def prepareAlgorithm(
        self,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback | None,
    ) -> bool:
        from ..dependencies.proxy import proxy_variables

        self._proxies = proxy_variables()
        return True
