"""A run's state as a plain record. It has a version of its own, since samplers change more often than models do."""

from typing import Any

import numpy as np

from porbnet_stan.binding.draws import Draws
from porbnet_stan.records import Record
from porbnet_stan.sampling.chain import Chain
from porbnet_stan.sampling.run_state import RunState
from porbnet_stan.sampling.sampler import Tuning
from porbnet_stan.sampling.samplers import SAMPLERS


def record_state(state: RunState, sampler: str) -> Record:
    """All but the stored draws, which a file holds beside the model."""
    state.compact()
    tuning, chains = state.tuning, zip(state.chains, state.done, state.outputs, strict=True)
    return {
        "kind": sampler,
        "plan": {
            "warmup_stages": state.warmup,
            "dropped": state.dropped,
            "length": state.length,
            "automatic": state.automatic,
            "may_restart": state.may_restart,
            "limit": state.limit,
            "thin": state.thin,
        },
        "tuning": {
            "steps": dict(tuning.steps),
            "metric": tuning.metric.record(),
            "settling": tuning.settling,
            "paces": list(tuning.paces),
        },
        "chains": [
            {
                "state": chain.state.record(),
                "generator": chain.rng.bit_generator.state,
                "steps": chain.steps,
                "done": done,
                "pending": _pending(state, outputs),
            }
            for chain, done, outputs in chains
        ],
    }


def read_state(record: Record, draws: Draws | None, finished: bool) -> RunState:
    """The inverse of `record_state`, given the stored draws if there are any."""
    sampler, plan, tuning, chains = SAMPLERS[record["kind"]], record["plan"], record["tuning"], record["chains"]
    outputs: list[list[Any]] = [[] for _ in chains]
    for number, (chain, own) in enumerate(zip(chains, outputs, strict=True)):
        if draws:
            each = len(draws) // len(chains)
            own.append(draws.between(number * each, (number + 1) * each))
        if (pending := chain["pending"]) is not None:
            own.append(pending if plan["warmup_stages"] else Draws.from_record(pending))
    return RunState(
        chains=[
            Chain(sampler.read_state(each["state"]), _generator(each["generator"]), each["steps"]) for each in chains
        ],
        tuning=Tuning(
            tuning["steps"], sampler.read_metric(tuning["metric"]), tuning["settling"], tuple(tuning.get("paces", ()))
        ),
        warmup=plan["warmup_stages"],
        dropped=plan["dropped"],
        length=plan["length"],
        automatic=plan["automatic"],
        may_restart=plan["may_restart"],
        limit=plan["limit"],
        thin=plan["thin"],
        finished=finished,
        done=[each["done"] for each in chains],
        outputs=outputs,
    )


def _pending(state: RunState, outputs: list[Any]) -> Record | None:
    """What a chain has observed in this stage of warm-up, or the draws by which it is ahead of the others."""
    if not outputs:
        return None
    (output,) = outputs
    if state.warmup:
        return output
    return output.between(state.stored, len(output)).record() if len(output) > state.stored else None


def _generator(state: Record) -> np.random.Generator:
    generator = np.random.Generator(np.random.PCG64(0))
    generator.bit_generator.state = state
    return generator
