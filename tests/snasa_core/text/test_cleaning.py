import os
import subprocess
import sys
import unicodedata

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from snasa_core.text.cleaning import Cleaner
from snasa_core.text.mixing import mixing
from snasa_core.text.spelling import Spelling

HINGLISH = Cleaner(Spelling.of(["hi-en"]))


def clean(*texts, cleaner=HINGLISH):
    return cleaner(pa.array(texts, pa.string())).join().to_pylist()


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("bekaar ðŸ˜¡", "bekar 😡"),
        ("à¤…à¤šà¥\x8dà¤›à¤¾", "अच्छा"),
        ("tea &amp; cake &lt;3 &amp;lt;3 & amp ; more", "tea & cake <3 <3 & more"),
        (r"it isn\u2019t bad\u002c \ud83d\ude0d", "it is not bad , 😍"),
        ("see https://t.co/Ab1?x=2😍 www.example.com", "see <url> 😍 <url>"),
        ("see https // t . co / Ab1 now", "see <url> now"),
        ("see https // t co / Ab1 now", "see <url> now"),
        ("RT @some_one: fine", "<rt> <user> fine"),
        ("RT @ some _ one @ other fine", "<rt> <user> fine"),
        ("thanks @one @two and @ Team _ Mate9", "thanks <user> and <user>"),
        ("stuck @ home, mail a@b", "stuck @ home , mail a @ b"),
        ("#NotHappy # BadDay #no_way", "<tag> not happy <tag> bad day <tag> no way"),
        ("sooo goooood!!! hahahaha", "so <long> good <long> ! <long> haha <long>"),
        ("nahiiii 1000", "nahi <long> 1000"),
        ("I can’t, they won't, dont", "i can not , they will not , do not"),
        ("pyar piyar pyaar nhi", "pyaar pyaar pyaar nahi"),
        ("अच्छा:) दु:ख", "अच्छा :) दुःख"),
        ("సినిమా బాగా లేదు", "సినిమా బాగా లేదు"),
        ("ok:-( fine:))) xD at 5:30", "ok :( fine :) <long> xd at 5 : 30"),
        ("👨‍👩‍👧👍🏽❤️🇮🇳", "👨‍👩‍👧 👍 ❤ 🇮🇳"),
        ("𝐆𝐎𝐎𝐃…", "good ..."),
        (
            "@one:) ^^ -___- T_T </3 <30.5 ;'( =DDD",
            "<user> :) ^^ -_- t_t </3 < 30 . 5 ;'( =d <long>",
        ),
        ("#BJPRally #Que\u0301Di\u0301a #sooo_", "<tag> bjp rally <tag> qué día <tag> so <long>"),
        ("<url> <b> a.. don\u200bt", "<url> < b > a ... don t"),
        (" \n ", ""),
    ],
)
def test_cleaning(text, tokens):
    assert clean(text) == [tokens]


def test_spelling_data_belongs_to_its_language():
    assert clean("pyar gr8", cleaner=Cleaner(Spelling.of(["en"]))) == ["pyar great"]
    assert clean("pyar gr8", cleaner=Cleaner(Spelling.of(["sw"]))) == ["pyar gr8"]
    plain = Cleaner(Spelling.of(["hi-en"], variants=False))
    assert clean("pyar isn't", cleaner=plain) == ["pyar is not"]


@pytest.mark.slow
@given(st.lists(st.text() | st.text("@#:;)(_ RTa&ðŸ˜\u200d\ufe0f़ाक\\u02c"), max_size=6))
def test_any_text_is_cleaned_the_same_alone_and_in_a_batch(texts):
    together = clean(*texts)
    assert together == [clean(one)[0] for one in texts]
    assert not any(unicodedata.category(c) == "Cc" for one in together for c in one)


@pytest.mark.slow
def test_the_scanner_stays_within_its_buffers(tmp_path):
    """Compiled code checks no index, so it is compiled here once more, with checks."""
    program = """if True:
        import itertools, pyarrow as pa
        from snasa_core.text.tokens import tokenize
        signs = [*"!#<:'-_^.aTxD3¼…Ⱥ⒑㎯क😍🇮", "\\u200d", "\\0"]
        for one, two in itertools.product(signs, repeat=2):
            for text in (one + two, (one + two) * 9, (one * 2 + two * 2) * 9):
                tokenize(pa.array([text]))
    """
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.run([sys.executable, "-c", program], env=environment).returncode == 0


SAME = [
    ["\u095b", "ज\u093c", "ज"],
    ["\u0929", "न\u093c"],
    ["क्ष", "क्\u200dष", "क्\u200cष"],
    ["కై", "క\u0c46\u0c56"],
    ["ర్స", "ర్\u200cస"],
    ["हिंदी", "हिन्दी"],
    ["👍", "👍🏻", "👍🏿", "👍\ufe0f"],
    ["👩‍💻", "👩🏽‍💻"],
    ["é", "e\u0301"],
    [" "],
]


@given(st.data())
def test_equivalent_spellings_give_the_same_tokens(data):
    groups = data.draw(st.lists(st.sampled_from(SAME), max_size=8))
    texts = ["".join(data.draw(st.sampled_from(group)) for group in groups) for _ in range(2)]
    one, other = clean(*texts)
    assert one == other


def test_mixing_comes_from_tags_if_there_are_any_and_else_from_scripts():
    texts = pa.array(["film bahut good !", "फिल्म बहुत ही good :D @x", "all english", "😍"])
    tags = pa.array([["Eng", "Hin", "Eng", "O"], None, None, None])
    measure, basis = mixing(HINGLISH(texts), tags)
    assert measure.to_pylist() == pytest.approx([1 / 3, 1 / 4, 0, 0])
    assert basis.to_pylist() == ["language", "script", "script", "script"]
