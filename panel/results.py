"""Show what the last training found."""

from __future__ import annotations

from html import escape
from typing import Any

from qgis.PyQt.QtCore import QUrl, pyqtSignal
from qgis.PyQt.QtGui import QColor, QImage, QPainter, QPalette, QTextDocument
from qgis.PyQt.QtSvg import QSvgRenderer
from qgis.PyQt.QtWidgets import QTabWidget, QTextBrowser

from ..algorithms.parameters import tr
from ..core.labelling.session import LiveResult
from ..core.report.charts import OTHERS, TARGET, signature_charts, signature_key
from ..core.training.explain import NOT_MEASURED

_LISTED = 12
_CHART = 122, 110  # two fit side by side


class Results(QTabWidget):
    polygon_clicked = pyqtSignal(str, int)  # "source" or "target", and the feature id

    def __init__(self) -> None:
        super().__init__()
        self.summary, self.signatures = QTextBrowser(), QTextBrowser()
        self.summary.setOpenLinks(False)
        self.summary.anchorClicked.connect(lambda link: self.polygon_clicked.emit(link.scheme(), int(link.path())))
        self.addTab(self.summary, tr("Result"))
        self.addTab(self.signatures, tr("Signatures"))
        self.currentChanged.connect(self._draw_signatures)
        self._result: LiveResult | None = None
        self._problem = ""

    def show_result(self, result: LiveResult | None, problem: str) -> None:
        if result is self._result and problem == self._problem:
            return
        self._result, self._problem = result, problem
        _set_html(self.summary, _summary(result) if result else f"<p>{escape(problem)}</p>")
        if problem:
            self.setCurrentWidget(self.summary)
        self._draw_signatures()

    def _draw_signatures(self, *_: object) -> None:
        browser = self.signatures
        if self._result is None or self.currentWidget() is not browser:
            browser.clear()
            return
        ink = browser.palette().color(QPalette.ColorRole.Text).name()
        charts = signature_charts(self._result.profiles, ink, _CHART)
        key = " ".join(
            f'<b style="color:{colour}">&#9632;</b>&nbsp;{tr(name)}'
            for name, colour in signature_key(self._result.profiles)
        )
        images = "&#8203;".join(
            f'<img src="chart{n}" width="{_CHART[0]}" height="{_CHART[1]}">' for n in range(len(charts))
        )
        for number, chart in enumerate(charts):
            picture = _drawn(chart, self.devicePixelRatioF())
            browser.document().addResource(QTextDocument.ResourceType.ImageResource, QUrl(f"chart{number}"), picture)
        _set_html(browser, f"<p>{tr('In dB:')} {key}</p><p>{images}</p>")


def _summary(result: LiveResult) -> str:
    """The verdict first, then what to mend, and then the rest of what training found."""
    explanation = result.training.explanation
    links = [f'<a style="color:{TARGET}" href="{s.role}:{s.feature_id}">{escape(str(s))}</a>' for s in result.suspects]
    parts = [
        escape(NOT_MEASURED),
        escape(explanation.trust),
        *(f'<b style="color:{OTHERS}">{tr("Warning:")}</b> {escape(text)}' for text in result.warnings),
        _listed(tr("Check these labels"), links),
        _listed(tr("Hard to tell apart"), [escape(str(pair)) for pair in result.profiles.look_alikes]),
        *map(escape, (*explanation.sentences, explanation.validation)),
    ]
    return "".join(f'<p style="margin:0 0 6px">{part}</p>' for part in parts if part)


def _listed(title: str, items: list[str]) -> str:
    rest = [tr("and {} more").format(len(items) - _LISTED)] if len(items) > _LISTED else []
    return "<br>".join([f"<b>{title}</b>", *items[:_LISTED], *rest]) if items else ""


def _set_html(browser: QTextBrowser, html: str) -> None:
    """The reader keeps their place."""
    place = browser.verticalScrollBar().value()
    browser.setHtml(html)
    browser.verticalScrollBar().setValue(place)


def _drawn(svg: str, scale: float) -> Any:
    renderer = QSvgRenderer(svg.encode())
    picture = QImage(renderer.defaultSize() * scale, QImage.Format.Format_ARGB32_Premultiplied)
    picture.fill(QColor(0, 0, 0, 0))
    painter = QPainter(picture)
    renderer.render(painter)
    painter.end()
    return picture
