import json
import tomllib
from importlib.resources import files

import numpy as np
import pyarrow as pa
import pytest

from snasa_core.base.errors import SnasaError
from snasa_core.models.ready.features import NAMES
from snasa_core.models.ready.lists import AFFIXES, bundled_languages
from snasa_core.models.ready.model import bundled_reader, ready_model
from snasa_core.models.ready.tagging import Tagger
from snasa_core.models.ready.weights import WEIGHTS
from snasa_core.text.lexicon import GRAMMAR, LISTS
from snasa_core.text.words import Words

# Made up for this test: a language, a negative text and a positive one.
POSTS = [
    ("en", "the delivery was awful and the staff were rude", "what a wonderful day, thank you"),
    ("hi", "यह फोन बहुत घटिया है", "यह फिल्म बहुत शानदार है"),
    ("hi", "yeh phone bilkul bakwas hai", "kya mast gaana hai bhai"),
    ("te", "ఈ సినిమా చాలా దారుణంగా ఉంది", "ఈ పాట చాలా బాగుంది"),
    ("te", "ee cinema chala chettha ga undi", "ee paata chala bagundi anna"),
    ("ta", "indha padam romba mokka da", "indha paatu romba arumai ah iruku"),
    ("es", "el servicio fue horrible y muy lento", "me encanta esta canción"),
    ("fr", "c'est une honte, je déteste ça", "j'adore ce film, il est magnifique"),
    ("ar", "هذا الفيلم سيء جدا وفاشل", "هذا الفيلم جميل ورائع"),
    ("ru", "это просто ужасный фильм", "это очень хороший день, спасибо"),
    ("sw", "huduma hii ni mbaya sana", "asante sana kwa huduma nzuri"),
    ("zh", "这家店的菜太难吃了", "这家店的菜非常好吃"),
    ("ja", "この映画は本当に最悪でした", "この映画は本当に最高でした"),
    ("th", "ร้านนี้บริการแย่มาก", "อาหารร้านนี้อร่อยมาก"),
]
# Languages that are easily taken for each other, in pairs and threes.
POSTS += [
    ("zu", "Lokhu kubi kakhulu, angikuthandi", "Ngiyabonga kakhulu, lokhu kuhle futhi"),
    ("xh", "Oku kubi kakhulu, andikuthandi", "Enkosi kakhulu, oku kuhle kwaye ndiyakuthanda"),
    ("da", "Maden var meget dårlig, og jeg blev skuffet", "Det er en rigtig god film"),
    ("no", "Maten var veldig dårlig, og jeg ble skuffet", "Det er en veldig god film"),
    ("af", "Die diens was baie sleg", "Ek is baie bly, dit is 'n wonderlike dag"),
    ("nl", "De service was erg slecht", "Ik ben heel blij, het is een prachtige dag"),
    ("pcm", "Dem dey craze, na mumu people wey no get sense", "Dis food sweet, una too try abeg"),
    ("am", "አገልግሎቱ በጣም መጥፎ ነው", "ይህ ፊልም በጣም ጥሩ ነው"),
    ("ti", "እቲ ኣገልግሎት ብጣዕሚ ሕማቕ እዩ", "እዚ ፊልም ኣዝዩ ጽቡቕ እዩ"),
    ("uk", "Це був жахливий день, і мені дуже погано", "Це дуже гарний фільм, дякую"),
    ("bg", "Обслужването беше ужасно и съм разочарован", "Това е много хубав филм, благодаря"),
    ("id", "Saya kecewa karena tidak bisa dipakai", "Makanannya enak banget dan ramah"),
    ("jv", "Aku ora seneng karo pelayanane sing elek", "Panganane enak tenan lan regane murah"),
    ("mr", "हे सरकार अत्यंत भ्रष्ट आहे", "हा चित्रपट खूप छान आहे"),
]


@pytest.fixture(scope="module")
def model():
    return ready_model()


def lean(model, *texts):
    probabilities = model.predict_proba(texts)
    return probabilities[:, 2] - probabilities[:, 0]


@pytest.mark.parametrize(("language", "negative", "positive"), POSTS)
def test_it_finds_the_language_and_the_sentiment(model, language, negative, positive):
    table = model.predict_table([negative, positive]).to_pydict()
    assert table["label"] == ["negative", "positive"]
    assert table["language"] == [language] * 2
    assert all(table["in_scope"])


def test_a_text_scores_the_same_in_any_company(model):
    texts = [text for _, *pair in POSTS for text in pair] + ["", "not", "good", "can't", "wait"]
    alone = np.concatenate([model.predict_proba([text]) for text in texts])
    assert np.allclose(model.predict_proba(texts * 50), np.tile(alone, (50, 1)), atol=1e-6)


def test_a_plain_statement_is_neutral_and_in_scope(model):
    table = model.predict_table(["the meeting is on monday at the office", "बैठक सोमवार को है"])
    assert table["label"].to_pylist() == ["neutral"] * 2
    assert all(table["in_scope"].to_pylist())


@pytest.mark.parametrize(
    "text",
    [
        "",
        "12345 ...",
        "@someone https://example.com/a",
        "xqzv wkjhg prtpl zzkqw",
        "ᏣᎳᎩ ᎦᏬᏂᎯᏍᏗ ᎣᏍᏓ",
        "Inuit tamarmik inunngorput nammineersinnaassuseqarlutik assigiimmillu",
        "Šī filma ir ļoti slikta un man tā nepatīk",
        "Bu kino juda yomon, menga yoqmadi",
    ],
)
def test_what_it_cannot_read_is_out_of_scope_and_unsure(model, text):
    (row,) = model.predict_table([text]).to_pylist()
    assert (row["in_scope"], row["language"]) == (False, "und")
    assert row["confidence"] < 0.47


def test_emoji_alone_are_read(model):
    table = model.predict_table(["😍😍", "😡"]).to_pydict()
    assert (table["label"], table["in_scope"]) == (["positive", "negative"], [True, True])


@pytest.mark.parametrize(
    ("plain", "negated"),
    [
        ("this is good", "this isn't good"),
        ("the room was tidy", "the room was untidy"),
        ("yeh phone accha hai", "yeh phone accha nahi hai"),
        ("bu çok lezzetli bir yemek", "bu çok lezzetsiz bir yemek"),
        ("nyaanni kun gaarii dha", "nyaanni kun gaarii miti"),
        ("这个菜很新鲜", "这个菜不新鲜"),
    ],
)
def test_negation_turns_a_word(model, plain, negated):
    before, after = lean(model, plain, negated)
    assert before > 0 > after


def test_oromo_hin_negates_only_what_follows_it():
    assert lean(ready_model("om"), "namni gaarii hin dhufne")[0] > 0


def test_a_repeated_emoji_counts_once(model):
    repeated, once = model.predict_proba(["😍" * 50, "😍"])
    assert np.allclose(repeated, once)


@pytest.mark.slow
def test_every_phrase_is_read_as_one_token():
    reader = bundled_reader()
    rows = reader.lists.entries.to_pandas()
    phrases = rows[rows.text.str.contains(" ") & rows.list.isin(LISTS[:4])]
    missed = []
    for code, own in phrases.groupby("language"):
        tagged = Tagger.of(reader.lists, [code], reader.shared)(
            Words.split(pa.array(list(own.text)))
        )
        missed += list(own.text[tagged.tags.lengths != 1])
    assert len(phrases) > 2000 and not missed


def test_negation_ends_with_its_clause(model):
    assert model.predict(["no, it is great"]).tolist() == ["positive"]


def test_what_follows_a_contrast_counts_for_more(model):
    good_last, bad_last = lean(model, "it is ugly but it is great", "it is great but it is ugly")
    assert good_last > bad_last + 0.2


def test_a_phrase_beats_its_words(model):
    labels = model.predict(["i can't wait for this", "i am fed up with this"])
    assert labels.tolist() == ["positive", "negative"]


def test_an_unlisted_romanized_spelling_is_understood(model):
    listed, unlisted = lean(model, "yeh to wahiyat hai", "yeh to waahiyaatt hai")
    assert unlisted == pytest.approx(listed) and listed < 0


def test_a_named_language_is_used_and_still_has_a_scope():
    table = ready_model("es-AR").predict_table(["horrible", "ఈ పాట చాలా బాగుంది"]).to_pydict()
    assert (table["language"], table["in_scope"]) == (["es", "und"], [True, False])
    assert ready_model("ur-en").predict_table(["so good"])["language"].to_pylist() == ["ur"]


def test_a_language_without_lists_is_refused():
    with pytest.raises(SnasaError, match=r"no word lists for the language 'xx'.*te \(Telugu\)"):
        ready_model("xx")


def test_it_has_the_methods_of_a_loaded_model(model):
    (found,) = model.explain(["这家店的菜太难吃了"])
    assert (found.label, found.examples) == ("negative", [])
    assert "难吃" in found.words[0][0]
    assert np.allclose(np.linalg.norm(model.to("cpu").embed(["good", "bad"]), axis=1), 1)
    assert model.predict_table([]).schema == model.predict_table(["good"]).schema


def test_splitting_keeps_latin_words_and_syllables_whole(model):
    tokens = model.cleaner(pa.array(["新iPhone很好", "เก้าอี้ดี"])).lists().to_pylist()
    assert "iphone" in tokens[0]
    assert "".join(tokens[1]) == "เก้าอี้ดี"
    assert not any(token[0] in "้ีา" or token[-1] == "เ" for token in tokens[1])


def test_the_weights_name_only_features_and_listed_words():
    weights = json.loads(WEIGHTS.read_text("utf-8"))
    assert list(weights["features"]) == NAMES
    assert weights["entries"].keys() <= set(bundled_reader().shared)


def test_every_language_has_a_name_and_function_words():
    lists = bundled_reader().lists
    common = lists.entries.to_pandas().query("list == 'common'").language.value_counts()
    assert all(common.get(code, 0) >= 50 for code in bundled_languages())
    assert all(name[0].isupper() and len(name) < 40 for name in lists.names.values())


def test_the_added_files_hold_only_known_lists():
    for file in (files("snasa_core.models.ready") / "words").iterdir():
        assert file.name.removesuffix(".toml") in [*bundled_languages(), "signs"]
        assert tomllib.loads(file.read_text("utf-8")).keys() <= {
            *LISTS,
            *GRAMMAR,
            *AFFIXES,
            "neutral",
            "late_negation",
        }
