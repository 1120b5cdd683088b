/* A cluster's drains, resumes and restarts: those that are open, or have failed in the last day. */
import { advice } from "./command.js";
import { actionButton } from "./dialog.js";
import { h } from "./dom.js";
import { at, count, hostlist } from "./format.js";
import { badge, card, shorten } from "./parts.js";
import { stepList } from "./plan.js";
import { state } from "./state.js";

const REQUESTS_SHOWN = 5;

const WITHDRAWAL_EFFECTS = {
    drain: "The nodes that it drained go back into service, unless something else keeps them out.",
    resume: "The nodes that are not back yet stay drained.",
};
const RESTART_WITHDRAWAL_EFFECT = "Nothing more is restarted, and the nodes that wait go back " +
    "into service. A restart that has begun is finished.";

function mayWithdraw(request) {
    return request.state === "open" && !request.withdrawnBy && !request.error;
}

function stageOf(request) {
    if (request.withdrawnBy) {
        return { label: `withdrawn by ${request.withdrawnBy}`, tone: "off" };
    }
    if (request.error) {
        return { label: "failed", tone: "bad" };
    }
    if (!request.plan) {
        return { label: "pending", tone: "busy" };
    }
    return request.plan.steps.some((step) => step.hold) ? { label: "held", tone: "warn" }
                                                        : { label: "under way", tone: "busy" };
}

function asker({ by, since }) {
    return ["asked by ", by, ", ", at(since)];
}

function withdrawal(request) {
    const { id } = request;
    const current = () => state.cluster?.status?.requests.find((each) => each.id === id);
    return {
        title: `Withdraw request ${id} of ${request.cluster}`,
        content: [
            h("p", null, h("strong", null, request.summary), ", ", asker(request)),
            h("p", null, WITHDRAWAL_EFFECTS[request.kind] ?? RESTART_WITHDRAWAL_EFFECT),
        ],
        button: "Withdraw", path: "withdraw",
        body: () => ({ id }),
        words: () => ["withdraw", String(id)],
        outdated: () => !(current() && mayWithdraw(current())) &&
            "This request has ended, or has been withdrawn.",
    };
}

function requestItem(request, cluster) {
    const { plan, restarted, nodes } = request;
    const errors = new Set([request.error, ...plan?.errors ?? []].filter(Boolean));
    const notes = new Set([...request.notes, ...plan?.notes ?? []]);
    const givesBack = request.state === "open" && !mayWithdraw(request);
    return h("div.request", { key: request.id },
        h("div.what", null, h("h3", null, request.summary), badge(stageOf(request))),
        h("small", null, `Request ${request.id}, `, asker(request)),
        restarted.length > 0 &&
            h("p", null, `${restarted.length} of ${count(nodes.length, "node")} done: `,
              h("code", null, hostlist(restarted))),
        [...errors].map((error) => h("p.note", { "data-tone": "bad" }, advice(error, cluster))),
        givesBack && h("p.dim", null, "It has yet to give its nodes back."),
        plan?.steps.length > 0 && stepList(plan.steps, cluster),
        [...notes].map((note) => h("p.dim", null, `Note: ${advice(note, cluster)}`)),
        mayWithdraw(request) && actionButton("Withdraw…", () => withdrawal(request)));
}

export function requestsCard(cluster) {
    const open = cluster.requests.filter((request) => request.state === "open");
    const failed = cluster.requests.filter((request) => request.state !== "open").reverse();
    const [shown, more] = shorten("requests", [...open, ...failed], REQUESTS_SHOWN, "request");
    return shown.length > 0 && card("Requests", `${open.length} open`,
        shown.map((request) => requestItem(request, cluster)), more);
}
