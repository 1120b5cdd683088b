/* Commands for a terminal, each with the flags that it needs to reach this service. */
import { h } from "./dom.js";
import { draw, state } from "./state.js";

function shellWord(word) {
    return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/* A write needs a token, and the commands send one over plain HTTP only to loopback. */
function worksWithServer() {
    const loopback = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(location.hostname);
    return state.service.access.hasTokens && (location.protocol === "https:" || loopback);
}

function serverFlags() {
    const server = new URL(".", location.href);
    return ["--server", server.origin + server.pathname.replace(/\/$/, "")];
}

function localFlags() {
    const { stateDir, database } = state.service.access;
    return ["--state-dir", stateDir, ...(database ? ["--database", database] : [])];
}

async function copy(text, code) {
    getSelection().selectAllChildren(code);
    try {
        await navigator.clipboard.writeText(text);
        state.copied = text;
    } catch {
        /* Plain HTTP beyond loopback has no clipboard object. At worst the text stays selected. */
        state.copied = document.execCommand("copy") ? text : null;
    }
    draw();
}

export function command(words) {
    const remote = worksWithServer();
    const flags = remote ? serverFlags() : localFlags();
    const text = ["sconverge", ...words, ...flags].map(shellWord).join(" ");
    const onclick = (event) => copy(text, event.target.previousSibling);
    return [
        h("p.dim", null, remote ? "In a terminal, with your token in $SCONVERGE_TOKEN:"
                                : `In a terminal, as ${state.service.access.runsAs}:`),
        h("div.command", null,
          h("code", null, text),
          h("button", { type: "button", onclick }, state.copied === text ? "Copied" : "Copy")),
    ];
}

/*
 * A pass words its advice for someone who stands in the cluster's checkout: "run `sconverge
 * doctor`". This makes it fit the page, whose reader does not.
 */
export function advice(text, cluster) {
    const flags = ["--cluster", cluster.name, ...localFlags()].map(shellWord).join(" ");
    return text
        .replace(/run `sconverge resolve[^`]*`(, `apply` or `sync`)?/g, "resolve it on this page")
        .replace(/run `sconverge apply`/g, "wait for the service's next pass")
        .replace(/`(sconverge )?apply`(?= (adopts|creates|finishes|restarts|starts))/g,
                 "the service's next pass")
        .replace(/`(sconverge (?:doctor|history|resume --nodes '[^'`]*'))`/g,
                 (_, start) => `\`${start} ${flags}\``);
}
