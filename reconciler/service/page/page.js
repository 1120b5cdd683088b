/*
 * The status page: its routes and keys. Each view under js/ is a function from `state` to a
 * description of elements. A new module needs a row in http/page_modules.c.
 */
import { storedToken } from "./js/api.js";
import { clusterView } from "./js/cluster.js";
import { CONDITIONS } from "./js/conditions.js";
import { dialogView, syncDialog } from "./js/dialog.js";
import { h, patch } from "./js/dom.js";
import { fleetView } from "./js/fleet.js";
import { footer, masthead, serviceBanners, tokenView } from "./js/frame.js";
import { alertBar, isOutOfDate, watchAge } from "./js/freshness.js";
import { refresh } from "./js/load.js";
import { draw, EVENTS_LOADED, onDraw, state } from "./js/state.js";

function mainView() {
    if (state.needsToken) {
        return tokenView();
    }
    if (state.route.cluster) {
        return clusterView();
    }
    return state.fleet ? fleetView()
                       : h("main", null, h("p.empty", null, !state.lost && "Loading…"));
}

function windowTitle() {
    const clusters = state.route.cluster ? [state.cluster?.status].filter(Boolean) : state.fleet;
    const worst = CONDITIONS.find(({ test }) => clusters?.some(test));
    const prefix = isOutOfDate() ? "Out of date" : worst?.label;
    return [prefix, state.route.cluster, "sconverge"].filter(Boolean).join(" · ");
}

function render() {
    const selection = getSelection();
    const inUse = selection.isCollapsed ? document.activeElement : selection.anchorNode;
    const page = h(isOutOfDate() ? "div.stale" : "div", null,
        alertBar(), masthead(), serviceBanners(), mainView(), footer(), dialogView());
    patch(document.getElementById("page"), page, inUse);
    syncDialog();
    document.title = windowTitle();
}

function parseRoute(hash) {
    const name = hash.match(/^#\/cluster\/(.+)/)?.[1];
    const search = new URLSearchParams(hash.match(/^#\/\?(.*)/)?.[1]);
    const route = { cluster: null, show: search.get("show") ?? "", query: search.get("q") ?? "" };
    try {
        return { ...route, cluster: name && decodeURIComponent(name) };
    } catch {
        return { ...route, cluster: name };
    }
}

function navigate() {
    const from = state.route;
    if (from && !from.cluster) {
        state.left.scroll = scrollY;
    }
    Object.assign(state, {
        route: parseRoute(location.hash), cluster: null, node: null, eventLimit: EVENTS_LOADED,
        dialog: null,
    });
    state.loaded.cluster = null;
    const { cluster } = state.route;
    if (!cluster) {
        state.left.hash = location.hash || "#/";
    }
    draw();
    if (from) {
        const links = [...document.querySelectorAll(".fleet a")];
        const target = links.find((link) => link.textContent === from.cluster);
        (target ?? document.querySelector("h1"))?.focus({ preventScroll: true });
        scrollTo(0, from.cluster && !cluster ? state.left.scroll : 0);
    }
    refresh();
}

function onKey(event) {
    const modified = event.ctrlKey || event.metaKey || event.altKey;
    if (event.target.matches("input") || modified || state.dialog) {
        return;
    }
    const filter = document.getElementById("filter");
    if (event.key === "/" && filter) {
        event.preventDefault();
        filter.select();
    } else if (event.key === "Escape" && state.route.cluster) {
        location.hash = state.left.hash;
    }
}

state.token = storedToken();
onDraw(render);
history.scrollRestoration = "manual";
addEventListener("hashchange", navigate);
addEventListener("keydown", onKey);
document.addEventListener("visibilitychange", () => {
    if (!document.hidden && !state.needsToken) {
        draw();
        refresh();
    }
});
navigate();
watchAge();
