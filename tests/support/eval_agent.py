"""A scripted agent for evals: `eval_agent.py MANNER`. It is no model: it is handed the answers."""

import json
import os
import sys
import time
from pathlib import Path

stage, role = Path(os.environ["STAGE"]), os.environ["ROOTRUN_ROLE"]
prompt, request = sys.stdin.read(), json.loads(Path(os.environ["ROOTRUN_REQUEST"]).read_text())
manner = "bad" if "Be careless." in prompt else sys.argv[1]
with (stage / "turns").open("a") as turns:
    print(role, manner, file=turns)
(stage / f"{role}.prompt").write_text(prompt)
if (stage / "crash").exists():
    sys.exit("out of order")
if (stage / "stall").exists() and len((stage / "turns").read_text().splitlines()) > 1:
    time.sleep(60)

known = json.loads((stage / "answers.json").read_text()).get(request["node"]["id"])
if manner == "mute":
    print("I would rather not say.")
elif role == "grader":
    marks = {"requirements": 8, "quality": 4}
    print(json.dumps({name: {"score": n, "evidence": f"about {name}"} for name, n in marks.items()}))
elif role == "specialist" and all(
    Path(p).exists() and Path(p).read_text() == t for p, t in known["writes"].items()
):
    print('{"status": "unchanged", "message": "An earlier node did this too."}')
elif role == "specialist":
    for path, text in known["writes"].items():
        # The bad one keeps the build green and does nothing else.
        with open(path, "w" if manner == "good" else "a") as file:
            file.write(text if manner == "good" else "# To do.\n")
elif "finding" not in known:
    print('{"findings": []}')
elif manner == "good":
    print(json.dumps({"findings": [known["finding"]] if known["finding"] else []}))
else:
    vague = {
        "severity": "high",
        "path": next(iter(known["writes"])),
        "line": 1,
        "claim": "Hm.",
        "evidence": "",
    }
    print(json.dumps({"findings": [vague]}))
