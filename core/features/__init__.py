"""The features of each method, read from a scene. Training and classifying both come through here."""
