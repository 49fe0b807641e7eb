"""Small widgets that the parts of the dock share."""

from __future__ import annotations

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QHBoxLayout, QLabel, QToolButton, QWidget


def tool_button(icon_name: str, text: str, tip: str) -> QToolButton:
    button = QToolButton()
    if icon_name:
        button.setIcon(QgsApplication.getThemeIcon(icon_name))
    button.setText(text)
    button.setToolTip(tip)
    button.setAccessibleName(text or tip)
    if text and icon_name:
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    return button


def plain_label() -> QLabel:
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    return label


def row_of(*widgets: QWidget) -> QHBoxLayout:
    row = QHBoxLayout()
    for widget in widgets:
        row.addWidget(widget)
    return row


def toolbar(left: list[QWidget], right: list[QWidget]) -> QWidget:
    bar, row = QWidget(), row_of(*left, *right)
    row.insertStretch(len(left))
    row.setContentsMargins(0, 0, 0, 0)
    bar.setLayout(row)
    return bar
