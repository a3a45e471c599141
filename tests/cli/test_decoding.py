"""Bytes become the text that was saved, or an error that says what the file is."""

import bz2
import gzip
import lzma

import pandas as pd
import pytest

from porbnet_stan.cli.decoding import read_text

JAPANESE = "x,y,site\n1,2,メーター\n2,3,メートル\n"
TABLE = pd.DataFrame({"x": [1, 2], "y": [2.5, 3]})


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("text") / "data.csv"


def read(path, content, encoding=None):
    path.write_bytes(content)
    return read_text(path, encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("text", ["x", "é", "x,°C\n1,2\n", "µg/m³;€\n½;±1\n", "Größe,œuf\n“São Paulo” – ‰,Ærø\n"])
def test_short_western_text_is_read_as_it_was_saved(path, text, encoding):
    assert read(path, text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_is_obeyed_and_removed(path, encoding):
    assert read(path, f"\ufeff{JAPANESE}".encode(encoding)) == JAPANESE


def test_another_encoding_can_be_named(path):
    assert read(path, JAPANESE.encode("shift_jis"), "shift_jis") == JAPANESE


@pytest.mark.parametrize(
    ("content", "encoding"), [(b"K\xf6ln", "utf-8"), ("Köln\n".encode("utf-16-le"), None), (b"x", "no-such-encoding")]
)
def test_text_in_the_wrong_encoding_is_refused(path, content, encoding):
    with pytest.raises(ValueError, match="--encoding"):
        read(path, content, encoding)


@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbf"])
def test_an_empty_file_gives_only_its_own_error(path, caplog, content):
    with pytest.raises(ValueError, match="is empty"):
        read(path, content)
    assert not caplog.records


@pytest.mark.parametrize(
    ("write", "kind"),
    [
        (TABLE.to_parquet, "Parquet"),
        (TABLE.to_feather, "Feather"),
        (TABLE.to_stata, "Stata"),
        (TABLE.to_pickle, "pickle"),
        (lambda path: TABLE.to_csv(path, compression="zip"), "zip archive"),
        (lambda path: TABLE.to_csv(path, compression="tar"), "an archive"),
        (lambda path: path.write_bytes(gzip.compress(b"x,y")), "gzip"),
        (lambda path: path.write_bytes(bz2.compress(b"x,y")), "bzip2"),
        (lambda path: path.write_bytes(lzma.compress(b"x,y")), "xz"),
        (lambda path: path.write_bytes(bytes(range(256))), "binary file"),
    ],
)
def test_a_binary_file_is_named_for_what_it_is(path, write, kind):
    write(path)
    with pytest.raises(ValueError, match=f"{kind}.*not text"):
        read_text(path, None)


def test_a_header_that_starts_like_a_signature_is_text(path):
    assert read(path, b"PAR1,PAR2\n1,2\n") == "PAR1,PAR2\n1,2\n"
