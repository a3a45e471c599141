"""Turn the bytes of a file into text, or say what else the file is."""

import re
from codecs import BOM_UTF8
from pathlib import Path

from bs4 import UnicodeDammit

_TRIED = ["utf-8", "windows-1252", "latin-1"]  # The last takes any bytes, so the library never replaces one.
_UNPACK, _EXPORT = "Unpack it first.", "Save its table as CSV."
_SIGNATURES = {
    rb"\x1f\x8b": ("compressed with gzip", _UNPACK),
    rb"BZh\d1AY&SY": ("compressed with bzip2", _UNPACK),
    rb"\xfd7zXZ": ("compressed with xz", _UNPACK),
    rb"\x28\xb5\x2f\xfd": ("compressed with Zstandard", _UNPACK),
    rb"\x04\x22\x4d\x18": ("compressed with LZ4", _UNPACK),
    rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar[ \0]": ("an archive", _UNPACK),
    rb"PK\x03\x04": ("a workbook or a zip archive", "Save its table as CSV, or unpack it."),
    rb"\xd0\xcf\x11\xe0": ("an Excel workbook", _EXPORT),
    rb"PAR1\x15": ("a Parquet file", _EXPORT),
    rb"ARROW1\0|FEA1\0": ("an Arrow or Feather file", _EXPORT),
    rb"\x89HDF|CDF[\x01\x02\x05]": ("a saved fit, or another netCDF or HDF5 file", _EXPORT),
    rb"SQLite format 3\0": ("an SQLite database", _EXPORT),
    rb"\$FL[23]@": ("an SPSS file", _EXPORT),
    rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01": ("a Stata file", _EXPORT),
    rb"\x93NUMPY": ("a NumPy array", _EXPORT),
    rb"\x80[\x02-\x05]": ("a Python pickle", _EXPORT),
    rb"%PDF-": ("a PDF document", _EXPORT),
    rb"\x89PNG|\xff\xd8\xff": ("an image", _EXPORT),
}


def read_text(path: Path, encoding: str | None) -> str:
    """Read a file in the named encoding, or else in that of its byte order mark, UTF-8 or Windows-1252."""
    content = path.read_bytes()
    if content in (b"", BOM_UTF8):
        raise ValueError(f"{path} is empty.")
    for signature, (kind, advice) in _SIGNATURES.items():
        if re.match(signature, content, re.DOTALL):
            raise ValueError(f"{path} is {kind}, not text. {advice}")
    try:
        text = content.decode(encoding) if encoding else UnicodeDammit(content, user_encodings=_TRIED).unicode_markup
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"{path} cannot be read with --encoding {encoding}: {error}.") from None
    if text is None or "\0" in text:
        if re.search(rb"\0{8}|[\x01-\x08]", content):
            raise ValueError(f"{path} is a binary file, not text. {_EXPORT}")
        line = content.partition(b"\0")[0].count(b"\n") + 1
        raise ValueError(f"Line {line} of {path} has a zero byte. If the file is UTF-16, pass --encoding utf-16-le.")
    return text.removeprefix("\ufeff").removesuffix("\x1a")
