"""The checks that only warn. Dagster, the command line and the pages all show these same ones.

A check's name is a claim, and its docstring describes that to users. It reads only its own step's
output, and gives what is wrong, or None.
"""

from collections.abc import Sequence

from snasa_core.engine.stage import Check, Stage
from snasa_core.engine.work import Output
from snasa_core.fitting.emoji_labeled import EMOJI_LABELED
from snasa_core.fitting.vectors import VECTORS
from snasa_core.fitting.vocabulary import VOCABULARY
from snasa_core.project import Project
from snasa_core.project.lake import Manifest
from snasa_core.stages.corpus.clean import CLEAN, wordless
from snasa_core.stages.corpus.raw import RAW, unused_files
from snasa_core.stages.dataset.rows import DATASET, corpora_of
from snasa_core.stages.model.evaluation import EVALUATION
from snasa_core.stages.model.promoted import PROMOTED
from snasa_core.stages.model.validation import VALIDATION
from snasa_core.stages.monitor.audit import AUDIT
from snasa_core.stages.monitor.predictions import PREDICTIONS
from snasa_core.stages.prepare import stage_of
from snasa_core.stages.publish.results import guessing_warnings, scores_of


class Unknown(str):
    """What a check gives if it has nothing to judge by. It does not pass, yet nothing is wrong."""


def _unmeasured(output: Output) -> Unknown:
    return Unknown(f"Model {output.name} has too few labels to be measured.")


def every_file_is_used(output: Output) -> str | None:
    """No file is set aside as unreadable, or held for its labels."""
    return "\n".join(unused_files(output.project, output.name, output.manifest)) or None


def texts_keep_their_words(output: Output) -> str | None:
    """At most 5% of the posts are left with nothing but links and mentions."""
    posts = output.read("posts", ["id", "clean"])
    ids = posts["id"].filter(wordless(posts["clean"]))
    if len(ids) <= 0.05 * len(posts):
        return None
    return (
        f"{len(ids):,} of {len(posts):,} posts of {output.name} have no words, such as "
        f"{ids[:5].to_pylist()}. Check that the right column was read as text."
    )


def review_answers_are_used(output: Output) -> str | None:
    """Every answer on a review sheet labels a training row, or drops one."""
    unused = DATASET.facts_in(output.manifest.facts).unused_answers
    if not unused:
        return None
    return (
        f"Model {output.name} does not use {len(unused):,} review answers, such as "
        f"{'; '.join(unused[:3])}. Either copies of one sheet disagree (remove the older copy), or "
        "the text is now audited, held out, or gone."
    )


def emoji_agree_with_given_labels(output: Output) -> str | None:
    """Out of fold, the emoji map agrees with at least 60% of the given labels that it covers."""
    agreement = stage_of(EMOJI_LABELED).facts_in(output.manifest.facts).agreement
    if agreement is None or agreement >= 0.6:
        return None
    return (
        f"The emoji map of {output.name} agrees with only {agreement:.0%} of given labels. "
        'Raise emoji.min_agreement, use map = "learned", or use the kind snasa.'
    )


def dev_trigrams_are_known(output: Output) -> str | None:
    """The vocabulary covers at least half of the trigrams in a corpus's dev rows, if it has any."""
    poor = [
        f"Only {one.dev_coverage:.0%} of the dev trigrams of {one.corpus} occur in training."
        for one in stage_of(VOCABULARY).facts_in(output.manifest.facts).corpora
        if one.dev_coverage is not None and one.dev_coverage < 0.5
    ]
    return " ".join(poor) or None


def dev_words_have_vectors(output: Output) -> str | None:
    """At least half of the running words have a vector: of the dev rows, or if none, of train."""
    facts = stage_of(VECTORS).facts_in(output.manifest.facts)
    split, coverage = "dev", facts.dev_coverage
    if coverage is None:
        split, coverage = "train", facts.train_coverage
    if coverage is None or coverage >= 0.5:
        return None
    return (
        f"Only {coverage:.0%} of the {split} words of {output.name} have a vector. Add "
        "unlabelled texts, or a file of vectors in this language and script."
    )


def every_class_is_recognized(output: Output) -> str | None:
    """The candidate labels at least one held-out row of each class rightly."""
    facts = VALIDATION.facts_in(output.manifest.facts)
    if facts.scores is None:
        return _unmeasured(output)
    lost = ", ".join(facts.never_right)
    if not lost:
        return None
    return f"Model {output.name} gets no held-out row of {lost} right. Add labels."


def newest_candidate_is_served(output: Output) -> str | None:
    """The newest candidate passed the gate, and no older version is held."""
    facts = PROMOTED.facts_in(output.manifest.facts)
    if facts.version == facts.candidate:
        return None
    return (
        f"Model {output.name} still serves {facts.version}. The candidate {facts.candidate} was "
        f"{facts.decision}. To serve it anyway: snasa promote {output.name} {facts.candidate}"
    )


def model_beats_guessing(output: Output) -> str | None:
    """On each target corpus, macro-F1 is measurably above that of random labels."""
    scores = scores_of(output.project.lake, output.manifest)
    if not scores:
        return _unmeasured(output)
    return "\n".join(guessing_warnings(scores)) or None


def model_beats_the_majority_class(output: Output) -> str | None:
    """On each target corpus, macro-F1 is measurably above that of always giving one class."""
    scores = output.read("scores").to_pylist()
    if not scores:
        return _unmeasured(output)
    weak = [
        row["corpus"]
        for row in scores
        if row["system"] == "majority" and row["difference_low"] <= 0
    ]
    if not weak:
        return None
    return (
        f"Model {output.name} is not measurably better than the majority class, by macro-F1, "
        f"on {', '.join(weak)}. Check the labels, or add more."
    )


def posts_are_in_scope(output: Output) -> str | None:
    """At most a quarter of the unlabelled posts are unlike the text that the model learned on."""
    for row in output.read("drift").to_pylist()[1:]:
        if row["out_of_scope"] > 0.25:
            when = " of the last 7 days" if "7 days" in row["posts"] else ""
            return (
                f"{row['out_of_scope']:.0%} of the unlabelled posts{when} are out of scope for "
                f"model {output.name}: they are unlike the texts that it learned from, so its "
                "scores do not hold for them. Label some, or narrow the corpus with --lang."
            )
    return None


def model_still_works(output: Output) -> str | None:
    """Each corpus is audited, and its last month's accuracy is not measurably below held-out."""
    latest = {row["corpus"]: row for row in output.read("months").to_pylist()}
    then = AUDIT.facts_in(output.manifest.facts).held_out_accuracy
    worse = [
        f"Model {output.name} got {row['accuracy']:.1%} of {row['n']} audited posts of "
        f"{row['corpus']} from {row['month']} right, against "
        f"{then:.1%} when it was trained. Label recent texts: "
        f"snasa review {output.name} --corpus {row['corpus']} -o review.xlsx"
        for row in latest.values()
        if row["verdict"] == "worse"
    ]
    if worse:
        return "\n".join(worse)
    corpora = output.project.model(output.name).corpora
    if unaudited := [corpus for corpus in corpora if corpus not in latest]:
        clean = CLEAN.required(output.project.lake, unaudited[0])
        has_new_posts = RAW.facts_in(clean.facts).unlabelled > 0
        how = "Make one" if has_new_posts else "Add unlabelled posts, and then make one"
        return Unknown(
            f"Model {output.name} has no audit on {', '.join(unaudited)}, so nothing shows "
            f"that it still works. {how}: snasa review {output.name} "
            f"--corpus {unaudited[0]} --audit 200 -o audit.xlsx"
        )
    return None


# The gravest come first, since warnings are shown in this order.
_BY_STAGE: dict[Stage, list[Check]] = {
    EVALUATION: [model_beats_guessing, model_beats_the_majority_class],
    AUDIT: [model_still_works],
    PREDICTIONS: [posts_are_in_scope],
    VALIDATION: [every_class_is_recognized],
    PROMOTED: [newest_candidate_is_served],
    RAW: [every_file_is_used],
    CLEAN: [texts_keep_their_words],
    DATASET: [review_answers_are_used],
    stage_of(EMOJI_LABELED): [emoji_agree_with_given_labels],
    stage_of(VOCABULARY): [dev_trigrams_are_known],
    stage_of(VECTORS): [dev_words_have_vectors],
}
CHECKS = {stage.name: checks for stage, checks in _BY_STAGE.items()}


def checked_outputs(project: Project, models: Sequence[str]) -> list[Manifest]:
    """What the checks of these models, and of the corpora behind them, look at."""
    config = project.config
    corpora = dict.fromkeys(corpus for name in models for corpus in corpora_of(config, name))
    stored = (
        stage.stored(project.lake, owner)
        for stage in _BY_STAGE
        for owner in (corpora if stage.area == "corpora" else models)
        if stage.applies(config, owner)
    )
    return list(filter(None, stored))


def warnings_of(project: Project, models: Sequence[str]) -> list[str]:
    """All that is wrong with these models and their corpora, as the lake has them now."""
    found = []
    for manifest in checked_outputs(project, models):
        output = Output(project, manifest.owner, manifest, inputs=[])
        found += [manifest.blocked, *(check(output) for check in CHECKS[manifest.stage])]
    return [one for one in found if one and not isinstance(one, Unknown)]
