import json

from rootrun.agents.transcripts import conversations


def test_the_transcripts_of_agent_clis_take_the_same_shape(tmp_path):
    said, ran = (
        {"type": "text", "text": "Hi"},
        {"type": "tool_use", "name": "Bash", "input": {"command": "ls"}},
    )
    command = {"type": "command_execution", "command": "ls", "aggregated_output": "\x1b[2J"}
    lines = [
        {"type": "assistant", "message": {"content": [said, ran]}},
        {"type": "user", "message": {"content": [{"type": "tool_result", "content": [said]}]}},
        {"type": "item.completed", "item": command},
    ]
    (tmp_path / "003-review-0a.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines) + '{"to')
    claude = [("reply", "Hi"), ("call", "Bash\ncommand: ls"), ("result", "Hi")]
    entries = [*claude, ("call", "ls"), ("result", "\\x1b[2J")]
    assert conversations(tmp_path) == [
        {"id": "003-review-0a", "name": "review", "entries": entries, "cut": False}
    ]
