"""Whatever a column or a label is called, a terminal shows it and a shell passes it on as it is."""

import re
import shlex

# Control characters, those that reorder or break a line, and bytes that were not text.
_OBEYED = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    return _OBEYED.sub(lambda found: ascii(found.group())[1:-1], str(text))


def shell_word(word: object) -> str:
    """Quoted so that a shell passes on exactly this, and a terminal shows it as it is."""
    text = str(word)
    if not _OBEYED.search(text):
        return shlex.quote(text)

    def octal(found: re.Match[str]) -> str:
        return "".join(f"\\{byte:03o}" for byte in found.group().encode(errors="surrogateescape"))

    return "$'" + _OBEYED.sub(octal, re.sub(r"['\\]", r"\\\g<0>", text)) + "'"


def command(*words: object) -> str:
    return " ".join(["fityard", *map(shell_word, words)])
