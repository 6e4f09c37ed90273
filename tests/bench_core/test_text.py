import pytest

from bench_core.text import EncodingError, decode

TEXT = "# Größe 速 😀\r\nb = 1\n"


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_the_text_is_the_same_however_it_was_saved(encoding, mark):
    assert decode((mark + TEXT).encode(encoding)) == TEXT


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a\né".encode("cp1252"), "UTF-8: line 2 has the byte 0xe9"),
        (b"\xef\xbb\xbf" + "a\né".encode("cp1252"), "UTF-8: line 2 has the byte 0xe9"),
        ("\ufeff上\nb".encode("utf-16-le")[:-1], "UTF-16-LE: line 2 has the byte 0x62"),
    ],
)
def test_a_bad_byte_is_named_with_its_line(content, cause):
    with pytest.raises(EncodingError, match=f"is not valid {cause}. Save it as UTF-8"):
        decode(content)
