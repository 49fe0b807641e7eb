"""Commands for developers. None of this is shipped."""
