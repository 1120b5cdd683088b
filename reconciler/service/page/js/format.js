/* Numbers, money, times and node names as text. */
import { h } from "./dom.js";
import { state } from "./state.js";

export const NUMBERS = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const CENTS = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const DATES = new Intl.DateTimeFormat(undefined, {
    month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23",
});
const CLOCK = new Intl.DateTimeFormat(undefined, {
    hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23",
});
export const byName = new Intl.Collator("en", { numeric: true }).compare;

export function count(n, noun) {
    return `${NUMBERS.format(n)} ${noun}${n === 1 ? "" : "s"}`;
}

export function amountOf(amount, currency) {
    const format = Number.isInteger(amount) || Math.abs(amount) >= 100 ? NUMBERS : CENTS;
    return `${format.format(amount)}${currency ? ` ${currency}` : ""}`;
}

export function money(amount, currency) {
    return `${amountOf(amount, currency)}/h`;
}

export function duration(seconds) {
    const [days, hours, minutes] = [seconds / 86400, seconds / 3600 % 24, seconds / 60 % 60]
        .map(Math.floor);
    if (days) {
        return hours ? `${days} d ${hours} h` : `${days} d`;
    }
    if (hours) {
        return minutes ? `${hours} h ${minutes} min` : `${hours} h`;
    }
    return minutes ? `${minutes} min` : `${Math.floor(seconds)} s`;
}

/* Plans give times in seconds since 1970, and history as ISO 8601. */
export function toDate(time) {
    return new Date(typeof time === "number" ? time * 1000 : time);
}

function timeElement(date, text) {
    return h("time", { datetime: date.toISOString(), title: date.toString() }, text);
}

export function at(time) {
    return timeElement(toDate(time), DATES.format(toDate(time)));
}

/* To the second, if it is today. */
export function clock(time) {
    const date = toDate(time);
    const today = date.toDateString() === new Date().toDateString();
    return today ? timeElement(date, CLOCK.format(date)) : at(time);
}

export function ago(time) {
    if (!time) {
        return "never";
    }
    const seconds = (Date.now() + state.clockOffsetMs - toDate(time)) / 1000;
    return timeElement(toDate(time), seconds < 60 ? "just now" : `${duration(seconds)} ago`);
}

export function commit(revision) {
    return revision ? h("code", { title: revision }, revision.slice(0, 7)) : "–";
}

export function person(author) {
    return author?.replace(/\s*<[^<>]*>$/, "");
}

export function groupBy(items, keyOf) {
    const groups = new Map();
    for (const item of items) {
        const key = keyOf(item);
        (groups.get(key) ?? groups.set(key, []).get(key)).push(item);
    }
    return groups;
}

export function splitName(name) {
    const digits = name.match(/\d*$/)[0];
    return { stem: name.slice(0, name.length - digits.length), digits };
}

/* Slurm's short form, such as gpu[01-03,07]. */
export function hostlist(names) {
    const groups = groupBy([...names].sort(byName).map(splitName),
                           ({ stem, digits }) => `${stem}${digits ? "[" : ""}`);
    return [...groups.values()].map((group) => {
        const runs = [];
        for (const { digits } of group) {
            const run = runs.at(-1);
            if (run && String(Number(run[1]) + 1).padStart(run[1].length, "0") === digits) {
                run[1] = digits;
            } else {
                runs.push([digits, digits]);
            }
        }
        const ranges = runs.map(([from, to]) => (from === to ? from : `${from}-${to}`)).join(",");
        return group.length > 1 ? `${group[0].stem}[${ranges}]` : group[0].stem + ranges;
    }).join(",");
}
