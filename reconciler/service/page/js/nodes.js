/* A cluster's grid of nodes. */
import { allSteps, jobsOf, opName } from "./conditions.js";
import { h } from "./dom.js";
import { byName, count, groupBy, hostlist, NUMBERS, splitName } from "./format.js";
import { card, mark, shorten } from "./parts.js";
import { draw, state } from "./state.js";

export const NAMED_NODES_MAX = 48; /* a larger grid has no room for names */
const NODE_GROUPS_MAX = 16;

/* The first whose pattern matches Slurm's state, such as MIXED+DRAIN, counts. */
const NODE_KINDS = [
    { label: "powered down", mark: "–", tone: "off", pattern: /POWER(ED|ING)_|FUTURE/ },
    { label: "down", mark: "✕", tone: "bad", pattern: /\bDOWN|FAIL|NOT_RESPONDING|INVAL|ERROR/ },
    { label: "draining", mark: "◐", tone: "warn",
      pattern: /^(?=.*DRAIN).*(ALLOC|MIX|COMPLETING)/ },
    { label: "drained", mark: "◇", tone: "odd", pattern: /DRAIN/ },
    { label: "running jobs", mark: "●", tone: "busy", pattern: /ALLOC|MIX|COMPLETING/ },
    { label: "idle", mark: "○", tone: "good", pattern: /IDLE/ },
    { label: "unknown", mark: "?", tone: "off", pattern: /^/ },
];
const NEW_NODE = { label: "not in Slurm yet", mark: "+", tone: "off" };

function nodesOf(cluster) {
    const nodes = new Map((cluster.nodes ?? []).map((node) => {
        const kind = NODE_KINDS.find(({ pattern }) => pattern.test(node.state ?? ""));
        return [node.name, { ...node, kind, steps: [] }];
    }));
    for (const step of cluster.steps) {
        for (const name of step.nodes) {
            if (!nodes.has(name) && step.op === "scale" && step.change === "add") {
                nodes.set(name, { name, kind: NEW_NODE, steps: [] });
            }
            nodes.get(name)?.steps.push(step);
        }
    }
    return [...nodes.values()].sort((a, b) => byName(a.name, b.name));
}

/* The grid is one tab stop. Up and down go to the nearest cell of the next row on the screen. */
function moveInGrid(event) {
    const cells = [...event.currentTarget.querySelectorAll(".node")];
    const i = cells.indexOf(event.target);
    const nextRow = (candidates) => {
        const { offsetTop, offsetLeft } = event.target;
        const top = candidates.find((cell) => cell.offsetTop !== offsetTop)?.offsetTop;
        const distance = (cell) => Math.abs(cell.offsetLeft - offsetLeft);
        return candidates.filter((cell) => cell.offsetTop === top)
            .sort((a, b) => distance(a) - distance(b))[0];
    };
    const move = {
        ArrowLeft: () => cells[i - 1],
        ArrowRight: () => cells[i + 1],
        ArrowUp: () => nextRow(cells.slice(0, i).reverse()),
        ArrowDown: () => nextRow(cells.slice(i + 1)),
        Home: () => cells[0],
        End: () => cells.at(-1),
    }[event.key];
    if (move && !event.altKey && !event.metaKey) {
        event.preventDefault();
        move()?.focus();
    }
}

function nodeCell(node, named, isTabStop) {
    const label = `${node.name}: ${node.kind.label}${node.steps.length ? ", change to come" : ""}`;
    const choose = () => {
        state.node = node.name;
        draw();
    };
    return h(node.steps.length ? "button.node.todo" : "button.node", {
        key: node.name, type: "button", "data-tone": node.kind.tone, title: label,
        "aria-label": label,
        "aria-current": node.name === state.node, tabindex: isTabStop ? 0 : -1,
        onfocus: choose, onclick: choose,
    }, mark(node.kind),
    named && h("span", null, node.name, node.image && h("small", null, node.image)));
}

function nodeDetail(node, cluster) {
    const jobs = jobsOf(allSteps(cluster)).filter((job) => job.nodes.includes(node.name));
    return [
        h("strong", null, node.name), " ",
        [
            node.state ?? node.kind.label,
            node.image && `image ${node.image}`,
            node.reason,
            node.steps.length && `to come: ${[...new Set(node.steps.map(opName))].join(", ")}`,
            jobs.length && `waits for job ${jobs.map((job) => job.id).join(", ")}`,
        ].filter(Boolean).join(" · "),
    ];
}

function nodeNames(nodes) {
    return hostlist(nodes.map((node) => node.name));
}

function nodeLegend(nodes) {
    const kinds = groupBy(nodes, (node) => node.kind);
    const todo = nodes.filter((node) => node.steps.length).length;
    const done = nodes.length - todo;
    return [
        todo > 0 && h("label.rollout", null,
            h("span", null, h("b", null, `${done} of ${nodes.length}`), " up to date"),
            h("progress", { max: nodes.length, value: done })),
        h("ul.legend", null,
            [NEW_NODE, ...NODE_KINDS].filter((kind) => kinds.has(kind)).reverse().map((kind) =>
                h("li", null, h("span.swatch", { "data-tone": kind.tone }, mark(kind)),
                    `${kinds.get(kind).length} ${kind.label}`)),
            todo > 0 && h("li", null, h("span.swatch.todo"), `${todo} yet to change`)),
    ];
}

/* Nodes too many to label are grouped by their names' prefix, if that makes few groups. */
function nodeGrid(nodes, tabStop) {
    const named = nodes.length <= NAMED_NODES_MAX;
    const sets = groupBy(nodes, (node) => splitName(node.name).stem);
    const grouped = !named && sets.size <= NODE_GROUPS_MAX;
    return h(named ? "div.nodes.named" : "div.nodes",
        { role: "group", "aria-label": "Nodes; the arrow keys move", onkeydown: moveInGrid },
        (grouped ? [...sets] : [["", nodes]]).map(([stem, members]) => h("div", { key: stem },
            grouped && h("h3", null, nodeNames(members)),
            h("div.grid", null, members.map((node) => nodeCell(node, named, node === tabStop))))));
}

export function nodesCard(cluster) {
    const nodes = nodesOf(cluster);
    if (!nodes.length) {
        return card("Nodes", null, h("p.empty", null,
            cluster.workers ? `${count(cluster.workers, "worker")}, in a state that we cannot see.`
                            : "The last pass saw no node."));
    }
    const chosen = nodes.find((node) => node.name === state.node);
    const closed = groupBy(nodes.filter((node) => node.reason), (node) => node.reason);
    const [reasons, more] = shorten("reasons", [...closed], 5, "reason");
    return card("Nodes", NUMBERS.format(nodes.length),
        nodeLegend(nodes),
        nodeGrid(nodes, chosen ?? nodes[0]),
        chosen && h("p.chosen", null, nodeDetail(chosen, cluster)),
        reasons.length > 0 && h("dl.reasons", null, reasons.map(([reason, members]) =>
            h("div", { key: reason },
                h("dt", null, reason), h("dd", null, h("code", null, nodeNames(members)))))),
        more);
}
