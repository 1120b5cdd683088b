/*
 * The dialog in which an operator confirms an action. An action has:
 *   title, content  what it does, as it was when the dialog opened
 *   button, path    the button that sends it, and its route
 *   body, words     functions from the reason to the request's body, and to the command's words
 *   needsReason
 *   outdated        optional: a function that says why it must no longer be sent
 */
import { post, setToken, TOKEN_INPUT, Unauthorized } from "./api.js";
import { command } from "./command.js";
import { h } from "./dom.js";
import { refresh } from "./load.js";
import { draw, state } from "./state.js";

export function actionButton(label, makeAction) {
    const onclick = () => {
        state.dialog = { action: makeAction(), reason: "", token: "", sending: false, error: null };
        draw();
    };
    return h("button.action", { type: "button", onclick }, label);
}

function close() {
    state.dialog = null;
    draw();
}

async function send(dialog) {
    const { action } = dialog;
    const token = dialog.token.trim() || state.token;
    Object.assign(dialog, { sending: true, error: null });
    draw();
    try {
        await post(action.path, action.body(dialog.reason.trim()), token);
        setToken(token);
        /* Until then the page would offer the same action again, and ask for the token again. */
        await refresh();
        state.dialog = state.dialog === dialog ? null : state.dialog;
    } catch (error) {
        /* A failure must be seen, also by someone who has closed the dialog meanwhile. */
        state.dialog = Object.assign(dialog, { sending: false, error });
        refresh();
    }
    draw();
}

function field(dialog, name, label, attributes) {
    const oninput = (event) => {
        dialog[name] = event.target.value;
        draw();
    };
    return h("label.field", null, label,
        h("input", { name, required: "", autocomplete: "off", value: dialog[name], oninput,
                     ...attributes }));
}

function tokenField(dialog) {
    const { mayWrite, tokenName } = state.service.access;
    if (mayWrite && !dialog.token && !(dialog.error instanceof Unauthorized)) {
        return h("p.dim", null, `History will name you as ${tokenName}.`);
    }
    return field(dialog, "token", "A token that may write. This tab keeps it until it is closed",
                 TOKEN_INPUT);
}

function form(dialog) {
    const { action, sending, error } = dialog;
    const { hasTokens } = state.service.access;
    const reason = dialog.reason.trim();
    const outdated = !sending && action.outdated?.();
    const mayAct = hasTokens && !outdated;
    const onsubmit = (event) => {
        event.preventDefault();
        if (mayAct && !sending) {
            send(dialog);
        }
    };
    return h("form", { onsubmit },
        h("h2", { id: "dialog-title", tabindex: -1 }, action.title),
        action.content,
        action.needsReason && field(dialog, "reason", "Reason, for whoever finds it later",
                                    { maxlength: 500, pattern: ".*\\S.*" }),
        mayAct && tokenField(dialog),
        !hasTokens && h("p", null, "This service has no tokens, so its page can change nothing. ",
                        "Give it --tokens, or use the command",
                        action.needsReason ? " that appears once there is a reason." : "."),
        outdated && h("p.note", { "data-tone": "bad", role: "alert" }, outdated),
        error && h("p.note", { "data-tone": "bad", role: "alert" }, error.message),
        h("div.buttons", null,
          mayAct && h("button.primary", { type: "submit", "aria-disabled": sending },
                      sending ? "Sending…" : action.button),
          h("button", { type: "button", onclick: close }, mayAct && !sending ? "Cancel" : "Close")),
        !outdated && (reason || !action.needsReason) && command(action.words(reason)));
}

/* The element is always there, so that closing it returns the focus to where it was. */
export function dialogView() {
    return h("dialog", { "aria-labelledby": "dialog-title", oncancel: close },
             state.dialog && state.service && form(state.dialog));
}

/* Call it after each patch. A long plan opens at its top, not at the button below it. */
export function syncDialog() {
    const element = document.querySelector("dialog");
    if (element.firstChild && !element.open) {
        element.showModal();
        (element.querySelector("[name=reason]") ?? element.querySelector("h2")).focus();
        element.scrollTop = 0;
    } else if (!element.firstChild && element.open) {
        element.close();
    }
}
