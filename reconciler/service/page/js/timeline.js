/* A cluster's history, by commit. */
import { h } from "./dom.js";
import { at, commit, duration, person, toDate } from "./format.js";
import { refresh } from "./load.js";
import { card, mark, shorten } from "./parts.js";
import { state } from "./state.js";

const EVENTS_SHOWN = 6; /* of each commit */

const RESULTS = {
    done: { mark: "✓", tone: "good" },
    running: { mark: "↻", tone: "busy" },
    refused: { mark: "✕", tone: "bad" },
    failed: { mark: "✕", tone: "bad" },
    unknown: { mark: "?", tone: "warn" },
};

function eventItem(event) {
    const result = RESULTS[event.result] ?? RESULTS.unknown;
    const seconds = event.ended ? (toDate(event.ended) - toDate(event.started)) / 1000 : 0;
    /* For an event that a commit caused, its author says more than the service's account. */
    const personal = !event.revision || event.ops.some((op) => ["resolve", "approve"].includes(op));
    return h("li", { key: event.id },
        h("span.sign", { "data-tone": result.tone, title: event.result }, mark(result)),
        h("div", null,
          h("p", null, event.result !== "done" && h("strong", null, `${event.result}: `),
            event.summary),
          event.detail && h("p.dim", null, event.detail),
          event.changes.map((change) => change.revision !== event.revision &&
              h("p.dim", null, `${change.op} ${change.target} is from `,
                change.revision ? [commit(change.revision), ` ${person(change.author) ?? ""}`]
                                : "drift")),
          event.changes.map((change) =>
              change.drift && change.diff && h("pre.diff", null, change.diff)),
          h("small", { title: `by ${event.actor}` },
            at(event.started), seconds >= 1 && ` · took ${duration(seconds)}`,
            personal && ` · by ${event.actor}`, event.cluster === "*" && " · every cluster")));
}

/* Neighbouring events of one commit, newest first. What went wrong is never folded away. */
function commitItem(events) {
    const { revision, author, subject, drift, id } = events.at(-1);
    const [shown, more] = shorten(`events ${revision}`, events, EVENTS_SHOWN, "operation",
        (event) => event.result !== "done");
    const newest = revision && revision === state.service?.revision;
    return h("div.run", { key: id },
        h("h3", null,
            revision ? [commit(revision), " "] : drift ? "Drift undone" : "Without a commit",
            (subject || newest) && [subject ?? state.service.subject, " "],
            h("span.dim", null, person(author))),
        h("ol.events", null, shown.map(eventItem)),
        more);
}

export function timelineCard(events) {
    const runs = [];
    for (const event of [...events].reverse()) {
        const last = runs.at(-1)?.[0];
        if (last?.revision === event.revision && (event.revision || last.drift === event.drift)) {
            runs.at(-1).push(event);
        } else {
            runs.push([event]);
        }
    }
    const older = () => {
        state.eventLimit *= 4;
        refresh();
    };
    return card("Timeline", null,
        runs.length ? runs.map(commitItem) : h("p.empty", null, "No change is recorded."),
        events.length >= state.eventLimit &&
            h("button.more", { type: "button", onclick: older }, "Load older changes"));
}
