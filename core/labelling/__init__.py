"""What the dock panel does between a click and a new preview, with no QGIS in it."""
