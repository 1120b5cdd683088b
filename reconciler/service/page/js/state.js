/* All that the page knows. Whoever changes it calls `draw`. */

export const EVENTS_LOADED = 100;

export const state = {
    route: null,
    service: null,
    fleet: null, /* null: not loaded yet */
    cluster: null, /* {status, events}; status is undefined if the service has no such cluster */
    /* For each of those two: the service's `time`, and by Date.now() `askedMs` and `dueMs`. */
    loaded: { fleet: null, cluster: null },
    askedMs: 0, /* since when a request has had no answer; 0 if none is open */
    clockOffsetMs: 0, /* the service's clock, less the browser's */
    lost: null, /* why the last refresh failed */
    needsToken: false,
    token: null,
    tokenRefused: false,
    expanded: new Set(), /* the lists that are shown whole */
    eventLimit: EVENTS_LOADED,
    node: null, /* the name of the selected Slurm node */
    copied: null,
    dialog: null, /* see dialog.js */
    left: { hash: "#/", scroll: 0 }, /* the fleet view's URL and scroll, to return to */
};

export function viewName() {
    return state.route.cluster ? "cluster" : "fleet";
}

export function loadedOfView() {
    return state.loaded[viewName()];
}

const changes = new EventTarget();

export function draw() {
    changes.dispatchEvent(new Event("draw"));
}

export function onDraw(listener) {
    changes.addEventListener("draw", listener);
}
