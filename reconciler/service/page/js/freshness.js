/* How old the news is: the page's own data, and the service's last word from git. */
import { h } from "./dom.js";
import { clock, duration, toDate } from "./format.js";
import { draw, loadedOfView, state } from "./state.js";

const SLOW_ANSWER_MS = 3000;
const SLOW_FETCH_SECONDS = 5;

/* Is the data on the screen past the time when it should have been replaced? */
export function isOutOfDate() {
    const loaded = loadedOfView();
    return Boolean(state.lost) || (loaded !== null && Date.now() > loaded.dueMs + SLOW_ANSWER_MS);
}

export function dataTime() {
    const loaded = loadedOfView();
    return loaded && h("span.dim.as-of", null, "as of ", clock(loaded.time));
}

function dataAlert() {
    const loaded = loadedOfView();
    const waited = state.askedMs && Date.now() - state.askedMs;
    const silent = waited > SLOW_ANSWER_MS && `It has not answered for ${duration(waited / 1000)}`;
    const cause = state.lost || silent;
    if (!cause && !isOutOfDate()) {
        return null;
    }
    const age = loaded && duration((Date.now() - loaded.askedMs) / 1000);
    return {
        tone: "bad", title: cause ? "No status from the service." : "Out of date.",
        text: (cause ? `${cause}. ` : "") + (loaded ? `What you see is ${age} old.` : ""),
    };
}

/* Its times are compared with the service's clock when it answered, so it does not age here. */
function gitAlert() {
    const { service } = state;
    if (!service) {
        return null;
    }
    const since = (time) => (toDate(service.time) - toDate(time)) / 1000;
    if (service.problem) {
        return { tone: "bad", title: "Not following git.", text: "" };
    }
    if (service.fetchingSince) {
        const seconds = since(service.fetchingSince);
        return seconds < SLOW_FETCH_SECONDS ? null : {
            tone: "warn", title: "Git is slow.",
            text: `A fetch has been running for ${duration(seconds)}, so commits may be missing.`,
        };
    }
    const age = service.fetched ? since(service.fetched) : 0;
    return age < 2 * service.intervalSeconds + 30 ? null : {
        tone: "bad", title: "Git is not being fetched.",
        text: `The last fetch was ${duration(age)} ago.`,
    };
}

export function alerts() {
    return state.needsToken ? [] : [dataAlert() ?? gitAlert()].filter(Boolean);
}

/* It stays at the top of the window, however far the page is scrolled. */
export function alertBar() {
    return h("div.alerts", null, alerts().map(({ tone, title, text }) =>
        h("p", { "data-tone": tone }, h("strong", { role: "alert" }, title), " ", text)));
}

/* Draws whenever the passing of time alone changes an alert. */
export function watchAge() {
    let shown = "";
    setInterval(() => {
        const now = JSON.stringify(alerts());
        if (now !== shown && !document.hidden) {
            shown = now;
            draw();
        }
    }, 1000);
}
