"""Gives a plan of what gcluster.py wrote the addresses and attributes of Toolkit's resources.

It filters the output of `terraform show -json`. That runs for every plan, so it imports little.
"""

import json
import re
import sys


def translate(plan):
    for resource in plan.get("resource_changes", []):
        change = resource["change"]
        template = resource["name"] == "template" and (change["after"] or change["before"])
        resource["address"] = template["input"]["address"] if template else resource["index"]
        resource["type"], resource["name"] = re.findall(r"(\w+)\.(\w+)(?:\[[^.]*)?$",
                                                        resource["address"])[0]
        for side in "before", "after":
            if change[side] is not None:
                change[side] = change[side].get("input") or {}
    return plan


if __name__ == "__main__":
    print(json.dumps(translate(json.load(sys.stdin))))
