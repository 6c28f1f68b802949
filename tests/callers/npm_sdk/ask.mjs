// Uses the official npm SDK as its own guide does, and prints what it saw.
import { AskHumanClient, AskHumanOrchestrator } from "@ask-a-human/sdk";

const [baseUrl, prompt] = process.argv.slice(2);
const client = new AskHumanClient({ baseUrl, agentId: "my-agent" });
const question = {
  prompt,
  type: "multiple_choice",
  options: ["A", "B"],
  minResponses: 3,
  idempotencyKey: prompt,
};

const first = await client.submitQuestion(question);
const orchestrator = new AskHumanOrchestrator(client, { pollInterval: 100, maxBackoff: 200 });
const answered = await orchestrator.submitAndWait(question, { minResponses: 3, timeout: 60000 });
const errors = [
  await client.getQuestion("q_none").catch((error) => error.name),
  await client.submitQuestion({ prompt, type: "multiple_choice" }).catch((error) => error.name),
];
console.log(JSON.stringify({ first, answered, errors }));
