"""Turns an exception into the sentence that a person is shown."""


def error_message(error: Exception) -> str:
    """Return an error's message. An operating system's error names its file, and has no error number."""
    if isinstance(error, OSError):
        return f"{error.filename or 'The system refused'}: {error.strerror or error}."
    return str(error)


def describe_error(error: BaseException) -> str:
    """Return an unexpected exception's type and message."""
    return f"{type(error).__name__}: {error}"
