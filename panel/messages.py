"""The panel's messages in QGIS's message bar. Each replaces the one before."""

from __future__ import annotations

from html import escape
from typing import Any

from qgis.core import Qgis
from qgis.gui import QgsMessageBar
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QUrl

from ..algorithms.parameters import tr


class Messages:
    def __init__(self, bar: QgsMessageBar) -> None:
        self._bar = bar
        self._shown: Any = None

    def inform(self, text: str) -> None:
        self._push(escape(text), Qgis.MessageLevel.Info, 10)

    def warn(self, text: str) -> None:
        self._push(escape(text), Qgis.MessageLevel.Warning, 15)

    def offer_report(self, text: str, report: str) -> None:
        link = escape(QUrl.fromLocalFile(report).toString(QUrl.ComponentFormattingOption.FullyEncoded))
        self._push(f'{escape(text)} <a href="{link}">{tr("Open its report")}</a>', Qgis.MessageLevel.Success, 0)

    def clear(self) -> None:
        if self._shown is not None and not sip.isdeleted(self._shown):
            self._bar.popWidget(self._shown)
        self._shown = None

    def _push(self, html: str, level: Any, seconds: int) -> None:
        self.clear()
        self._shown = self._bar.pushWidget(self._bar.createMessage("PolSAR Transfer", html), level, seconds)
