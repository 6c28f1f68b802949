"""A LangGraph run that defers three decisions. Kill it while it waits, and run it again.

pip install langgraph langgraph-checkpoint-sqlite
python langgraph_defer.py [THREAD]
"""

import operator
import sys
from typing import Annotated, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send, interrupt

from askrelay import Client

SUBJECTS = ["Your parcel is on its way", "Last chance!", "A gift is waiting for you"]
THREAD = sys.argv[1] if len(sys.argv) > 1 else "campaign-1"

relay = Client()


class Campaign(TypedDict):
    subjects: list[str]
    pushy: Annotated[dict[str, str], operator.or_]


def judge(subject: str) -> dict:
    # LangGraph runs a node from its top again on resume. The key makes that find the same ask.
    ask = relay.ask(
        f'A shop emails you with the subject "{subject}". Does it feel pushy?',
        ["Yes", "No"],
        fallback="Yes",
        decide_within_seconds=3600,
        idempotency_key=f"{THREAD}:pushy:{subject}",
    )
    return {"pushy": {subject: interrupt(ask.id)}}


builder = StateGraph(Campaign).add_node(judge)
builder.add_conditional_edges(START, lambda state: [Send("judge", s) for s in state["subjects"]])

with SqliteSaver.from_conn_string("campaigns.db") as saver:
    graph = builder.compile(checkpointer=saver)
    config = {"configurable": {"thread_id": THREAD}}
    # With no input, a thread carries on from its checkpoint.
    start = None if graph.get_state(config).created_at else {"subjects": SUBJECTS}
    state = graph.invoke(start, config, durability="sync")
    while waiting := {each.value: each.id for each in state.get("__interrupt__", [])}:
        print(f"Waiting for {len(waiting)}", flush=True)
        ask = next(relay.as_settled(waiting))
        resume = Command(resume={waiting[ask.id]: ask.latest.answer})
        state = graph.invoke(resume, config, durability="sync")

for subject in SUBJECTS:
    print(f"{subject}: {state['pushy'][subject]}")
