"""Turn the bytes of a file into text, without replacing or dropping any of them."""

from codecs import BOM_UTF8
from pathlib import Path

from bs4 import UnicodeDammit

_ENCODINGS = ["utf-8", "windows-1252"]
_BINARY_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"\x89HDF")


def read_text(path: Path, encoding: str | None) -> str:
    """Read a file in the named encoding, or else in that of its byte order mark, UTF-8 or Windows-1252."""
    content = path.read_bytes()
    if content in (b"", BOM_UTF8):
        raise ValueError(f"{path} is empty.")
    if content.startswith(_BINARY_SIGNATURES):
        raise ValueError(f"{path} is a workbook, an archive or a saved fit, not text. Save its table as CSV.")
    try:
        text = content.decode(encoding) if encoding else _decode(content)
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"{path} cannot be read with --encoding {encoding}: {error}.") from None
    if text is None or "\0" in text:
        raise ValueError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with --encoding, "
            "such as --encoding shift_jis, or save it as UTF-8."
        )
    return text.removeprefix("\ufeff").removesuffix("\x1a")


def _decode(content: bytes) -> str | None:
    """Decode the bytes strictly, or return None if they are in none of the accepted encodings."""
    # Latin-1 decodes any bytes, so it ends the library's list, and its result is refused. What would come next is a
    # declaration in the text, then any detector that happens to be installed, and then U+FFFD in place of bytes.
    result = UnicodeDammit(content, user_encodings=[*_ENCODINGS, "latin-1"])
    marked = result.detector.sniffed_encoding
    return result.unicode_markup if result.original_encoding in ([marked] if marked else _ENCODINGS) else None
