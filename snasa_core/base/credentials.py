"""Servers' URLs, which come from the environment and are never shown."""

import os
import re

from snasa_core.base.errors import SnasaError


def server_url(variable: str, *schemes: str) -> str:
    """The URL in an environment variable, which must have one of the schemes.

    Its form is checked here because, given a stray sign, a driver would take part of the password
    for the host, and print it.
    """
    example = f"{schemes[0]}://user:password@host:port/database"
    url = os.environ.get(variable)
    if not url:
        raise SnasaError(f"Set {variable} in the environment, like {example}")
    if not re.fullmatch(rf"({'|'.join(schemes)})://([^@/?#]*@)?[^@]*", url):
        raise SnasaError(
            f"{variable} is not a URL like {example}. In a password, write @ / ? # and % as %40 "
            "%2F %3F %23 and %25."
        )
    return url
