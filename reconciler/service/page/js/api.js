/* Requests to the service, and the token that goes with them. */
import { state } from "./state.js";

const TOKEN_KEY = `sconverge-token:${location.pathname}`;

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

/* A cluster that the service does not have gives {}. */
export async function get(path, query, signal) {
    const headers = state.token ? { Authorization: `Bearer ${state.token}` } : {};
    const response = await fetch(`api/v1/${path}?${new URLSearchParams(query)}`,
                                 { headers, signal, cache: "no-store" })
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
