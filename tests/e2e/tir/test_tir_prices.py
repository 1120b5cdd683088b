"""Plans, prepaying and cost limits on `tir`."""

from fakes.tir import H100, H200
from support.plans import hold_reasons, ops, step_of
from support.processes import said


def test_prepaying_needs_approval_and_fixes_the_size(tenant):
    tenant.spec["plan"]["billing"] = "1-month"
    plan = tenant.apply_held()
    assert step_of(plan, "create")["impact"] == "destructive" and hold_reasons(plan) == {"approval"}
    assert tenant.api.writes() == []
    tenant.apply("--approve", plan["digest"])
    assert tenant.tir.only().price == 3417
    tenant.assert_converged()

    tenant.spec["workers"] = 3
    done = tenant.try_once()
    assert done.returncode != 0 and "committed" in said(done)
    assert tenant.api.writes() == ["add_key", "create"]


def test_a_committed_price_id_is_not_bought_as_hourly(tenant):
    tenant.spec["plan"] = {"id": 309, "priceId": 3417}
    assert tenant.try_once().returncode != 0
    assert tenant.tir.created == []


def test_the_cost_limit_goes_by_tirs_price(tenant):
    tenant.spec["plan"].update(price=10, currency="INR")
    tenant.spec["policy"] = {"maxHourlyCost": 100}
    assert "maxHourlyCost" in said(tenant.apply(status=1))
    assert tenant.tir.created == []


def test_the_cost_limit_also_stops_a_hook(tenant):
    tenant.create()
    tenant.add_hook("reconfigure", lambda: None)
    tenant.spec["plan"] = {"name": H200, "price": 10, "currency": "INR"}
    tenant.spec["policy"] = {"maxHourlyCost": 5000}
    (error,) = tenant.plan(status=1)["errors"]
    assert "maxHourlyCost" in error


def test_a_plan_is_told_by_its_id(tenant):
    tenant.create()
    tenant.spec["policy"] = {"replace": True}
    tenant.spec["plan"] = {"id": 309, "billing": "1-month"}
    (step,) = tenant.plan()["steps"]
    assert (step["op"], step["drains"]) == ("reconfigure", False), "only the billing changes"

    tenant.spec["plan"] = {"name": H100, "id": 310}
    plan = tenant.plan(status=1)
    assert ops(plan) == ["replace"] and "plan.id" in plan["errors"][0]

    tenant.spec["plan"] = {"name": H200, "id": 309}
    plan = tenant.plan()
    assert plan["steps"] == [] and H100 in plan["notes"][0]


def test_no_inventory_is_waited_for_and_no_credit_is_an_error(tenant):
    record = tenant.create()
    tenant.spec["workers"] = 4
    tenant.tir.has_credit = False
    assert "credit" in said(tenant.apply(status=1))
    assert tenant.api.writes() == ["scale_cluster"]

    tenant.tir.has_credit, tenant.tir.free_nodes = True, 1
    assert hold_reasons(tenant.apply_held()) == {"provider"}
    tenant.api.requests.clear()
    tenant.apply(status=3, timeout="2s")
    assert len(tenant.api.writes()) <= 2 and record.nodes == 2
    tenant.tir.free_nodes = 2
    tenant.apply()
    assert record.nodes == 4
