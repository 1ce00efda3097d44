import os
import subprocess
import sys
import unicodedata

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import snasa_core
from snasa_core.text.cleaning import Cleaner
from snasa_core.text.marks import with_sorted_marks
from snasa_core.text.mixing import mixing
from snasa_core.text.rewriting import FEW_BYTES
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
        ("<url> <q> a.. don\u200bt", "<url> < q > a ... don t"),
        (" \n ", ""),
        ("(https://a.org/b_(c)?d=1,2)awful", "( <url> ) awful"),
        ("https://a.org/b,awful https://a.org/c...bad", "<url> , awful <url> ... bad"),
        ("@ worst shop, look @ disappointing", "@ worst shop , look @ disappointing"),
        ("★☆☆☆☆ ⭐️ ⭐️ ⭐️ and ⭐", "1stars 3stars and ⭐"),
        ('<P class="x">a</P><a href=https://a.org>b</a>&lt;br&gt;c', "a b c"),
        ("a <b and c> d </s>", "a < b and c > d < / s >"),
        (r"b'caf\xc3\xa9\nisn\'t \xf0\x9f\x98\xa1\xf0\x9f'", "café is not 😡"),
        (r"caf\xe9 \u{1F621} \U99999999", "café 😡 \\ u99999999"),
        ("<U+0001F621> <f0><9f><98><a1> <ed><U+00A0><U+00BD><ed><U+00B8><U+00A1>", "😡 😡 😡"),
        ("I don ' t, didn;t, in 't huis", "i do not , did not , in ' t huis"),
        ("sad ): glad (: a (b): c", "sad :( glad :) a ( b ) : c"),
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
        from snasa_core.text.unspaced import Dictionary
        dictionary = Dictionary.of(["好好", "a好"])
        signs = [*"!#<:'-_^.aTxD3¼…Ⱥ⒑㎯क😍🇮好เ", "\\u0e4c", "\\u200d", "\\0"]
        for one, two in itertools.product(signs, repeat=2):
            for text in (one + two, (one + two) * 9, (one * 2 + two * 2) * 9):
                dictionary.cut(tokenize(pa.array([text])).table)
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
    ["ർ", "ര്\u200d"],
    ["आ", "अ\u093e"],
    ["हां", "ह\u0902\u093e"],
    ["رائع", "رائـــع", "رَائِع", "\ufead\ufe8d\ufe8b\ufeca"],
    ["แย่", "เเย่", "แย่่"],
    ["น้ำ", "น\u0e4d\u0e49า", "นำ\u0e49"],
    ["🤦", "🤦‍♂️", "🤦🏽‍♀️"],
    ["🤝", "🫱🏻‍🫲🏿"],
    ["😡", r"\U0001f621", r"\xf0\x9f\x98\xa1", "<U+0001F621>"],
    ["d'a", "d’a", "dʼa", r"d\'a"],
    [" ", "<br />", r"\n", "</p>", "</section>"],
]


@given(st.data())
def test_equivalent_spellings_give_the_same_tokens(data):
    groups = data.draw(st.lists(st.sampled_from(SAME), max_size=8, unique_by=tuple))
    texts = ["".join(data.draw(st.sampled_from(group)) for group in groups) for _ in range(2)]
    one, other = clean(*texts)
    assert one == other


@pytest.mark.parametrize(
    ("language", "one", "other"),
    [
        ("bn", "ভালো৷", "ভালো।"),
        ("hi", "अच्छा है|", "अच्छा है।"),
        ("hi", "रिव्यू:बकवास", "रिव्यू: बकवास"),
        ("ml", "എന്റെ", "എൻ്റെ"),
        ("ar", "أفضل حاجة", "افضل حاجه"),
        ("fa", "كيفيت عالي", "کیفیت عالی"),
        ("ur", "ماشاء ﷲ", "ماشاء الله"),
        ("tr", "BAŞARILI İYİ @IBM", "başarılı i̇yi @ibm"),
        ("fr", "c'est l'horreur", "c' est l' horreur"),
        ("th", "ท่ี", "ที่"),
        ("ko", "ㅋㅋㅠㅠ", "ㅋㅋ ㅠㅠ"),
    ],
)
def test_two_spellings_are_one_for_trained_models_and_the_ready_one(language, one, other):
    assert len(set(clean(one, other, cleaner=Cleaner(Spelling.of([language]))))) == 1
    first, second = snasa_core.ready(language).predict_proba([one, other])
    assert first == pytest.approx(second)


@pytest.mark.parametrize(
    ("language", "one", "other"),
    [("tr", "SINIR", "SİNİR"), ("ml", "അവന്\u200d", "അവന്"), ("ur", "آم", "ام"), ("th", "ป่า", "ป้า")],
)
def test_two_meanings_stay_two(language, one, other):
    assert len(set(clean(one, other, cleaner=Cleaner(Spelling.of([language]))))) == 2


FRAGMENTS = [
    *(one for group in SAME for one in group),
    *"\\<>():;|'\"[] \n★☆bnxé0ᄀㅋㅠदुः好ก์",
    "\\x", "\\U", "<U+", "<a b=", "<ed>", "don", "ff", "d83d",
]  # fmt: skip


@pytest.mark.slow
@given(st.lists(st.lists(st.sampled_from(FRAGMENTS)).map("".join), min_size=1, max_size=5))
def test_python_and_arrow_apply_the_rules_alike(texts):
    # Every text of this batch needs a rule, so it is too large for Python at every step.
    padding = ["<br>" * FEW_BYTES]
    assert clean(*texts, *padding)[:-1] == [clean(one)[0] for one in texts]


def test_a_cleaner_of_the_former_version_gives_its_former_tokens():
    former = Cleaner(Spelling(), version=2)
    text = r"@ home ★★ <br>\nno http://a.org<b>x 很好吃 رائـع"
    assert clean(text, cleaner=former) == ["<user> ★ <long> < br > \\ nno <url> 很好吃 رائـع"]


MARKS = "\u0301\u0316\u0334\u0344\u0f73\u0f77\u093e\u094d\uff9e"


@given(st.lists(st.text(MARKS, min_size=32), min_size=1, max_size=3))
def test_sorting_marks_changes_no_normal_form(runs):
    text = "é" * 500 + "é".join(runs)
    (changed,) = with_sorted_marks(pa.array([text])).to_pylist()
    assert unicodedata.normalize("NFKD", changed) == unicodedata.normalize("NFKD", text)


def test_a_large_batch_is_repaired_and_marked_as_each_of_its_texts_is_alone():
    # The hints stand at the texts' edges, where one could be credited to a neighbour.
    hinted = ["&lt;3 x", "x &lt;", r"\u0041", "Ã©", "@a", "RT @a", "<user> <user>", "x # b", "@ a1"]
    texts = [*hinted, "", "", "www.a.in", "w", ".", "http://a", "é अ 😍 \U0010fffd", "\\"]
    alone = [clean(text)[0] for text in texts]
    batch = pa.array(["@cut", *texts * 10])[1:]
    assert HINGLISH(batch).join().to_pylist() == alone * 10


def test_a_long_run_of_marks_is_sorted_before_it_is_normalized():
    texts = pa.array(["a" + "\u0301\u0316" * 1000])
    assert with_sorted_marks(texts).to_pylist() == ["a" + "\u0316" * 1000 + "\u0301" * 1000]


@pytest.mark.slow
def test_loops_run_where_numba_cannot_keep_them():
    # This locator serves only notebooks, so numba finds no folder, as in a read-only install.
    environment = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
    program = """if True:
        import numpy as np, snasa_core.models.vectors.glove
        from snasa_core.text.ragged import Ragged
        print(Ragged(np.array([1, -1]), np.array([0, 2])).found().values)
    """
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.stdout == "[1]\n"
    assert done.stderr.count("NUMBA_CACHE_DIR") == 1


def test_mixing_comes_from_tags_if_there_are_any_and_else_from_scripts():
    texts = pa.array(["film bahut good !", "फिल्म बहुत ही good :D @x", "all english", "😍"])
    tags = pa.array([["Eng", "Hin", "Eng", "O"], None, None, None])
    measure, basis = mixing(HINGLISH(texts), tags)
    assert measure.to_pylist() == pytest.approx([1 / 3, 1 / 4, 0, 0])
    assert basis.to_pylist() == ["language", "script", "script", "script"]
