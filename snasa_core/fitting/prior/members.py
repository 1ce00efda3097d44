"""Making the members of a prior, each with its usual weight."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.data.posts import class_counts
from snasa_core.fitting.pairs import pairs_of
from snasa_core.fitting.preparation import Setup, Tables, classes_of
from snasa_core.fitting.prior.languages import languages_of
from snasa_core.fitting.prior.tables import (
    HELPER,
    MOST_INTENDED,
    WEAK,
    has_ready_model,
    learns_from_posts,
    made_up_rows,
)
from snasa_core.models.inputs import TEACHER, TrainingData, words_of
from snasa_core.models.linear import Linear, fit_once
from snasa_core.models.prior import READY, PriorMember, Scorer
from snasa_core.models.protocol import classifier_of
from snasa_core.models.ready import weights
from snasa_core.models.ready.member import ReadyMember
from snasa_core.settings.kinds import KINDS
from snasa_core.settings.model import ModelSettings
from snasa_core.stats.calibration import centred, logits_of
from snasa_core.stats.metrics import confusion
from snasa_core.text.words import Words

# With fewer labels, a blend's encoder learns more from the prior's view of the posts.
ENCODER_IN_PRIOR_BELOW = 100
MOST_ENCODED = 1000
FEWEST_POSTS = 100  # Fewer teach a model nothing that the ready one does not know.
FEWEST_POSTS_OF_CLASS = 5
_TEXTS_TO_SIZE_LOGITS = 200

# These were chosen on dev rows. Self-training helps most when the model cannot copy its teacher,
# so all the posts together weigh as much as a few labels.
POSTS_WEIGHT = 100
SELF_TRAINED_C = 0.6
WEAK_C = 0.2
# Until people's labels say more, weak labels weigh this much for each point of Cohen's kappa with
# the ready model, which itself weighs 1.
WEIGHT_PER_KAPPA = 6.0
MOST_WEAK_WEIGHT = 2.0
USUAL_DEVIATION = 0.6  # of the logits of a prior that has no ready model to take its size from


@dataclass(frozen=True)
class Sources:
    tables: Tables
    setup: Setup

    @cached_property
    def classes(self) -> list[str]:
        return classes_of(self.tables)

    @cached_property
    def posts(self) -> pa.Table:
        return self.tables.get("intended", self.tables["train"][:0])

    @cached_property
    def texts(self) -> Words:
        """A sample of the corpus, labelled or not."""
        own = self.tables["train"].filter(~pc.field("helper"))[:MOST_INTENDED]
        both = pa.concat_tables(rows.select(["text", "clean"]) for rows in (self.posts, own))
        return words_of(both)

    @cached_property
    def few_texts(self) -> Words:
        """Enough of the corpus to see how large a member's logits are."""
        return self.texts.take(np.arange(min(len(self.texts), _TEXTS_TO_SIZE_LOGITS)))

    @cached_property
    def languages(self) -> list[str]:
        """Those of the corpus that the ready model has word lists for."""
        return languages_of(self.setup.languages[: self.setup.targets], self.texts)

    def members_beside(self, data: TrainingData) -> list[PriorMember]:
        """The prior of a model that has enough labels to train on."""
        settings = self.setup.settings
        labels = int(data.given[data.native].sum())
        if TEACHER in data.sources or settings.strict_cleaning:
            return []
        members = []
        wants_ready = labels < KINDS[settings.kind].ready_below
        if wants_ready and has_ready_model(settings, self.classes) and self.languages:
            members.append(self.ready(self.languages))
        members += self.weak(members)
        if not members:
            return []
        taught = self.taught_by(members, self.posts)
        if learns_from_posts(settings, labels) and self.can_teach(taught):
            if labels < ENCODER_IN_PRIOR_BELOW:
                members += self.encoder(taught[:MOST_ENCODED], members)
            if "weak" not in self.tables:
                scorer = self.self_trained(taught)
                members.append(self._member("its own posts", "linear", scorer, self.classes, 1))
        factor = self.moderation(members)
        return [replace(member, weight=factor * member.weight) for member in members]

    def ready(self, languages: list[str]) -> PriorMember:
        scorer = ReadyMember.of(languages, weights.bundled_weights())
        return self._member("the ready model", READY, scorer, weights.CLASSES, 1)

    def weak(self, ready: list[PriorMember]) -> list[PriorMember]:
        """A member for the weak labels, and one for the helpers' if they are among them."""
        members = []
        for name, source in (("weak labels", WEAK), ("helper corpora", HELPER)):
            some = self.rows_from(source)
            knows = list(class_counts(some["label"]))
            if len(knows) < 2:
                continue
            data = self._data(some, knows)
            weight = 1.0
            if ready:
                columns = [self.classes.index(one) for one in knows]
                guesses = ready[0].logits(data.words)[:, columns].argmax(axis=1)
                kappa = _kappa(confusion(data.labels, guesses, len(knows)))
                weight = float(np.clip(WEIGHT_PER_KAPPA * kappa, 0, MOST_WEAK_WEIGHT))
            members.append(self._member(name, "linear", fit_once(data, WEAK_C), knows, weight))
        return members

    def rows_from(self, source: str) -> pa.Table:
        """The rows of `weak` that have this `label_source`, ready for training."""
        rows = self.tables.get("weak", self.tables["train"][:0])
        rows = rows.filter(pc.field("label_source") == source)
        return made_up_rows(rows, rows["label"], 1)

    def taught_by(self, members: list[PriorMember], posts: pa.Table) -> pa.Table:
        """The posts as training rows, with the labels that the members give them."""
        labels = pa.array(self.classes).take(joined(members, words_of(posts)).argmax(axis=1))
        weight = min(1.0, POSTS_WEIGHT / max(len(posts), 1))
        return made_up_rows(posts, labels, weight)

    def can_teach(self, taught: pa.Table) -> bool:
        counts = class_counts(taught["label"])
        rarest = min(counts.get(one, 0) for one in self.classes)
        return len(taught) >= FEWEST_POSTS and rarest >= FEWEST_POSTS_OF_CLASS

    def self_trained(self, rows: pa.Table) -> Linear:
        return fit_once(self._data(rows, self.classes), SELF_TRAINED_C)

    def encoder(self, rows: pa.Table, teachers: list[PriorMember]) -> list[PriorMember]:
        """A head on the frozen encoder, if there is one, with as much say as its teachers have."""
        settings = self.setup.located
        if not (settings.encoder_name and settings.takes_encoder):
            return []
        frozen = settings.encoder.model_copy(
            update={"model": settings.encoder_name, "tuned_layers": 0}
        )
        settings = ModelSettings(
            kind="encoder", seed=settings.seed, encoder=frozen, training=settings.training
        )
        data = self._data(made_up_rows(rows, rows["label"], 1), self.classes)
        data = replace(data, prepared={"pairs": pairs_of(data, settings)})
        fitted = classifier_of("encoder").fit(data, settings)
        deviation = centred(logits_of(fitted.held_out)).std()
        wanted = joined(teachers, data.words).std() if teachers else USUAL_DEVIATION
        weight = float(wanted / deviation)
        name = "its own posts" if teachers else "helper corpora"
        return [self._member(name, "encoder", fitted.classifier, self.classes, weight)]

    def moderation(self, members: list[PriorMember]) -> float:
        """The factor that keeps the members together as modest as the ready model is alone."""
        texts = self.few_texts
        if not len(texts):
            return 1.0
        has_ready = members[0].kind == READY
        wanted = members[0].logits(texts).std() if has_ready else USUAL_DEVIATION
        return float(min(1.0, wanted / max(joined(members, texts).std(), 1e-6)))

    def _member(
        self, name: str, kind: str, scorer: Scorer, knows: list[str], weight: float
    ) -> PriorMember:
        return PriorMember.of(name, kind, scorer, knows, self.classes, weight)

    def _data(self, rows: pa.Table, classes: list[str]) -> TrainingData:
        return TrainingData.of(
            classes, rows, rows[:0], self.setup.settings.seed, self.setup.lexicon
        )


def joined(members: list[PriorMember], texts: Words) -> np.ndarray:
    """(text, class): the members' logits, weighted and added."""
    return np.sum([member.weight * member.logits(texts) for member in members], axis=0)


def _kappa(matrix: np.ndarray) -> float:
    """How far two labellings agree beyond chance, from 0 to 1, given their confusion matrix."""
    shares = matrix / matrix.sum()
    by_chance = shares.sum(axis=0) @ shares.sum(axis=1)
    return float((np.trace(shares) - by_chance) / (1 - by_chance))
