/* All that the page knows. Whoever changes it calls `draw`. */

export const EVENTS_LOADED = 100;

export const state = {
    route: null,
    service: null,
    fleet: null, /* null: not loaded yet */
    cluster: null, /* {status, events}; status is undefined if the service has no such cluster */
    loadedAt: 0,
    lost: null, /* why the last refresh failed */
    needsToken: false,
    token: null,
    tokenRefused: false,
    expanded: new Set(), /* the lists that are shown whole */
    eventLimit: EVENTS_LOADED,
    node: null, /* the name of the selected Slurm node */
    copied: null,
    left: { hash: "#/", scroll: 0 }, /* the fleet view's URL and scroll, to return to */
};

const changes = new EventTarget();

export function draw() {
    changes.dispatchEvent(new Event("draw"));
}

export function onDraw(listener) {
    changes.addEventListener("draw", listener);
}
