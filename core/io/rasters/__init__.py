"""Map grids, and the raster files that are written on them."""
