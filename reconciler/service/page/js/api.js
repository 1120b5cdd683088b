/* Requests to the service, and the token that goes with them. */
import { state } from "./state.js";

const TOKEN_KEY = `sconverge-token:${location.pathname}`;
const WRITE_TIMEOUT_MS = 240000; /* longer than the service lets a write wait and run */

export const TOKEN_INPUT = {
    type: "password", required: "", autocomplete: "off", pattern: "\\s*[!-~]+\\s*",
    title: "The token alone, without its name",
};

export function setToken(token) {
    state.token = token;
    try {
        if (token) {
            sessionStorage.setItem(TOKEN_KEY, token);
        } else {
            sessionStorage.removeItem(TOKEN_KEY);
        }
    } catch {
        /* Where storage is forbidden, the token lasts until the page is reloaded. */
    }
}

export function storedToken() {
    try {
        return sessionStorage.getItem(TOKEN_KEY);
    } catch {
        return null;
    }
}

export class Unauthorized extends Error {}

/*
 * The token goes in a header, which only this page's script can add. No cookie is involved, so a
 * request that another site causes carries nothing.
 */
function authorization(token) {
    return token ? { Authorization: `Bearer ${token}` } : {};
}

/* A cluster that the service does not have gives {}. */
export async function get(path, query, signal) {
    const response = await fetch(`api/v1/${path}?${new URLSearchParams(query)}`,
                                 { headers: authorization(state.token), signal, cache: "no-store" })
        .catch(() => Promise.reject(new Error("It does not answer")));
    if (response.status === 401) {
        throw new Unauthorized();
    }
    const body = await response.json().catch(() => null);
    if (response.status === 404 && query.cluster && body) {
        return {};
    }
    if (!response.ok) {
        throw new Error(`It answers ${response.status}${body?.error ? `: ${body.error}` : ""}`);
    }
    if (body?.formatVersion !== 1) {
        throw new Error("This page cannot read its answer; reload if it was upgraded");
    }
    return body;
}

export async function post(path, body, token) {
    const unsure = "The timeline shows whether it took effect.";
    const response = await fetch(`api/v1/${path}`, {
        method: "POST", body: JSON.stringify(body), redirect: "error",
        headers: { ...authorization(token), "Content-Type": "application/json" },
        signal: AbortSignal.timeout(WRITE_TIMEOUT_MS),
    }).catch(() => Promise.reject(new Error(`The service does not answer. ${unsure}`)));
    const answer = await response.json().catch(() => null);
    if (response.status === 401) {
        throw new Unauthorized("The service refused that token.");
    }
    /* A proxy's own page, such as its login, is no success. */
    if (answer?.formatVersion !== 1) {
        throw new Error(`The answer (${response.status}) is not the service's. ${unsure}`);
    }
    if (!response.ok) {
        throw new Error(`The service refused: ${answer.error}`);
    }
}
