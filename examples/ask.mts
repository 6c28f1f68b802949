// Asks from TypeScript, with the types that openapi-typescript makes from /openapi.json.
//
// npm install openapi-fetch openapi-typescript tsx @types/node
// npx openapi-typescript http://127.0.0.1:8750/openapi.json -o askrelay.d.ts
// npx tsx ask.mts

import createClient from "openapi-fetch";
import type { paths } from "./askrelay.js";

const { ASKRELAY_URL, ASKRELAY_API_KEY } = process.env;
const relay = createClient<paths>({
  baseUrl: ASKRELAY_URL || "http://127.0.0.1:8750",
  headers: ASKRELAY_API_KEY ? { Authorization: `Bearer ${ASKRELAY_API_KEY}` } : {},
});

let { data: ask, error } = await relay.POST("/v1/asks", {
  body: {
    prompt: "Which name suits a gardening newsletter?",
    options: ["Green News", "The Potting Shed"],
    fallback: "Green News",
    min_probability: 0.8,
  },
});
while (ask && !ask.latest) {
  const params = { path: { ask_id: ask.id }, query: { wait: 60 } };
  ({ data: ask, error } = await relay.GET("/v1/asks/{ask_id}", { params }));
}
if (!ask?.latest) throw new Error(error?.error.message);
console.log(ask.latest.answer);
