// A Node receiver, with no dependencies, that verifies each webhook and acts on each event once.
//
//     ASKRELAY_WEBHOOK_SECRET=$(askrelay secret) PORT=8000 node receiver.mjs

import { createHmac, timingSafeEqual } from "node:crypto";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

const SECRET = process.env.ASKRELAY_WEBHOOK_SECRET ?? "";
const KEY = Buffer.from(SECRET.replace(/^whsec_/, ""), "base64");
const TOLERANCE_SECONDS = 300;
const MAX_BYTES = 4 * 1024 * 1024;

// With an empty key, anyone could sign.
if (KEY.length === 0) {
  console.error("Set ASKRELAY_WEBHOOK_SECRET to what `askrelay secret` prints.");
  process.exit(1);
}

// In production: a unique column, written in the same transaction as the work.
const handled = new Set();

function isGenuine(headers, body) {
  const { "webhook-id": id, "webhook-timestamp": sent, "webhook-signature": given = "" } = headers;
  const digest = createHmac("sha256", KEY).update(`${id}.${sent}.`).update(body).digest("base64");
  const expected = Buffer.from(`v1,${digest}`);
  // While a secret is being rotated there are several signatures, and one match is enough.
  const signed = given
    .split(" ")
    .map((signature) => Buffer.from(signature))
    .some((each) => each.length === expected.length && timingSafeEqual(each, expected));
  return signed && Math.abs(Date.now() / 1000 - Number(sent)) <= TOLERANCE_SECONDS;
}

async function receive(request) {
  if (!(Number(request.headers["content-length"]) <= MAX_BYTES)) return 413;
  const body = await buffer(request);
  if (!isGenuine(request.headers, body)) return 401;
  const { id, type, data } = JSON.parse(body);
  if (!handled.has(id)) {
    console.log(type, data.id, JSON.stringify(data.latest.answer));
    handled.add(id);
  }
  return 204;
}

createServer(async (request, response) => {
  response.writeHead(await receive(request).catch(() => 500)).end();
}).listen(process.env.PORT ?? 8000, "127.0.0.1");
