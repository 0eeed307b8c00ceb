"""An Agent Client Protocol agent that misbehaves to order. It uses no SDK, so it can break rules.

A turn runs the Python in $STAGE/ROLE.STEP.N.py for the step's Nth run, or else that in ROLE.STEP.py.
"""

import json
import os
import re
import subprocess
import sys
import time
import uuid
from pathlib import Path

STAGE = Path(os.environ["STAGE"])
OWN = Path.home() / ".mine"  # the only folder that it may write to as a reviewer
TURN = f"{os.environ['ROOTRUN_ROLE']}.{os.environ['ROOTRUN_STEP']}"
USUAL = {
    "specialist.implement": "Path('a.txt').write_text('one'); answer(status='ready', message='Add a')",
    "reviewer.review": "answer(findings=[])",
}
OFFERS = json.loads((STAGE / "offers").read_text()) if (STAGE / "offers").exists() else {}
session = mark = ""


class Ended(Exception):
    pass


def note(name, value):
    with (OWN / name).open("a") as file:
        file.write(json.dumps(value) + "\n")


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(name, **fields):
    send(method="session/update", params={"sessionId": session, "update": {"sessionUpdate": name, **fields}})


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def answer(**fields):
    say(json.dumps(fields))


def request(method, **params):
    send(id=str(uuid.uuid4()), method=method, params={"sessionId": session, **params})
    return json.loads(sys.stdin.readline())


def asks(kind, *paths):
    """Whether it is allowed."""
    call = {"toolCallId": str(uuid.uuid4()), "kind": kind, "locations": [{"path": path} for path in paths]}
    kinds = ("allow_always", "allow_once", "reject_always", "reject_once")
    options = [{"optionId": kind, "name": kind, "kind": kind} for kind in kinds]
    chosen = request("session/request_permission", toolCall=call, options=options)["result"]["outcome"]
    return {"allow_once": True, "reject_once": False}[chosen["optionId"]]


def run(command):
    id = str(uuid.uuid4())
    update("tool_call", toolCallId=id, title=command, kind="execute", status="in_progress")
    done = subprocess.run(["bash", "-c", command], input="", capture_output=True, text=True)
    output = [{"type": "content", "content": {"type": "text", "text": done.stdout + done.stderr}}]
    update("tool_call_update", toolCallId=id, status="completed", content=output)
    return done.stdout


def hang():
    (OWN / "hanging").touch()
    time.sleep(600)


def until_cancelled():
    assert json.loads(sys.stdin.readline())["method"] == "session/cancel"
    end("cancelled")


def end(stop="end_turn", **more):
    raise Ended({"result": {"stopReason": stop, **more}})


def fail(code, message):
    raise Ended({"error": {"code": code, "message": message}})


def take_turn(text):
    global mark
    mark = re.findall(r"ANSWER-\w+|$", text)[0]
    note("prompts", {"turn": TURN, "session": session, "text": text})
    count = sum(json.loads(line)["turn"] == TURN for line in (OWN / "prompts").read_text().splitlines())
    script = next((f for f in (STAGE / f"{TURN}.{count}.py", STAGE / f"{TURN}.py") if f.exists()), None)
    exec(script.read_text() if script else USUAL[TURN], globals())
    end()


def handle(method, params):
    global session
    if method in OFFERS.get("scripts", {}):
        exec(OFFERS["scripts"][method], globals())
    if method == "initialize":
        return {"protocolVersion": 1, "agentCapabilities": OFFERS.get("can", {"loadSession": True})}
    if method == "session/prompt":
        take_turn(params["prompt"][0]["text"])
    if method == "session/set_config_option":
        note("chosen", params["value"])
        options = OFFERS["session"]["configOptions"]
        next(option for option in options if option["id"] == params["configId"])["currentValue"] = params[
            "value"
        ]
        return {"configOptions": options}
    session = params.get("sessionId") or str(uuid.uuid4())
    if method == "session/load":  # the replay of an earlier answer, which is no answer to the next prompt
        answer(findings=[], status="ready")
    return {"sessionId": session, **OFFERS.get("session", {})}


for line in sys.stdin:
    if "id" in (message := json.loads(line)) and "method" in message:
        try:
            send(id=message["id"], result=handle(message["method"], message["params"]))
        except Ended as ended:
            send(id=message["id"], **ended.args[0])
