/* Keeps `state` up to date with the service. */
import { get, setToken, Unauthorized } from "./api.js";
import { toDate } from "./format.js";
import { draw, state, viewName } from "./state.js";

const REFRESH_MS = 5000;
const REQUEST_TIMEOUT_MS = 20000;

export function forgetData() {
    Object.assign(state, {
        service: null, fleet: null, cluster: null, loaded: { fleet: null, cluster: null },
        lost: null, dialog: null,
    });
}

async function load(signal) {
    const { cluster } = state.route;
    if (!cluster) {
        const { service, clusters } = await get("status", { brief: 1 }, signal);
        return { service, fleet: clusters };
    }
    const [status, past] = await Promise.all([
        get("status", { cluster }, signal),
        get("history", { cluster, limit: state.eventLimit }, signal),
    ]);
    return {
        service: status.service ?? (await get("status", { brief: 1 }, signal)).service,
        cluster: { status: status.clusters?.[0], events: past.events ?? [] },
    };
}

let loading = null;
let timer = 0;

/* Loads now, in place of any load under way, and then again and again while the page is seen. */
export async function refresh() {
    clearTimeout(timer);
    loading?.abort();
    const own = loading = new AbortController();
    const askedMs = Date.now();
    state.askedMs ||= askedMs;
    const deadline = setTimeout(() => own.abort(), REQUEST_TIMEOUT_MS);
    const outcome = await load(own.signal).catch((error) => error);
    clearTimeout(deadline);
    if (own !== loading) {
        return;
    }
    state.askedMs = 0;
    if (outcome instanceof Unauthorized) {
        Object.assign(state, { needsToken: true, tokenRefused: Boolean(state.token) });
        setToken(null);
        forgetData();
        draw();
        document.getElementById("token").select();
        return;
    }
    /* A service that is slow to answer is asked less often. */
    const delay = Math.max(REFRESH_MS, Math.min(4 * (Date.now() - askedMs), 6 * REFRESH_MS));
    if (outcome instanceof Error) {
        state.lost = own.signal.aborted ? "It takes too long to answer" : outcome.message;
    } else {
        const { time } = outcome.service;
        Object.assign(state, outcome, {
            lost: null, needsToken: false, copied: null, clockOffsetMs: toDate(time) - Date.now(),
        });
        state.loaded[viewName()] = { time, askedMs, dueMs: Date.now() + delay };
    }
    timer = setTimeout(() => document.hidden || refresh(), state.lost ? REFRESH_MS : delay);
    draw();
}
