"""Jobs in plain words for a coding agent that has only `studio mcp`, each with a check on what the graph then does.

python benchmarks/assistant_jobs.py prepare FOLDER [JOB…]    writes the graphs to begin with, and prints the jobs
python benchmarks/assistant_jobs.py check FOLDER [JOB…]      runs the results against a scripted model
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))  # For the tests' model server.

from tests.support.graphs import box, calc, edge, graph, node, wires
from tests.support.model_server import ModelServer, default_answer, error, said

JOBS = {}


def job(start=None, failed_on=None):
    """The docstring is the job. With `failed_on`, a run on that input is stored first."""
    return lambda check: JOBS.setdefault(check.__name__, (check, start, failed_on))


class Trial:
    def __init__(self, file, home):
        self.file, self.home = file, home

    def __call__(self, fields, *flags, first=(), status=0, **values):
        """Typed outputs take `values`, of which a tuple has one for each call. `first` are the first replies."""
        turns = {name: iter(value) for name, value in values.items() if isinstance(value, tuple)}

        def answer(request):
            if "response_format" not in request:
                return f"text-{len(server.requests)}."
            reply = json.loads(default_answer(request))
            return json.dumps({k: next(turns[k]) if k in turns else values.get(k, v) for k, v in reply.items()})

        with ModelServer(first) as server:
            server.answer, settings = answer, [f"--set={name}={value}" for name, value in fields.items()]
            command = [sys.executable, "-m", "studio", "run", self.file, "--quiet", *settings, *flags]
            variables = os.environ | server.environment | {"STUDIO_HOME": self.home}
            done = subprocess.run(command, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        self.requests = server.requests
        self.texts = [f"{said(each, 'system')}\n{said(each, 'user')}" for each in server.requests]
        return json.loads(done.stdout) if status == 0 else None

    def answering(self, answer):
        (file := Path(self.home, "answers.json")).write_text(json.dumps({"*": [answer]}))
        return f"--answers={file}"


def agent(name, prompt="{message}", **config):
    return node(name, "agent", instructions=f"You are the {name}.", prompt_template=prompt, **config)


def phases(count):
    """Phases from one template, each a loop that holds a loop."""
    inner = box("polish", "loop", [agent("editor"), agent("critic")], max_iterations=1)
    phase = box("", "loop", [agent("writer"), inner], max_iterations=1)
    nodes = [{"name": f"phase{number}", "template": "Phase"} for number in range(1, count + 1)]
    return graph(nodes, templates={"Phase": {"type": "loop", "config": phase["config"]}})


@job()
def chain(run):
    """One agent summarises the input `text`, and a second translates that summary into French.
    The result has only `french`."""
    assert run({"text": "ZEBRA"}) == {"french": "text-2."}
    assert "ZEBRA" in run.texts[0] and "text-1." in run.texts[1] and "french" in run.texts[1].lower()


@job()
def router(run):
    """A model sorts `message` by `kind`: refund, technical or other. Refunds go to an agent for refunds, technical
    questions to an engineer, and anything else gets the fixed `answer` "We will call you." with no further model call.
    The agents write `answer` too."""
    assert run({"message": "ZEBRA"}, kind="other")["answer"] == "We will call you." and len(run.texts) == 1
    for kind, word in (("refund", "refund"), ("technical", "engineer")):
        assert run({"message": "ZEBRA"}, kind=kind)["answer"] == "text-2." and len(run.texts) == 2
        assert "ZEBRA" in run.texts[1] and word in run.texts[1].lower()


@job()
def review(run):
    """A writer writes a `draft` on `topic`, and a critic gives `approved` and `feedback`. They go round until it is
    approved, four times at most. The writer sees the feedback and its own last draft."""
    assert run({"topic": "ZEBRA"}, approved=(False, True), feedback="SHORTER")["draft"] == "text-3."
    assert len(run.texts) == 4 and "SHORTER" in run.texts[2] and "text-1." in run.texts[2]
    assert run({"topic": "ZEBRA"}, approved=False) and len(run.texts) == 8


@job()
def each(run):
    """For each text in the list `reviews`, a model gives a whole number of `stars`. The result has their `average`,
    worked out with no model and no Python. With no reviews it is 0."""
    assert run({"reviews": '["a", "b", "c"]'}, stars=(1, 4, 4))["average"] == 3 and len(run.texts) == 3
    assert run({"reviews": "[]"})["average"] == 0


@job()
def panel(run):
    """A lawyer, an engineer and a salesperson each comment on `plan`, side by side and without seeing each other. A
    chair then reads all three, and writes the `decision`."""
    assert run({"plan": "ZEBRA"})["decision"] == "text-4."
    assert all("ZEBRA" in text and "text-" not in text for text in run.texts[:3]) and run.texts[3].count("text-") >= 3


@job()
def approval(run):
    """An agent drafts a `reply` to `message`. A person chooses send or drop. `status` is then "sent" or "dropped"."""
    run({"message": "ZEBRA"}, status=3)
    assert run({"message": "ZEBRA"}, run.answering("send"))["status"] == "sent"
    assert run({"message": "ZEBRA"}, run.answering("drop"))["status"] == "dropped"


@job()
def chat(run):
    """A chat bot that speaks like a pirate, and remembers the conversation."""
    run({"message": "ZEBRA"}, "--thread=a")
    assert run({"message": "And?"}, "--thread=a")["message"] == "text-1."
    assert "ZEBRA" in run.texts[0] and "pirate" in run.texts[0].lower()


@job(phases(6))
def retune(run):
    """Give every critic a temperature of 0, except the one in phase3, which gets 0.9. Change no other agent."""
    run({"message": "x"})
    wanted = [each for phase in range(1, 7) for each in (None, None, 0.9 if phase == 3 else 0)]
    assert [request.get("temperature") for request in run.requests] == wanted


@job(phases(4))
def nested(run):
    """In phase2 and phase4 only, the inner loop should go round three times, and its editor should also be told to use
    British spelling."""
    run({"message": "x"})
    told = [number for number, text in enumerate(run.texts) if "british" in text.lower()]
    assert len(run.texts) == 20 and told == [4, 6, 8, 14, 16, 18]
    assert all("You are the editor" in run.texts[number] for number in told)


@job(
    graph(
        [agent("reader", "{text}", outputs=["summary"]), agent("titler", "{summary} {audience}", outputs=["title"])],
        [edge("ENTRY", "reader"), edge("reader", "titler", keys=["summary"]), edge("titler", "EXIT")],
    ),
    {"text": "ZEBRA", "audience": "KIDS"},
)
def lost(run):
    """Its last run failed. Find out why, and mend it. The titler must still be told the audience."""
    assert run({"text": "ZEBRA", "audience": "KIDS"})["title"] == "text-2." and "KIDS" in run.texts[1]


@job(
    graph([calc("parse", amounts="[float(each) for each in line.split(';')]"), calc("add", total="sum(amounts)")]),
    {"line": "1,50; 2,25;"},
)
def broken(run):
    """Its last run failed. Mend it so that such input gives the right total, and what worked before still does."""
    assert run({"line": "1,50; 2,25;"})["total"] == 3.75 and run({"line": "1.5;2"})["total"] == 3.5


@job(graph([agent("triage"), agent("answer")], wires("ENTRY triage answer EXIT")))
def fallback(run):
    """Rename the node answer to helper. If it fails, `message` should be "Sorry, try later." and the run should
    not fail."""
    assert run({"message": "x"}, first=["fine", error(400, "no")])["message"] == "Sorry, try later."
    assert run({"message": "x"})["message"] == "text-2." and '"helper"' in Path(run.file).read_text()


# The tools were mended after the jobs above, and are not fitted to those below.


@job()
def leads(run):
    """A model gives each text in the list `leads` a whole `score` from 0 to 10. For those of 7 or more, and only for
    those, an agent writes an `email`. The result has `emails`, a list of just these, and `skipped`, how many got
    none."""
    result = run({"leads": '["a", "b", "c"]'}, score=(9, 2, 7))
    assert result["skipped"] == 1 and len(run.texts) == 5
    assert [email[:5] for email in result["emails"]] == ["text-", "text-"]
    assert run({"leads": '["a"]'}, score=0)["emails"] == []


@job()
def expenses(run):
    """A model reads the number `amount` from the text `claim`. Up to 100, `status` is "paid" at once. Above that a
    person chooses approve or reject, for "paid" or "refused". The limit can be set for a run, as the var LIMIT."""
    assert run({"claim": "x"}, amount=100)["status"] == "paid"
    run({"claim": "x"}, amount=101, status=3)
    assert run({"claim": "x"}, run.answering("reject"), amount=101)["status"] == "refused"
    assert run({"claim": "x"}, run.answering("approve"), amount=101)["status"] == "paid"
    assert run({"claim": "x"}, "--var=LIMIT=500", amount=101)["status"] == "paid"


@job()
def tally(run):
    """A chat bot that remembers the conversation, and counts its turns without a model. Each reply ends in " [turn N]",
    from 1. After three turns it no longer asks the model, and replies only "That is all for today."."""
    assert run({"message": "ZEBRA"}, "--thread=a")["message"] == "text-1. [turn 1]"
    assert run({"message": "x"}, "--thread=a")["message"] == "text-1. [turn 2]" and "ZEBRA" in run.texts[0]
    assert run({"message": "x"}, "--thread=a")["message"] == "text-1. [turn 3]"
    assert run({"message": "x"}, "--thread=a")["message"] == "That is all for today." and not run.texts
    assert run({"message": "x"}, "--thread=b")["message"] == "text-1. [turn 1]"


@job(phases(5))
def inserted(run):
    """In every phase, put a proofreader between the inner loop's editor and its critic. Limit the replies of all the
    agents of the inner loops to 200 tokens, but not in the last phase."""
    run({"message": "x"})
    limits = [request.get("max_tokens") or request.get("max_completion_tokens") for request in run.requests]
    assert limits == [None, 200, 200, 200] * 4 + [None] * 4
    assert all("proofread" in text.lower() for text in run.texts[2::4])
    assert all(f"text-{number}." in run.texts[number] for number in range(1, 20))


@job(
    graph(
        [
            box(
                "sections",
                "map",
                [agent("writer", "{heading}", outputs=["body"])],
                over="headings",
                **{"as": "heading"},
            ),
            calc("join", article="'\\n'.join(h + ': ' + body for h in headings)"),
        ],
        inputs={"headings": "array"},
    ),
    {"headings": '["A", "B"]'},
)
def article(run):
    """Its last run failed. Mend it: each line of `article` is a heading, a colon, a space and that heading's text."""
    lines = run({"headings": '["ZEBRA", "YAK"]'})["article"].splitlines()
    for heading, line in zip(("ZEBRA", "YAK"), lines, strict=True):
        assert line.startswith(f"{heading}: text-") and len(run.texts) == 2


@job(
    graph(
        [
            agent("spanish", "{text}", outputs=["es"]),
            agent("german", "{text}", outputs=["de"]),
            agent("editor", "{es} {de}"),
        ]
    )
)
def faster(run):
    """The two translators wait for each other for no reason. Let them work side by side, each seeing only `text`. If
    the German one fails, the editor goes on with `de` as "(missing)"."""
    assert run({"text": "ZEBRA"})["message"] == "text-3."
    assert "text-" not in run.texts[0] + run.texts[1] and run.texts[2].count("text-") == 2
    replies = [lambda request: error(400, "no") if "german" in said(request, "system") else "HOLA"] * 2
    assert run({"text": "ZEBRA"}, first=replies) and "HOLA (missing)" in run.texts[2]


def main(verb, folder, *names):
    failures = 0
    for name in names or JOBS:
        (check, start, failed_on), file = JOBS[name], Path(folder, f"{name}.graph.json").absolute()
        if verb == "prepare":
            file.parent.mkdir(exist_ok=True)
            if start:
                file.write_text(json.dumps(start | {"name": name}))
            if failed_on:
                Trial(file, os.environ["STUDIO_HOME"])(failed_on, status=1)
            print(f"- {file.name}{' (new)' * (not start)}: {' '.join(check.__doc__.split())}")
            continue
        with tempfile.TemporaryDirectory() as home:
            try:
                check(Trial(file, home))
                print(f"{name}: right")
            except (AssertionError, KeyError, TypeError, ValueError) as fault:
                failures += 1
                print(f"{name}: WRONG at line {fault.__traceback__.tb_next.tb_lineno} {fault}")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
