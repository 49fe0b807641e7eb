"""Rasters to work from: imports, pictures and simulated scenes."""
