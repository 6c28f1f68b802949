"""The demo's five asks, how the simulated people answer, and the webhooks that must follow."""

from typer import echo

from worker.sandbox.demo.stage import Stage, open_stage


def run_demo(command: str) -> None:
    echo("A real API, worker and database; simulated people. Nothing leaves this machine.")
    with open_stage() as stage:
        for scene in (_overruled, _on_time, _approved, _suggested, _in_private):
            scene(stage)
    echo(f"\nAll {len(stage.events)} signed webhooks arrived. Now ask your own:")
    echo(f"  {command} up --sandbox")
    echo(f'  {command} ask "Tabs or spaces?" --option Tabs --option Spaces --wait')


def _overruled(stage: Stage) -> None:
    stage.scene("A clear lead overrules your guess, without waiting for all seven votes")
    prompt = "A card was declined at checkout. Which message is better?"
    stage.ask(prompt, options=["Apologise", "Just state it"], fallback="Apologise", min_responses=7)
    stage.crowd_answers("Just state it", "Apologise", "Just state it", "Just state it")
    stage.expect("ask.consensus", "Just state it")


def _on_time(stage: Stage) -> None:
    stage.scene("With no votes in three seconds your guess stands, and late votes revise it")
    prompt = "A small fix is ready at 5 pm on a Friday. When should it ship?"
    stage.ask(prompt, options=["Now", "On Monday"], fallback="On Monday", decide_within_seconds=3)
    stage.expect("ask.expired", "On Monday")
    stage.crowd_answers("Now", "Now")
    stage.expect("ask.revised", "Now")


def _approved(stage: Stage) -> None:
    stage.scene("The crowd only advises, and the owner decides")
    prompt = "A loyal customer missed the refund window by a day. Refund them?"
    stage.ask(prompt, options=["Refund", "Decline"], owner_role="final", ask_owner_seconds=60)
    stage.crowd_answers("Decline", "Decline", "Decline")
    stage.owner_answers("Refund")
    stage.expect("ask.completed", "Refund")


def _suggested(stage: Stage) -> None:
    stage.scene("People suggest words, and a runoff chooses among them")
    prompt = "A button keeps an item to buy another day. What should it say?"
    stage.ask(prompt, fallback="Add to list", min_responses=3)
    stage.crowd_answers("Save for later", "Keep for later", "Maybe later")
    stage.expect("ask.completed", "Add to list")
    stage.runoff()
    stage.crowd_answers("Save for later", "Save for later", "Save for later")
    stage.expect("ask.consensus", "Save for later")


def _in_private(stage: Stage) -> None:
    stage.scene("Your own team votes in private")
    prompt = "Our largest customer wants 20% off to renew. Do we agree?"
    stage.ask(prompt, options=["Agree", "Offer 10%"], fallback="Agree", voters="team")
    stage.team_answers("Offer 10%", "Agree", "Offer 10%")
    stage.expect("ask.consensus", "Offer 10%")
