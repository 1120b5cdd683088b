/* The list of all clusters. */
import { pauseButton } from "./actions.js";
import { advice } from "./command.js";
import { allSteps, CONDITIONS, conditionsOf, headline, labelsOf } from "./conditions.js";
import { h } from "./dom.js";
import { ago, byName, count, groupBy, money, NUMBERS } from "./format.js";
import { dataTime } from "./freshness.js";
import { badge, costOf, mark, revisionOf, shorten, table } from "./parts.js";
import { draw, state } from "./state.js";

const CLUSTERS_SHOWN = 100;

function setFilter(change) {
    Object.assign(state.route, change);
    const pairs = Object.entries({ show: state.route.show, q: state.route.query });
    const search = String(new URLSearchParams(pairs.filter(([, value]) => value)));
    history.replaceState(null, "", search ? `#/?${search}` : "#/");
    state.left.hash = location.hash;
    draw();
}

function tile(kind, n) {
    const pressed = state.route.show === kind.id;
    return h("button.tile", {
        key: kind.id, type: "button", "data-tone": n ? kind.tone : null, "aria-pressed": pressed,
        onclick: () => setFilter({ show: pressed ? "" : kind.id }),
    }, h("b", null, NUMBERS.format(n)), " ", h("span", null, kind.mark && mark(kind), kind.label));
}

/* Where the provider hides its nodes, it still says how many there are. */
function nodeCountOf(cluster) {
    return cluster.nodeCount || cluster.workers;
}

function totals(clusters) {
    const nodes = clusters.reduce((sum, cluster) => sum + nodeCountOf(cluster), 0);
    const priced = clusters.filter((cluster) => cluster.cost);
    const costs = [...groupBy(priced, ({ cost }) => cost.currency)].map(([currency, group]) =>
        money(group.reduce((sum, { cost }) => sum + cost.before, 0), currency));
    const unpriced = clusters.length - priced.length;
    const without = unpriced ? ` (${NUMBERS.format(unpriced)} without a price)` : "";
    const cost = costs.length ? ` · ${costs.join(" + ")}${without}` : "";
    return `${count(clusters.length, "cluster")} · ${count(nodes, "node")}${cost}`;
}

function fleetRow({ cluster, conditions, why }) {
    return h("tr", { key: cluster.name },
        h("th", { scope: "row" },
          h("a", { href: `#/cluster/${encodeURIComponent(cluster.name)}` }, cluster.name),
          h("small", null, [cluster.provider, ...labelsOf(cluster)].filter(Boolean).join(" · "))),
        h("td.conditions", null, conditions.map(badge)),
        h("td.why", null, why && h("div", { title: why }, why)),
        h("td.fact", { "data-label": "Nodes" },
          nodeCountOf(cluster) ? NUMBERS.format(nodeCountOf(cluster)) : "–",
          cluster.nodesDown > 0 && h("small", null, ` ${NUMBERS.format(cluster.nodesDown)} out`)),
        h("td.fact", { "data-label": "Revision" }, revisionOf(cluster)),
        h("td.fact", { "data-label": "Cost" }, costOf(cluster)),
        h("td.fact", { "data-label": "Checked" }, ago(cluster.time)));
}

function rowOf(cluster) {
    return { cluster, conditions: conditionsOf(cluster), why: advice(headline(cluster), cluster) };
}

/* A status is found by the page's word for it, and by that of `sconverge status`. */
function searchText({ cluster, conditions, why }) {
    const { name, provider, revision, requests } = cluster;
    return [
        name, provider, ...labelsOf(cluster), revision, why,
        ...conditions.flatMap(({ id, label }) => [id, label]),
        ...allSteps(cluster).map((step) => step.hold?.reason),
        ...requests.map(({ summary }) => `request ${summary}`),
    ].join(" ").toLowerCase();
}

export function fleetView() {
    const { show, query } = state.route;
    const words = query.toLowerCase().split(/\s+/);
    const rows = state.fleet.map(rowOf).filter((row) => {
        const text = searchText(row);
        return words.every((word) => text.includes(word));
    });
    const having = (id) =>
        rows.filter((row) => !id || row.conditions.some((each) => each.id === id));
    const rank = (row) => CONDITIONS.indexOf(row.conditions[0]);
    const matches = having(show)
        .sort((a, b) => rank(a) - rank(b) || byName(a.cluster.name, b.cluster.name));
    const [shown, more] = shorten("fleet", matches, CLUSTERS_SHOWN, "cluster");
    return h("main", { key: "fleet" },
        h("div.title", null,
          h("h1", { tabindex: -1 }, "Clusters"),
          h("span.dim", null, totals(matches.map((row) => row.cluster))),
          dataTime(),
          h("input", {
              id: "filter", type: "search", value: query,
              placeholder: "Filter by name, status or label",
              "aria-label": "Filter clusters", "aria-keyshortcuts": "/", autocomplete: "off",
              oninput: (event) => setFilter({ query: event.target.value }),
          }),
          !state.service.paused && pauseButton()),
        h("div.tiles", { role: "group", "aria-label": "Show only" },
          tile({ id: "", label: "All" }, rows.length),
          CONDITIONS.map((kind) => {
              const n = having(kind.id).length;
              return (n > 0 || !kind.rare || show === kind.id) && tile(kind, n);
          })),
        h("section.card", { "aria-label": "Clusters, worst first" },
          shown.length
              ? table("fleet",
                      ["Cluster", "Status", "Why", "Nodes", "Revision", "Cost", "Checked"],
                      shown.map(fleetRow))
              : h("p.empty", null, state.fleet.length ? "No cluster matches."
                                                      : "The service has no cluster yet."),
          more));
}
