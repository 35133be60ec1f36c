// The benchmark's two workloads on DBOS for TypeScript, which commits after each step.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { DBOS } from "@dbos-inc/dbos-sdk";

const SECONDS = 4;
const CALLERS = [16, 128]; // The better counts.

/** @typedef {(run: string) => Promise<void>} Operation */

/** DBOS would have the caller poll to learn that a run waits; being told at once is its best case. */
const parkings = /** @type {Map<string, (value?: unknown) => void>} */ (new Map());
const results = /** @type {Map<string, { getResult(): Promise<string> }>} */ (new Map());

const chain = DBOS.registerWorkflow(
  async () => {
    let count = 0;
    while (count < 10) count = await DBOS.runStep(async () => count + 1, { name: "add" });
    return count;
  },
  { name: "chain" },
);

const refund = DBOS.registerWorkflow(
  async (/** @type {string} */ input, /** @type {number} */ amount) => {
    const category = await DBOS.runStep(async () => (/refund/i.test(input) ? "refund" : "question"), { name: "classify" });
    if (category === "refund" && amount > 100) {
      parkings.get(DBOS.workflowID ?? "")?.();
      if ((await DBOS.recv(undefined, 3600)) !== "approve") return "";
    }
    return DBOS.runStep(async () => `Handled ${category} for ${amount}`, { name: "answer" });
  },
  { name: "refund" },
);

/** @type {Operation} */
async function runChain(run) {
  assert.equal(await DBOS.withNextWorkflowID(run, chain), 10);
}

/** @type {Operation} */
async function park(run) {
  const parked = new Promise((resolve) => parkings.set(run, resolve));
  results.set(run, await DBOS.startWorkflow(refund, { workflowID: run })("Refund please", 300));
  await parked;
}

/** @type {Operation} */
async function approve(run) {
  await DBOS.send(run, "approve");
  assert.equal(await results.get(run)?.getResult(), "Handled refund for 300");
}

/** @param {number} seconds */
function* idsFor(seconds) {
  const until = performance.now() + seconds * 1000;
  for (let made = 0; made < 1e6 && performance.now() < until; made++) yield randomUUID();
}

/**
 * @param {number} callers
 * @param {IterableIterator<string>} ids
 * @param {Operation} operation
 */
async function drive(callers, ids, operation) {
  const began = performance.now();
  const latencies = /** @type {Map<string, number>} */ (new Map());
  const caller = async () => {
    for (const run of ids) {
      const started = performance.now();
      await operation(run);
      latencies.set(run, performance.now() - started);
    }
  };
  await Promise.all(Array.from({ length: callers }, caller));
  const sorted = [...latencies.values()].sort((a, b) => a - b);
  return { runs: [...latencies.keys()], seconds: (performance.now() - began) / 1000, ms: sorted[sorted.length >> 1] };
}

/** @typedef {(callers: number, seconds: number) => Promise<{ rate: number, ms: number }>} Workload */

/** @type {Workload} */
async function runs(callers, seconds) {
  const done = await drive(callers, idsFor(seconds), runChain);
  return { rate: done.runs.length / done.seconds, ms: done.ms };
}

/** @type {Workload} */
async function cycles(callers, seconds) {
  const parked = await drive(callers, idsFor(seconds / 2), park);
  // Untimed, so that every run is really waiting before the first is approved.
  await new Promise((resolve) => setTimeout(resolve, 50));
  const decided = await drive(callers, parked.runs.values(), approve);
  return { rate: parked.runs.length / (parked.seconds + decided.seconds), ms: decided.ms };
}

/** @param {Workload} workload */
async function measure(workload) {
  await workload(16, 1);
  let rate = 0;
  for (const callers of CALLERS) rate = Math.max(rate, (await workload(callers, SECONDS)).rate);
  return [rate, (await workload(1, SECONDS / 2)).ms];
}

DBOS.setConfig({ name: "peers", systemDatabaseUrl: process.env.DATABASE_URL, systemDatabasePoolSize: 20, logLevel: "error" });
await DBOS.launch();
const [runs_per_second, run_ms] = await measure(runs);
const [approvals_per_second, decision_ms] = await measure(cycles);
console.log(JSON.stringify({ runs_per_second, run_ms, approvals_per_second, decision_ms }));
await DBOS.shutdown();
process.exit();
