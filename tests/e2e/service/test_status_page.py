"""The status page of a real service, in Chromium."""

import json
import shlex
import signal

import pytest

from fakes.tir_http import dropped
from support.browser import Browser
from support.git import commit
from support.service import TOKEN

MARKUP = '<img src=x onerror="document.title=1"><b>&amp;'
UNBROKEN = "w" * 120


@pytest.fixture
def browser(tmp_path):
    made = Browser(tmp_path / "browser")
    yield made
    made.close()


def assert_text_stays_text(browser, *selectors):
    for selector in selectors:
        browser.wait_for(selector, MARKUP)
    assert browser.texts("img") == []


def assert_fits_a_phone(browser):
    browser.resize(375, 500)
    boxes = "[...document.querySelectorAll('html, dialog')]"
    assert browser.evaluate(f"{boxes}.map(e => e.scrollWidth - e.clientWidth)") == [0, 0]


def run_as_printed(browser, cluster, **env):
    """The open dialog's command, from a folder without specs, and with no state folder set."""
    browser.wait_for("dialog .command code")
    (command,) = browser.texts("dialog .command code")
    env = {**cluster.env, "SCONVERGE_STATE_DIR": str(cluster.folder / "none"), **env}
    cluster.run(*shlex.split(command)[1:], env=env, cwd=cluster.shared, write=False)
    browser.press("Escape")
    browser.wait_gone("dialog[open]")
    return command


def confirm(browser, button, token=None):
    if token:
        browser.focus("dialog [name=token]")
        browser.type(token)
    browser.click("dialog button", button)
    browser.wait_gone("dialog[open]")


def assert_stayed_with(service, browser):
    strays = [x for x in browser.requests if not x.startswith((service.url + "/", "data:"))]
    assert browser.requests and strays == []


@pytest.mark.long
def test_the_page_follows_a_rollout_and_shows_what_others_wrote_as_text(cluster, serve, browser):
    cluster.spec.update(workers=2, image={"version": "v1"})
    cluster.spec["plan"].update(price=120, currency="INR")
    cluster.hook("image")
    service = serve(cluster)
    service.wait_converged()
    browser.open(service.url)
    browser.wait_for(".fleet tbody tr", "In sync")
    browser.wait_for(".title", "1 cluster · 2 nodes · 240 INR/h")
    browser.focus(".fleet a")

    # From here on the page is never reloaded.
    job = cluster.submit("-w", "workers-0", "-J", MARKUP + UNBROKEN).wait_running()
    cluster.spec["image"]["version"] = "v2"
    revision = commit(cluster)
    service.wait_held("jobs")
    browser.wait_for(".fleet tbody tr", "image workers-0: waits for 1 job")
    browser.wait_for(".fleet .badge", "Held")
    assert_fits_a_phone(browser)

    browser.press("Enter")  # the link has kept its focus
    assert_text_stays_text(browser, ".jobs th")
    browser.wait_for(".rollout", "1 of 2 up to date")
    browser.wait_for("[aria-label=Rollout]", "1 of 2 nodes done")
    browser.wait_for(".forecast", f"job {job.id} has no time limit")
    browser.wait_for(".run h3", revision[:7])
    browser.focus(".node")
    browser.wait_for(".chosen", f"image-update · to come: image · waits for job {job.id}")
    assert browser.texts(".node.todo") == ["◐\nworkers-0\nv1"]
    browser.press("ArrowRight")
    browser.wait_for(".chosen", "workers-1 IDLE · image v2")
    assert_fits_a_phone(browser)

    # No step is held for this approval: until it is given, the stricter policy holds.
    cluster.spec["policy"] = {"jobs": "requeue"}
    commit(cluster)
    digest = service.wait_status(lambda x: x["digest"], "it asks for approval")["digest"]
    browser.wait_for(".banner", f"A looser policy needs approval. Digest {digest}")
    browser.click(".banner button", "Review and approve")
    browser.wait_for("dialog .covered", "policy: jobs wait -> requeue")
    assert_text_stays_text(browser, "dialog .jobs th")
    assert_fits_a_phone(browser)
    assert "--server" in run_as_printed(browser, cluster, SCONVERGE_TOKEN=TOKEN)
    browser.wait_gone(".banner", "approval")

    browser.focus(".node:last-child")
    browser.evaluate("getSelection().selectAllChildren(document.querySelector('.node small')),"
                     "scrollTo(0, 50)")
    job.finish()
    browser.wait_for(".title .badge", "In sync")
    assert browser.texts(".node.todo, .jobs, .forecast") == []
    assert browser.evaluate("getSelection().toString()") == "v2"
    assert browser.texts(".node:focus") == ["○\nworkers-1\nv2"]
    assert browser.evaluate("scrollY") > 0

    assert browser.errors == []
    assert_stayed_with(service, browser)


@pytest.mark.long
def test_behind_a_proxy_the_page_asks_for_a_token_and_then_says_what_is_wrong(
    cluster, serve, browser
):
    cluster.spec[MARKUP] = 1  # an invalid spec, so no Slurm starts
    commit(cluster, subject=MARKUP + UNBROKEN)
    service = serve(cluster)
    browser.open("about:blank")
    browser.call("Network.setExtraHTTPHeaders", headers={"X-Forwarded-For": "127.0.0.1"})
    browser.open(service.url)
    browser.wait_for("form", "needs a token")
    browser.type("wrong")
    browser.press("Enter")
    browser.wait_for("form", "refused that token")
    browser.type(TOKEN)
    browser.press("Enter")
    assert_text_stays_text(browser, ".head", ".banners", ".why")
    assert_fits_a_phone(browser)

    browser.press("/")
    browser.type("no-such-name")
    browser.wait_for("main", "No cluster matches")

    order = {"reason": MARKUP, "clusters": [cluster.name]}
    assert service.request("/api/v1/pause", order, TOKEN)[0] == 200
    browser.open(f"{service.url}/?reloaded#/cluster/{cluster.name}")  # the tab has the token still
    assert_text_stays_text(browser, "main .banner[data-tone=warn]", ".events")
    assert_fits_a_phone(browser)
    browser.click(".banner button", "Unpause")
    assert_text_stays_text(browser, "dialog")
    run_as_printed(browser, cluster, SCONVERGE_TOKEN=TOKEN)
    assert service.status()["paused"] is None

    colours = set()
    for scheme in ("light", "dark"):
        browser.prefer(scheme)
        colours.add(browser.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(colours) == 2
    assert [x for x in browser.errors if "status of 401" not in x] == []

    (cluster.repo / ".git").rename(cluster.repo / ".gone")
    browser.wait_for(".alerts", "Not following git")
    service.stop()
    browser.wait_for(".alerts", "No status from the service")
    assert browser.texts("h1") == [cluster.name] and browser.texts(".events li")
    assert_stayed_with(service, browser)
    assert not any(TOKEN in url for url in browser.requests)


@pytest.mark.long
def test_an_incident_on_an_ssh_cluster_from_a_phone(sites, serve, tmp_path, request):
    site = sites(workers=2).boot_running("MessageTimeout=3\n")
    site.spec["slurmConf"]["MessageTimeout"] = 3
    site.spec["policy"] = {"selfHeal": False}
    service = serve(site, interval="5s")
    browser = Browser(tmp_path / "browser", site.prefix)
    request.addfinalizer(browser.close)
    browser.open(service.url)
    browser.resize(375, 667)
    browser.wait_for(".fleet .badge", "Needs approval")
    browser.click(".fleet a", "campus")
    browser.click(".banner button", "Review and approve")
    browser.wait_for("dialog .steps", "adopt")
    browser.focus("dialog [name=token]")
    browser.type("not-the-token")
    browser.press("Enter")
    browser.wait_for("dialog [role=alert]", "refused that token")
    assert_fits_a_phone(browser)
    browser.evaluate("document.querySelector('[name=token]').select()")
    confirm(browser, "Approve", TOKEN)
    browser.wait_for(".title .badge", "In sync")
    assert [x["actor"] for x in site.history() if x["ops"] == ["approve"]] == ["ops"]
    browser.resize(375, 667)

    job = site.submit("-w", "w1").wait_running()
    for by_button in True, False:
        site.run("drain", "--nodes=w1", "--reason=<img src=x>", "--timeout=0", status=3)
        browser.wait_for(".request", "waits for 1 job")
        assert browser.texts(".request h3") == ["drain w1 (<img src=x>)"]
        assert "◔Held" in browser.texts(".title .badge") and browser.texts(".jobs th small")
        browser.click(".request button", "Withdraw")
        if by_button:
            confirm(browser, "Withdraw")
        else:
            run_as_printed(browser, site, SCONVERGE_TOKEN=TOKEN)
        browser.wait_gone(".request")
        assert "DRAIN" not in site.nodes()["w1"][0]
    job.finish()

    site.exec("scontrol", "update", "NodeName=w[1-2]", "State=DOWN", f"Reason={MARKUP}")
    browser.wait_for(".banner", "No node takes jobs. 2 of 2 nodes")
    assert_text_stays_text(browser, ".banner")
    assert browser.texts(".title .badge") == ["▼Down"]
    assert "converged, down" in site.run("status").stdout
    site.exec("scontrol", "update", "NodeName=w1", "State=RESUME")
    browser.wait_for(".title .badge", "Degraded")

    controller = site.hosts["ctl"]
    slurmctld = controller.pid_of("slurmctld").split()[0]
    controller.sh(f"kill -STOP {slurmctld}")
    browser.wait_for(".banner", "Unreachable.")
    assert browser.texts(".title .badge") == ["⊘Unreachable"]
    (status,) = json.loads(site.run("status", "--format=json").stdout)["clusters"]
    assert (status["status"], status["health"], status["drifted"]) == ("held", "unreachable", False)
    assert {step["hold"]["reason"] for step in status["steps"]} == {"unreachable"}

    browser.click(".title button", "Pause")
    browser.type("slurmctld hangs")
    browser.wait_for("dialog", "History will name you as ops")
    confirm(browser, "Pause")
    browser.wait_for(".banner", "This cluster is paused. slurmctld hangs (by ops")
    controller.sh(f"kill -CONT {slurmctld}")
    assert [x for x in browser.errors if "status of 401" not in x] == []


@pytest.mark.long
def test_every_action_on_a_tir_cluster_by_command_and_by_button(tenant, serve, browser):
    record = tenant.create()
    (tenant.folder / "tokens").touch(0o600)
    service = serve(tenant)
    service.wait_converged()
    browser.open(service.url)
    browser.wait_for(".title", "1 cluster · 2 nodes")

    # Without tokens the page can send nothing, and its commands use the state folder.
    browser.click(".title button", "Pause all")
    browser.type("-x it's $HOME")
    assert browser.texts("dialog [type=submit]") == []
    assert "--state-dir" in run_as_printed(browser, tenant)
    browser.wait_for(".banners", "Every cluster is paused. -x it's $HOME")
    browser.click(".banners button", "Unpause")
    run_as_printed(browser, tenant)
    browser.wait_gone(".banners", "Every cluster is paused")  # the links below it move then

    tenant.api.inject("scale_cluster", dropped, times=2)
    tenant.spec.update(workers=3, slurmConf={"KillWait": 61}, policy={"approval": "none"})
    commit(tenant)
    browser.click(".fleet a", "llama")
    browser.click(".banner button", "Review and approve")
    tenant.spec["workers"] = 4
    commit(tenant)
    browser.wait_for("dialog [role=alert]", "The plan has changed")
    assert browser.texts("dialog .command") == []
    browser.press("Escape")
    browser.click(".banner button", "Review and approve")
    browser.wait_for("dialog .steps", "2 -> 4 workers")
    run_as_printed(browser, tenant)

    def resolve(banner):
        """Finds and clicks in one go, as the banners move with each refresh."""
        click = f"""[...document.querySelectorAll("main .banner button")]
            .filter((each) => each.parentNode.innerText.includes({json.dumps(banner)}))
            .map((each) => each.click()).length"""
        browser.wait(lambda: browser.evaluate(click), f"a banner says {banner!r}")

    def sent():
        return tenant.api.writes().count("scale_cluster")

    resolve("outcome is unknown. scale workers")
    assert "`sconverge resolve" not in browser.texts("body")[0]
    run_as_printed(browser, tenant)
    service.wait_status(lambda x: sent() == 2 and x["resolvable"][0]["kind"] == "outcome",
                        "the second request is lost too")

    service.tokens.write_text(f"ops {TOKEN}\n")
    service.process.send_signal(signal.SIGHUP)
    resolve("outcome is unknown. scale workers")
    browser.wait_for("dialog [name=token]")
    confirm(browser, "I have checked it", TOKEN)
    service.wait(lambda: record.nodes == 4, "it scales")
    resolve("made by hand. reconfigure KillWait")  # no earlier `resolve` has taken it for made
    browser.wait_for("dialog", "History will name you as ops")
    confirm(browser, "I have made it")
    browser.wait_for(".title .badge", "In sync")

    tenant.run("pause", "--cluster=llama", "--reason=rack 4")
    assert service.request("/api/v1/pause", {"reason": "outage"}, TOKEN)[0] == 200
    browser.wait_for("main .banner", "first end the pause of all")
    browser.click(".banners button", "Unpause")
    confirm(browser, "Unpause")
    assert service.status()["paused"]["reason"] == "rack 4"
    browser.click("main .banner button", "Unpause")
    confirm(browser, "Unpause")
    assert service.status()["paused"] is None and sent() == 3
    assert browser.errors == []
    assert_stayed_with(service, browser)


@pytest.mark.long
def test_old_news_says_so_and_git_hides_no_reason(tenant, serve, browser):
    hang = tenant.shared / "hang"
    tenant.wrap("git", f'while [ -e {hang} ]; do sleep 0.2; done; exec "$real" "$@"')
    tenant.create()
    tenant.spec["policy"] = {"paused": True}
    commit(tenant)
    service = serve(tenant, repo=f"file://{tenant.repo}")
    service.wait_converged()
    browser.open(service.url)
    browser.resize(375, 300)
    browser.wait_for(".fleet tbody tr", "policy.paused is set")
    for word, rows in ("paused", 1), ("in sync", 1), ("converged", 1), ("failed", 0), ("", 1):
        browser.open(f"{service.url}/#/?q={word}")
        browser.wait_for(".title", f"{rows} cluster")

    def wait_alert_in_sight(text):
        browser.evaluate("scrollTo(0, 10000)")
        browser.wait_for(".alerts", text)
        assert browser.evaluate("scrollY") > 50
        assert browser.evaluate("!!document.elementFromPoint(9, 9).closest('.alerts')")

    hang.touch()
    wait_alert_in_sight("A fetch has been running for")
    away = tenant.repo.rename(tenant.folder / "away")
    hang.unlink()
    wait_alert_in_sight("Not following git")
    assert browser.texts(".why") == ["policy.paused is set"]
    away.rename(tenant.repo)
    tenant.spec["wrkers"] = 2
    commit(tenant)
    browser.wait_for(".why", "its spec is invalid")
    browser.wait_for(".tile", "1\n✕Failed")

    # The list is not loaded while a cluster is shown, so it is the older of the two views.
    browser.click(".fleet a", "llama")
    browser.wait_for(".banner", "Paused by its spec")
    as_of = "document.querySelector('.as-of time')?.dateTime"
    first = browser.evaluate(as_of)
    service.wait(lambda: browser.evaluate(as_of) > first, "the cluster is loaded again")
    service.process.send_signal(signal.SIGSTOP)
    try:
        wait_alert_in_sight("It has not answered for")
        browser.press("Escape")
        browser.wait_for("h1", "Clusters")
        assert browser.evaluate(as_of) <= first and browser.texts(".stale .fleet")
    finally:
        service.process.send_signal(signal.SIGCONT)
    browser.wait_gone(".alerts p")

    # A tab comes back after an hour. Its age shows before any request can have been answered.
    assert "1 h old" in browser.evaluate("""(() => {
        const now = Date.now;
        Date.now = () => now() + 3600e3;
        document.dispatchEvent(new Event("visibilitychange"));
        return document.querySelector(".alerts").innerText;
    })()""")
    browser.wait_gone(".alerts p")
    assert "just now" in browser.texts(".fleet tbody tr")[0]  # though the browser's clock is wrong
