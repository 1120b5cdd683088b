/* Parts that several views use. */
import { h } from "./dom.js";
import { commit, count, money } from "./format.js";
import { draw, state } from "./state.js";

export function mark(kind) {
    return h("span.mark", { "aria-hidden": "true" }, kind.mark);
}

export function badge(kind) {
    return h("span.badge", { "data-tone": kind.tone }, kind.mark && mark(kind), kind.label);
}

export function costOf({ cost }) {
    if (!cost) {
        return "–";
    }
    const change = Math.round((cost.after - cost.before) * 100) / 100;
    return [
        money(cost.before, cost.currency),
        change !== 0 && h("small", null, ` ${change > 0 ? "+" : ""}${money(change)} planned`),
    ];
}

export function revisionOf({ revision, appliedRevision }) {
    const moves = appliedRevision && revision && appliedRevision !== revision;
    return [moves && [commit(appliedRevision), " → "], commit(revision ?? appliedRevision)];
}

export function banner(tone, title, ...body) {
    return h("div.banner", { "data-tone": tone }, h("strong", null, title), " ", body);
}

/* The first `limit` items and those to `keep`, and a button that shows the rest. */
export function shorten(id, items, limit, noun, keep = () => false) {
    const few = items.filter((item, i) => i < limit || keep(item));
    const whole = state.expanded.has(id);
    const onclick = (event) => {
        state.expanded[whole ? "delete" : "add"](id);
        draw();
        if (whole) {
            event.target.scrollIntoView({ block: "nearest" });
        }
    };
    const button = h("button.more", { type: "button", "aria-expanded": whole, onclick },
        whole ? "Show fewer" : `Show all ${count(items.length, noun)}`);
    return [whole ? items : few, few.length < items.length && button];
}

export function table(name, headings, rows) {
    return h(`table.${name}`, null,
        h("thead", null, h("tr", null, headings.map((text) => h("th", { scope: "col" }, text)))),
        h("tbody", null, rows));
}

export function card(title, aside, ...body) {
    return h("section.card", { key: title, "aria-label": title },
        h("header", null, h("h2", null, title), h("span.dim", null, aside)), body);
}
