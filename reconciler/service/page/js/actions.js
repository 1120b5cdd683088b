/* What an operator can do, and the command that does it. */
import { h } from "./dom.js";
import { at } from "./format.js";
import { banner } from "./parts.js";
import { draw, state } from "./state.js";

function shellWord(word) {
    return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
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

export function command(...words) {
    const server = new URL(".", location.href);
    const url = server.origin + server.pathname.replace(/\/$/, "");
    const text = ["sconverge", ...words, "--server", url].map(shellWord).join(" ");
    const onclick = (event) => copy(text, event.target.previousSibling);
    return h("div.command", null,
        h("code", null, text),
        h("button", { type: "button", onclick }, state.copied === text ? "Copied" : "Copy"));
}

export function pauseBanner(title, pause, ...flags) {
    return banner("warn", title, `${pause.reason} (by ${pause.by}, `, at(pause.since), ")",
                  command("unpause", ...flags));
}
