"""Bytes become the text that was saved, or an error that names --encoding. No byte is ever replaced."""

import pytest
from bs4 import dammit
from hypothesis import given
from hypothesis import strategies as st

from porbnet_stan.cli.decoding import read_text

JAPANESE = "x,y,site\n1,2,メーター\n2,3,メートル\n"
CHINESE = "x,y,site\n1,2,亐\n2,3,亗\n"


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


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("detected", [False, True])
@pytest.mark.parametrize(("text", "encoding"), [(JAPANESE, "shift_jis"), (CHINESE, "gbk")])
def test_other_encodings_must_be_named(path, monkeypatch, caplog, text, encoding, declared, detected):
    monkeypatch.setattr(dammit, "_chardet_dammit", lambda _: encoding if detected else None)
    text = f'<?xml version="1.0" encoding="{encoding}"?>\n' * declared + text
    with pytest.raises(ValueError, match="--encoding"):
        read(path, text.encode(encoding))
    assert not caplog.records
    assert read(path, text.encode(encoding), encoding) == text


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ("Köln\n".encode() + b"\x81", None),
        ("Köln\n".encode("utf-8-sig") + b"\xe9", None),
        ("Köln\n".encode() + b"\xe9", "utf-8"),
        ("Köln\n".encode("utf-16")[:-1], None),
        ("Köln\n".encode("utf-16-le"), None),
        (b"x", "no-such-encoding"),
    ],
)
def test_damaged_text_is_refused(path, content, encoding):
    with pytest.raises(ValueError, match="--encoding"):
        read(path, content, encoding)


@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbf"])
def test_an_empty_file_gives_only_its_own_error(path, caplog, content):
    with pytest.raises(ValueError, match="is empty"):
        read(path, content)
    assert not caplog.records


@given(st.binary(max_size=12))
def test_whatever_opens_can_be_turned_back_into_its_bytes(path, middle):
    content = b"x" + middle + b"\n"
    try:
        text = read(path, content)
    except ValueError:
        return
    assert content in (text.encode(), text.encode("cp1252", "ignore"))
