import gzip
import io
import os

import numpy as np
import pytest
from xopen import xopen

from adnn_torch import InputError
from adnn_torch.corpus.alignment import read_alignment
from adnn_torch.corpus.reading import read_bitext, read_held_out
from adnn_torch.corpus.split_files import SplitFiles, find_split
from adnn_torch.corpus.vectors import read_vectors
from adnn_torch.text.lines import MAX_LINE_BYTES, decompressed, read_blocks, read_lines, split
from adnn_torch.text.tokenizer import Tokenizers
from adnn_torch.text.vocabulary import Vocabulary
from tests.helpers import SAVINGS, bitext_of, write

saved_every_way = pytest.mark.parametrize("save", SAVINGS.values(), ids=SAVINGS)


@saved_every_way
def test_text_reads_alike_however_it_was_saved(save, tmp_path):
    (tmp_path / "f").write_bytes(save("un café\n\nが 𝒳 z\n"))
    assert [split(line) for line in read_lines(tmp_path / "f")] == [
        ["un", "café"],
        [],
        ["が", "𝒳", "z"],
    ]


def test_the_content_says_how_a_file_is_compressed_and_not_its_name(tmp_path):
    for name, content in ("plain.gz", b"a b\n"), ("gzip.xz", gzip.compress(b"a b\n")):
        (tmp_path / name).write_bytes(content)
        assert list(read_lines(tmp_path / name)) == ["a b"]
    with xopen(tmp_path / "f.zst", "w", threads=0) as file:
        file.write("a b\n")
    assert list(read_lines(tmp_path / "f.zst")) == ["a b"]


def test_a_typed_line_is_not_held_back():
    reading, writing = os.pipe()
    os.set_blocking(reading, False)  # so that waiting for more shows as the end of the input
    os.write(writing, b"a\n")
    with os.fdopen(reading, "rb") as pipe, decompressed(pipe, "pipe") as stream:
        blocks = read_blocks(stream, "pipe")
        assert next(blocks) == ["a"]
        os.write(writing, b"b\nc\n")
        assert next(blocks) == ["b", "c"]
    os.close(writing)


def test_only_line_feeds_end_lines_and_only_ascii_blanks_split(tmp_path):
    write(tmp_path / "f", ["a\rb\u2028c\x85d\fe", "1\u00a0000 \u3000 x\x1cy"])
    assert [split(line) for line in read_lines(tmp_path / "f")] == [
        ["a", "b\u2028c\x85d", "e"],
        ["1\u00a0000", "\u3000", "x\x1cy"],
    ]


def test_characters_may_straddle_reads():
    class Trickle(io.BytesIO):
        def read1(self, _):
            return self.read(3)

    blocks = read_blocks(Trickle("e\u0301 日本\r\nb".encode()), "pipe")
    assert [line for block in blocks for line in block] == ["é 日本", "b"]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"fine\ncaf\xe9\n", r"f:2: byte 0xe9 .* UTF-8"),
        (b"a\rb\rc\r", "f:1: .*CR alone"),
        (b"a\rb\rc\n\n", "f:1: .*CR alone"),
        pytest.param(b"a\r" * MAX_LINE_BYTES, "f:1: .*CR alone", id="a large file with CR"),
        (b"fine\nfine\n\xe6\x97", "f:3: byte 0xe6"),
        ("a b\n".encode("utf-16-le"), "f:1: .*UTF-16 without a byte-order mark"),
        (gzip.compress(b"a\n" * 999, mtime=0)[:-9], "f: .*cut short"),
    ],
)
def test_unreadable_text_is_refused_with_its_place(content, complaint, tmp_path):
    (tmp_path / "f").write_bytes(content)
    with pytest.raises(InputError, match=complaint):
        list(read_lines(tmp_path / "f"))


def test_a_line_is_refused_as_soon_as_it_passes_the_limit_in_bytes(tmp_path):
    stream = io.BytesIO(b"a\n" + b"word " * MAX_LINE_BYTES)
    with pytest.raises(InputError, match="f:2: a line of over 1,000,000 bytes"):
        list(read_blocks(stream, "f"))
    assert stream.tell() < 2.5 * MAX_LINE_BYTES
    longest = "é" * (MAX_LINE_BYTES // 2)
    assert list(read_lines(write(tmp_path / "f", [f"{longest}\r"]))) == [longest]
    with pytest.raises(InputError, match="f:1: a line of over"):
        list(read_lines(write(tmp_path / "f", [f"{longest}e"])))


@pytest.mark.parametrize("size", [MAX_LINE_BYTES + 1, 3 * MAX_LINE_BYTES])
def test_long_lines_can_be_left_blank(size):
    stream, refused = io.BytesIO(b"\n".join([b"a", b"x" * size, b"b", b"x" * size])), []
    blocks = read_blocks(stream, "f", on_long_line=refused.append)
    assert ([line for block in blocks for line in block], refused) == (["a", "", "b", ""], [2, 4])


@pytest.mark.parametrize("separator", ["\t", " ||| ", " \t"])
def test_one_file_may_hold_both_sides(separator, tmp_path):
    path = write(tmp_path / "both", [f"a |{separator}x", f"b{separator}y z"])
    bitext = read_bitext(SplitFiles([path]), Tokenizers(), 10)
    assert (bitext.source.words(), bitext.target.words()) == (
        [["a", "|"], ["b"]],
        [["x"], ["y", "z"]],
    )


@pytest.mark.parametrize(
    "lines", [["a\tb", "c\td\te"], ["a ||| b", "no second side"], ["", "a\tb ||| c"]]
)
def test_an_ambiguous_division_is_refused(lines, tmp_path):
    with pytest.raises(InputError, match="both:2: "):
        read_bitext(SplitFiles([write(tmp_path / "both", lines)]), Tokenizers(), 10)


def test_blank_lines_and_tabs_at_the_end_are_harmless(tmp_path):
    sides = [write(tmp_path / "f", ["a", "b", "", " "]), write(tmp_path / "e", ["x", "y"])]
    for paths in sides, [write(tmp_path / "both", ["a\tx\t", "b\ty"])]:
        bitext = read_bitext(SplitFiles(paths), Tokenizers(), 10)
        assert bitext.target.words() == [["x"], ["y"]]
    assert len(read_alignment(write(tmp_path / "a", ["0-0", "", ""]), bitext)) == 2


def test_references_are_found_in_numeric_order(tmp_path):
    for name in "de", "en.0", "en.2", "en.10", "en.bak":
        write(tmp_path / f"dev.{name}", [name])
    held_out = read_held_out(SplitFiles(find_split(tmp_path, "dev", "de", "en")), Tokenizers())
    assert held_out.references == [[["en.0"], ["en.2"], ["en.10"]]]
    write(tmp_path / "dev.de.gz", ["other"])
    with pytest.raises(InputError, match="both there"):
        find_split(tmp_path, "dev", "de", "en")


@saved_every_way
def test_alignments_read_alike_however_they_were_saved(save, tmp_path):
    (tmp_path / "a").write_bytes(save("1-0 0-1\n\n0-0\n"))
    alignment = read_alignment(tmp_path / "a", bitext_of([("ab", "xy")] * 3))
    assert [row.tolist() for row in alignment] == [[[0, 1], [1, 0]], [], [[0, 0]]]


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        (["0-0", "0-2"], "a:2: link 0-2 .* swap"),
        (["1-1", "3-1"], "a:1: .* count from 1"),
        (["0-0", "9-9"], "a:2: .* outside"),
        (["0-0", "0:0"], "a:2: '0:0' is not a link"),
        (["0-0"], "has 1 lines and the training text has 2"),
    ],
)
def test_bad_alignments_are_refused(lines, complaint, tmp_path):
    with pytest.raises(InputError, match=complaint):
        read_alignment(write(tmp_path / "a", lines), bitext_of([("abc", "x")] * 2))


VECTORS = {"é": [1.0, 2.0], "b": [3.0, 10.0]}
WORDS = Vocabulary(["b", "é", "absent"])


def check_vectors(path):
    matrix = read_vectors(path, WORDS)
    assert matrix[[WORDS.id(word) for word in WORDS.own_words]].tolist() == [
        [3, 10],
        [1, 2],
        [2, 6],
    ]


@saved_every_way
@pytest.mark.parametrize("header", ["4 2\n", ""], ids=["word2vec", "glove"])
def test_vectors_read_alike_however_they_were_saved(header, save, tmp_path):
    (tmp_path / "v").write_bytes(save(header + "é 1 2\nb 3 1e1\nb 7 7\nother 0 0\n"))
    check_vectors(tmp_path / "v")


@pytest.mark.parametrize("end", [b"\n", b""])
def test_binary_vectors(end, tmp_path):
    rows = (
        word.encode() + b" " + np.array(v, "<f4").tobytes() + end for word, v in VECTORS.items()
    )
    (tmp_path / "v").write_bytes(content := b"2 2\n" + b"".join(rows))
    check_vectors(tmp_path / "v")
    (tmp_path / "v").write_bytes(content[:-3])
    with pytest.raises(InputError, match="vector 2 of 2 is cut short"):
        check_vectors(tmp_path / "v")


@pytest.mark.parametrize("bad", ["b 3", "b 3 nan", "b 3,5 1"])
def test_bad_vectors_are_refused(bad, tmp_path):
    with pytest.raises(InputError, match="v:2: expected a word and 2"):
        read_vectors(write(tmp_path / "v", ["é 1 2", bad]), WORDS)
