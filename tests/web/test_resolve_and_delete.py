def outcome(reply):
    return reply.status_code, reply.json()["error"]["code"]


def test_the_owner_answers_once(api):
    path = f"/v1/asks/{api.ask(options=['Yes', 'No'])}/resolve"
    assert outcome(api.post(path, json={"answer": "Maybe"})) == (422, "VALIDATION_ERROR")
    ask = api.post(path, json={"answer": "No", "note": "Too risky."}).raise_for_status().json()
    assert (ask["status"], ask["latest"]["answer"]) == ("completed", "No")
    assert ask["latest"]["note"] == "Too risky."
    assert outcome(api.post(path, json={"answer": "Yes"})) == (409, "ALREADY_SETTLED")


def test_an_agent_cannot_pose_as_its_owner(api):
    agent, admin = api.key("agent"), api.key("ops", admin=True)
    path = f"/v1/asks/{api.ask(agent)}/resolve"
    assert outcome(api.post(path, json={"answer": "Mine"}, headers=agent)) == (403, "FORBIDDEN")
    assert api.post(path, json={"answer": "Ours"}, headers=admin).status_code == 200
    path = path.replace("resolve", "correct")
    assert outcome(api.post(path, json={"answer": "Mine"}, headers=agent)) == (403, "FORBIDDEN")
    assert api.post(path, json={"answer": "New"}, headers=admin).json()["latest"]["answer"] == "New"


def test_only_a_settled_ask_of_ones_own_is_deleted(api):
    mine, other = api.key("mine"), api.key("other")
    path = f"/v1/asks/{api.ask(mine)}"
    assert outcome(api.delete(path, headers=mine)) == (409, "NOT_SETTLED")
    api.post(f"{path}/cancel", headers=mine)
    assert api.delete(path, headers=other).status_code == 404
    deleted = api.delete(path, headers=mine)
    assert (deleted.status_code, deleted.content) == (204, b"")
    assert api.get(path, headers=mine).status_code == 404
    assert api.get("/v1/events", headers=mine).json()["events"] == []
