"""Work the desktop from inside QGIS, with real mouse and keyboard events from the X server."""

import subprocess

import qgis.utils
from panel_checks import pause, until
from qgis.core import QgsPointXY
from qgis.PyQt.QtCore import QPoint, QTimer
from qgis.PyQt.QtWidgets import QApplication, QTextBrowser

PACKAGE = "polsar_transfer"
LEFT, RIGHT = 1, 3


def xdotool(*arguments, wait=True):
    """Do not wait for events that close a dialog, since its loop cannot end while a later one runs."""
    process = subprocess.Popen(["xdotool", *map(str, arguments)])
    if wait:
        assert process.wait() == 0
        pause(0.1)


def click(widget, point=None, button=LEFT, wait=True):
    where = widget.mapToGlobal(widget.rect().center() if point is None else point)
    xdotool("mousemove", where.x(), where.y(), "click", button, wait=wait)


def click_map(x, y, button=LEFT):
    canvas = qgis.utils.iface.mapCanvas()
    pause(0.1)
    pixel = canvas.getCoordinateTransform().transform(QgsPointXY(x, y))
    click(canvas.viewport(), QPoint(round(pixel.x()), round(pixel.y())), button)


def press(*keys):
    xdotool("key", *keys)


def write(text):
    xdotool("type", text)


def choose(box, text):
    click(box)
    view = box.view()
    until(view.isVisible)
    pause(0.4)  # Qt ignores a click that follows the opening at once
    click(view.viewport(), view.visualRect(box.model().index(box.findText(text), 0)).center())
    until(lambda: not view.isVisible())


def in_next_dialog(action, other_than=None):
    """A modal dialog blocks whoever opened it, so what to do there is arranged beforehand."""

    def poll():
        dialog = QApplication.activeModalWidget()
        if dialog in (None, other_than) or not dialog.isActiveWindow():
            QTimer.singleShot(50, poll)
        else:
            QTimer.singleShot(20_000, dialog.reject)  # or a failed action would leave it open for ever
            pause(0.5)  # the window manager may still move it
            action(dialog)

    poll()


def message():
    return " ".join(text.toPlainText() for text in qgis.utils.iface.messageBar().findChildren(QTextBrowser))


def launcher():
    return qgis.utils.plugins[PACKAGE].launcher


def open_panel():
    if not launcher().action.isChecked():
        click(qgis.utils.iface.pluginToolBar().widgetForAction(launcher().action))
    until(lambda: launcher().controller and launcher().controller.dock.isVisible())
    pause(0.3)
    return launcher().controller


def add_class(panel, name):
    click(panel.dock.new_class)
    write(name)
    press("Return")
