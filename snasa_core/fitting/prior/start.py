"""The model of a corpus with too few labels to hold any out: the prior, adapted to its posts.

Its own classifier is linear. It learns from whatever labels there are, and from the posts as the
prior labels them, which keep a handful of labels from pulling it astray.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from snasa_core.data.posts import class_counts
from snasa_core.fitting.prior.languages import readable
from snasa_core.fitting.prior.members import MOST_ENCODED, Sources
from snasa_core.fitting.prior.scope import widened
from snasa_core.fitting.prior.tables import FOREIGN, has_ready_model, made_up_rows
from snasa_core.fitting.sufficiency import own_labels
from snasa_core.models.about import About, HeldOut
from snasa_core.models.model import Model
from snasa_core.models.prior import READY, Prior, PriorMember
from snasa_core.models.ready.lists import ENGLISH
from snasa_core.models.ready.tagging import related
from snasa_core.stats.calibration import Calibration, shares_of
from snasa_core.text.scope import Scope
from snasa_core.text.words import Words

NO_WORD_LISTS = "English words and emoji alone, since its language has no word lists"


def starting_model(sources: Sources) -> Model:
    classes = sources.classes
    members = _first_members(sources)
    has_ready = members[0].kind == READY
    posts = sources.posts
    if has_ready and len(members) == 1:
        posts = posts.filter(readable(Words.split(posts["clean"]), sources.languages))
    taught = sources.taught_by(members, posts)
    if sources.can_teach(taught) and members[0].kind != "encoder":
        members += sources.encoder(taught[:MOST_ENCODED], members)

    own = own_labels(sources.tables["train"])
    rows = pa.concat_tables([made_up_rows(own, own["label"], 1), taught])
    classifier = sources.self_trained(pa.concat_tables([rows, _placeholders(classes)]))
    # A classifier that has met no row of some class would only vote against that class.
    weight = 1.0 if len(class_counts(rows["label"])) == len(classes) else 0.0
    adapted = PriorMember.of("its own posts", "linear", classifier, classes, classes, weight)

    everyone = [*members, adapted]
    logits = [member.logits(sources.few_texts) for member in everyone]
    shares = shares_of(logits, np.array([member.weight for member in everyone]))
    about = About(
        members=[member.described(share) for member, share in zip(everyone, shares, strict=True)],
        held_out=HeldOut(confusion=[[0] * len(classes) for _ in classes]),
    )
    listed = list(dict.fromkeys([*related(sources.languages), ENGLISH])) if has_ready else []
    texts = Words.split(rows["clean"])
    no_bias = np.zeros(len(classes))
    return Model(
        kind="linear",
        classes_=np.array(classes, object),
        cleaner=sources.setup.cleaner,
        classifier=classifier,
        calibration=Calibration(temperature=1 / sources.moderation(everyone), offsets=no_bias),
        scope=widened(Scope.fit(texts), texts, listed),
        about=about,
        prior=Prior(members, weight, no_bias),
    )


def _first_members(sources: Sources) -> list[PriorMember]:
    """Those that need no other member to label the posts for them. There is always one."""
    ready = []
    if has_ready_model(sources.setup.settings, sources.classes) and sources.languages:
        ready = [sources.ready(sources.languages)]
    members = ready + sources.weak(ready)
    foreign = sources.rows_from(FOREIGN)
    if not members and len(foreign):
        members = sources.encoder(foreign, teachers=[])
    return members or [replace(sources.ready([ENGLISH]), name=NO_WORD_LISTS)]


def _placeholders(classes: list[str]) -> pa.Table:
    """The classes' names as rows of next to no weight, so that there is always something to fit."""
    names = pa.array(classes)
    posts = pa.table({"text": names, "clean": names, "near_key": range(len(names))})
    return made_up_rows(posts, names, weight=1e-3)
