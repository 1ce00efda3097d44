import pyarrow as pa

from snasa_core.data.keys import text_keys

LONG = "pehle laga tha ki film achhi hogi par interval ke baad sab bikhar gaya"


def keys(*texts):
    return [array.tolist() for array in text_keys(pa.array(texts))]


def test_the_text_key_ignores_how_a_post_travelled():
    text, _ = keys(
        "Mast film 😍 & gaane",
        "RT @a_b: mast  FILM ðŸ˜\x8d &amp; gaane https://t.co/x",
        "RT @ a _ b mast film 😍 & gaane https // t . co / y",
    )
    assert len(set(text)) == 1


def test_the_text_key_keeps_what_changes_the_meaning():
    text, near = keys("wah 😍", "wah 😡", "wah :(", "😍", "😡")
    assert len(set(text)) == 5
    assert near[0] == near[1] == near[2] != near[3] != near[4]


def test_a_truncated_retweet_is_a_near_duplicate_of_its_original():
    text, near = keys(LONG, f"RT @someone: {LONG[:50]}…", f"aur {LONG}")
    assert text[0] != text[1]
    assert near[0] == near[1] != near[2]


def test_keys_are_frozen():
    """Stored splits follow from these numbers. If this fails, old rows would move."""
    assert keys(f"RT @x: {LONG} ðŸ˜¡", "ज़िन्दगी अच्छी है", "సినిమా బాగా లేదు ❤️") == [
        [-7410096567668556098, 4931254986372310608, -2144722330241725102],
        [-5311481828172778484, -7940539879732125323, 3259701335083431862],
    ]
