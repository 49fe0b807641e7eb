"""Files in and out: products, polygons, rasters."""
