"""The commands with the ready model, in and outside a project."""

import pytest

POSTS = [{"text": "yeh phone bilkul bakwas hai"}, {"text": "me encanta esta canción"}]


@pytest.fixture
def folder(workspace):
    """A folder with posts, and no project."""
    (workspace.root / "snasa.toml").unlink()
    workspace.save("posts.csv", POSTS)
    return workspace


def test_it_is_the_default_outside_a_project_and_says_so(folder):
    assert "the ready model is used" in folder.snasa("predict", "posts.csv").stderr
    rows = folder.lines("predict", "posts.csv")
    assert [(row["label"], row["language"]) for row in rows] == [
        ("negative", "hi"),
        ("positive", "es"),
    ]
    named = folder.snasa("explain", POSTS[0]["text"], "--model", "ready", "--language", "hi-en")
    assert "bakwas" in named.stdout.splitlines()[2] and not named.stderr
    assert "no word lists" in folder.refused("predict", "posts.csv", "--language", "xx")


def test_it_is_the_default_until_a_model_is_trained(workspace, starter):
    workspace.add("en", starter("english"))
    workspace.save("posts.csv", POSTS)
    assert "the ready model is used" in workspace.snasa("predict", "posts.csv").stderr
    assert "not trained yet" in workspace.refused("predict", "posts.csv", "--model", "en")


def test_a_trained_model_is_the_default_and_takes_no_language(trained):
    trained.save("posts.csv", POSTS)
    assert "language" not in trained.lines("predict", "posts.csv")[0]
    assert trained.lines("predict", "posts.csv", "--model", "ready")[0]["language"] == "hi"
    assert "--model ready" in trained.refused("predict", "posts.csv", "--language", "hi")


def test_a_users_own_model_of_that_name_wins(trained, starter):
    trained.save("posts.csv", POSTS)
    (trained.root / "ready").mkdir()
    assert "language" in trained.lines("predict", "posts.csv", "--model", "ready")[0]
    (trained.root / "ready").rmdir()
    trained.snasa("export", "en", "ready")
    assert "language" not in trained.lines("predict", "posts.csv", "--model", "ready")[0]
    trained.add("ready", starter("hindi"), language="hi")
    assert "not trained yet" in trained.refused("predict", "posts.csv", "--model", "ready")
