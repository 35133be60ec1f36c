"""The benchmark's two workloads on LangGraph, which commits only when a run pauses or ends: its fastest mode."""

import asyncio
import json
import os
import statistics
import time
import uuid
from collections.abc import Awaitable, Callable, Iterator
from itertools import islice
from typing import Any, TypedDict

from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt
from psycopg import AsyncConnection
from psycopg.rows import DictRow, dict_row
from psycopg_pool import AsyncConnectionPool

SECONDS = 4.0
CALLERS = (16, 128)  # The better counts.

Operation = Callable[[str], Awaitable[None]]
Pool = AsyncConnectionPool[AsyncConnection[DictRow]]


class State(TypedDict, total=False):
    count: int
    input: str
    amount: int
    category: str
    reply: str


async def add_one(state: State) -> State:
    return {"count": state["count"] + 1}


async def classify(state: State) -> State:
    return {"category": "refund" if "refund" in state["input"].lower() else "question"}


async def route(state: State) -> str:
    return "approval" if state["category"] == "refund" and state["amount"] > 100 else "answer"


async def approval(state: State) -> Command[str]:
    return Command(goto="answer" if interrupt(f"Refund of {state['amount']}") == "approve" else END)


async def answer(state: State) -> State:
    return {"reply": f"Handled {state['category']} for {state['amount']}"}


def ids_for(seconds: float) -> Iterator[str]:
    until = time.monotonic() + seconds
    return islice(iter(lambda: uuid.uuid4().hex if time.monotonic() < until else "", ""), 1_000_000)


async def drive(callers: int, ids: Iterator[str], operation: Operation) -> tuple[dict[str, float], float]:
    """Gives the milliseconds that each operation took, and the seconds that all did."""
    began, latencies = time.perf_counter(), {}

    async def caller() -> None:
        for run in ids:
            started = time.perf_counter()
            await operation(run)
            latencies[run] = (time.perf_counter() - started) * 1000

    await asyncio.gather(*(caller() for _ in range(callers)))
    return latencies, time.perf_counter() - began


async def measure(pool: Pool) -> dict[str, float]:
    saver = AsyncPostgresSaver(pool)
    await saver.setup()
    steps = StateGraph(State).add_sequence([(f"step{number}", add_one) for number in range(10)])
    chain = steps.add_edge(START, "step0").compile(checkpointer=saver)
    nodes = StateGraph(State).add_node(classify).add_node(approval).add_node(answer)
    refund = nodes.add_edge(START, "classify").add_conditional_edges("classify", route).compile(checkpointer=saver)

    async def call(graph: Any, run: str, given: object) -> Any:
        return await graph.ainvoke(given, {"configurable": {"thread_id": run}}, durability="exit")

    async def run_chain(run: str) -> None:
        assert (await call(chain, run, {"count": 0}))["count"] == 10

    async def park(run: str) -> None:
        assert "__interrupt__" in await call(refund, run, {"input": "Refund please", "amount": 300})

    async def approve(run: str) -> None:
        assert (await call(refund, run, Command(resume="approve")))["reply"] == "Handled refund for 300"

    async def phase(callers: int, ids: Callable[[], Iterator[str]], work: Operation) -> tuple[dict[str, float], float]:
        # Untimed, so that no plan is left over from when the tables were empty.
        async with pool.connection() as connection:
            await connection.execute("analyze")
        return await drive(callers, ids(), work)

    async def runs(callers: int, seconds: float) -> tuple[float, float]:
        latencies, took = await phase(callers, lambda: ids_for(seconds), run_chain)
        return len(latencies) / took, statistics.median(latencies.values())

    async def cycles(callers: int, seconds: float) -> tuple[float, float]:
        parked, parking = await phase(callers, lambda: ids_for(seconds / 2), park)
        latencies, deciding = await phase(callers, lambda: iter(parked), approve)
        return len(parked) / (parking + deciding), statistics.median(latencies.values())

    await runs(16, 1)
    await cycles(16, 1)
    return {
        "runs_per_second": max([(await runs(callers, SECONDS))[0] for callers in CALLERS]),
        "run_ms": (await runs(1, SECONDS / 2))[1],
        "approvals_per_second": max([(await cycles(callers, SECONDS))[0] for callers in CALLERS]),
        "decision_ms": (await cycles(1, SECONDS / 2))[1],
    }


async def main() -> None:
    options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    pool: Pool = AsyncConnectionPool(os.environ["DATABASE_URL"], min_size=20, kwargs=options, open=False)
    async with pool:
        await pool.wait()
        print(json.dumps(await measure(pool)))


if __name__ == "__main__":
    asyncio.run(main())
