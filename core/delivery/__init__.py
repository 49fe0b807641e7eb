"""What a client wants after the map: hectares, polygons and a class for each parcel."""
