"""Reads a plan's JSON."""


def ops(plan):
    return sorted(step["op"] for step in plan["steps"])


def step_of(plan, op):
    (step,) = [step for step in plan["steps"] if step["op"] == op]
    return step


def holds(plan):
    """The reason for which each step waits, by "OP TARGET"."""
    return {f"{x['op']} {x['target']}": x["hold"] and x["hold"]["reason"] for x in plan["steps"]}


def in_the_way(step):
    return sorted(job["id"] for job in step["jobs"])


def hold_reasons(plan):
    return set(holds(plan).values())
