"""Everything that needs no QGIS: the workflows, over `io`, `polsar` and `learn`."""
