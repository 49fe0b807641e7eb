"""Estimators on arrays. Nothing here knows of radar or rasters."""
