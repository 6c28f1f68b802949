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

function orThrow<T>(reply: { data?: T; error?: { error: { message: string } } }): T {
  if (!reply.data) throw new Error(reply.error?.error.message);
  return reply.data;
}

// The relay holds this request until there is an event, or for a minute.
async function feed(cursor: string, wait = 60) {
  return orThrow(await relay.GET("/v1/events", { params: { query: { cursor, wait } } }));
}

// Take the cursor before you ask, so that no event is missed.
let page = await feed("now", 0);
const body = {
  prompt: "Which name suits a gardening newsletter?",
  options: ["Green News", "The Potting Shed"],
  fallback: "Green News",
};
let ask = orThrow(await relay.POST("/v1/asks", { body }));

// To hear of late votes and the owner's corrections too, keep following the feed.
while (!ask.latest) {
  page = await feed(page.next_cursor);
  for (const event of page.events) if (event.data.id === ask.id) ask = event.data;
}
console.log(ask.latest.answer);
