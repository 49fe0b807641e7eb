"""Read and write through GDAL's Python bindings."""
