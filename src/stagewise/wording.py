"""Counts, numbers and users' text, written for a person to read."""


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey and a picture cannot hold."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def with_minus(number: str) -> str:
    return number.replace("-", "−")


def rounded(value: float, digits: int = 3) -> str:
    """So many significant digits, or all of those before the point."""
    is_long = 10**digits - 0.5 <= abs(value) < 1e15
    return with_minus(f"{value:,.0f}" if is_long else f"{value:z,.{digits}g}")


def signed(value: float) -> str:
    return f"+{rounded(value)}" if value > 0 else rounded(value)


def percent(share: float) -> str:
    """A share that is shown as none or all only if it is."""
    if 0 < share < 0.0005:
        return "under 0.1%"
    return "over 99.9%" if 0.9995 <= share < 1 else f"{share:z.1%}"


def shortened(value: object, width: int = 32) -> str:
    text = printable(str(value))
    # The end stays, because long names often differ only there.
    return text if len(text) <= width else f"{text[: width - 9]}…{text[-8:]}"


def plain(value: object, width: int = 32) -> str:
    """A user's text for matplotlib, which reads what lies between two $ as mathematics."""
    return shortened(value, width).replace("$", r"\$")
