"""Read and write through rasterio and pyogrio, for the Python package where GDAL's bindings are missing."""
