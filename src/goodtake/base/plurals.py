"""Puts a number before a noun, in the singular or the plural."""


def counted(count: int, singular: str, plural: str | None = None) -> str:
    """Return "1 take" or "1,200 takes". Give `plural` where adding an s is wrong, as with a verb."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"
