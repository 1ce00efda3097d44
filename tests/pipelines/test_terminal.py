"""What users' labels, texts and file names hold never acts on a terminal."""

import json
import re

import pytest

CODES = "\x1b]0;title\x07\x9b2J"


@pytest.mark.slow
def test_control_characters_are_spelled_out(workspace):
    rows = [{"text": f"good {n} {CODES}", "label": f"odd{CODES}{n % 2}"} for n in range(4)]
    file = workspace.root / f"{CODES}.jsonl"
    file.write_text("\n".join(map(json.dumps, rows)))
    commands = {
        "a message": ["add", "en", file, "--language", "en", "--no-model"],
        "an error": ["add", "en", f"missing{CODES}"],
        "data": ["predict", file, "--model", "ready", "--language", "en"],
    }
    for name, command in commands.items():
        output, messages = workspace.spawn(*command).communicate()
        assert r"\u001b]0;title\u0007\u009b2J" in output + messages, name
        assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", output + messages), name
    assert json.loads(output.splitlines()[0])["text"] == rows[0]["text"]
