"""The Processing algorithms. Each declares its parameters, makes one call into `core`, and hands back the results."""
