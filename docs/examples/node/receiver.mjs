// This is a webhook receiver. Run `npm install standardwebhooks`, then run it
// with WEBHOOK_SECRET and PORT set.
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";

const webhook = new Webhook(process.env.WEBHOOK_SECRET);

const server = createServer(async (request, response) => {
  let payload;
  try {
    // Verify the raw bytes, before anything parses them.
    payload = webhook.verify(await buffer(request), request.headers);
  } catch {
    return response.writeHead(401).end();
  }
  // Store the event here, under webhook-id as a unique key, and do the work later.
  console.error(request.headers["webhook-id"], payload);
  response.writeHead(204).end();
});

server.listen(Number(process.env.PORT ?? 0), "127.0.0.1", () => {
  console.log(`listening on http://127.0.0.1:${server.address().port}`);
});
