"""Text from a guest or a user, made safe to show."""


def plain(text: str, keep: str = "") -> str:
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)
