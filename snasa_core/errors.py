"""The one exception that users are meant to see."""


class SnasaError(Exception):
    """Something the user can put right. The message names the cause and the fix."""
