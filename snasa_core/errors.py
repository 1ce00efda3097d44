"""The exceptions that users are meant to see."""


class SnasaError(Exception):
    """Something the user can put right. The message names the cause and the fix."""


class WriteError(SnasaError):
    """The disk is full or closed to us. No input is at fault."""


def check_format(what: object, found: int, known: int) -> None:
    if found > known:
        raise SnasaError(
            f"{what} has format {found}, and this release of snasa reads up to {known}. "
            "Upgrade snasa to open it."
        )
