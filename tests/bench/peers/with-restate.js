// The benchmark's two workloads as Restate handlers. It gets its best case: steps without effects leave no journal
// entry, and a request that waits for a decision is an object's state and not a suspended invocation.

import { createServer } from "node:http2";
import { createEndpointHandler, object, service, TerminalError } from "@restatedev/restate-sdk";

/** @import { Context, ObjectContext } from "@restatedev/restate-sdk" */
/** @typedef {{ category: string, amount: number }} Open */

const counter = service({
  name: "counter",
  handlers: {
    /** @param {Context} _ @param {{ count: number }} start */
    addTen: async (_, start) => ({ count: Array.from({ length: 10 }).reduce((count) => Number(count) + 1, start.count) }),
  },
});

const request = object({
  name: "request",
  handlers: {
    /** @param {ObjectContext} context @param {{ input: string, amount: number }} asked */
    open: async (context, asked) => {
      context.set("state", { category: /refund/i.test(asked.input) ? "refund" : "question", amount: asked.amount });
      return { status: "waiting" };
    },
    /** @param {ObjectContext} context @param {{ outcome: string }} decision */
    decide: async (context, decision) => {
      const open = /** @type {Open | null} */ (await context.get("state"));
      if (!open) throw new TerminalError("there is no such request");
      const closed = { ...open, ...decision, reply: `Handled ${open.category} for ${open.amount}` };
      context.set("state", closed);
      return closed;
    },
  },
});

const endpoint = createEndpointHandler({ services: [counter, request], logger: () => {} });
createServer(endpoint).listen(Number(process.argv[2]), "127.0.0.1");
